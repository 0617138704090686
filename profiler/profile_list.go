package profiler

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tflow-go/tflow/internal/status"
	"github.com/tflow-go/tflow/profiler/internal/flops"
)

// nodes lists the nodes that opts.AccountTypes accepts, by name, with their sums
// over the steps that opts.Step selects, and returns the number of those steps.
// A name appears once for each op type that ran under it.
func (p *Profile) nodes(opts Options) (nodes []node, steps int64, err error) {
	s, err := p.selection(opts)
	if err != nil {
		return nil, 0, status.Wrapf(err, "profiler: list nodes")
	}
	for _, n := range s.nodes {
		if s.counts(n) {
			n.layers = layersOf(n.name)
			nodes = append(nodes, *n)
		}
	}
	return nodes, s.steps, nil
}

// nodeSelection is a copy of every node, for the steps that some options select.
type nodeSelection struct {
	*viewFilter
	nodes []*node // by name
	steps int64
}

func (p *Profile) selection(opts Options) (nodeSelection, error) {
	if p == nil {
		return nodeSelection{}, errNilProfile
	}
	filter, err := newViewFilter(opts)
	if err != nil {
		return nodeSelection{}, err
	}
	listed, steps, err := p.list(opts.Step)
	if err != nil {
		return nodeSelection{}, err
	}
	slices.SortFunc(listed, func(a, b listedNode) int {
		return cmp.Or(strings.Compare(a.name, b.name), strings.Compare(a.op, b.op))
	})
	s := nodeSelection{viewFilter: filter, nodes: make([]*node, len(listed)), steps: steps}
	counted := map[string]bool{}
	for i, n := range listed {
		s.nodes[i] = n.node
		if v := n.variable; v != nil {
			if n.trainable = v.Trainable; !counted[v.Resource] {
				n.parameters, counted[v.Resource] = v.Parameters, true
			}
		}
	}
	lendStacksToVariables(s.nodes)
	return s, nil
}

type listedNode struct {
	*node
	variable *variable
}

// list copies the nodes that ran and those that the model lists.
func (p *Profile) list(step int) (listed []listedNode, steps int64, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	m := p.knownModel()
	listed = make([]listedNode, 0, max(len(p.tallies), len(m.listed)))
	add := func(d *definition, inputs []edge) *node {
		n := &node{name: d.name, op: d.op, fused: d.attrs.Fused, frames: d.frames, inputs: inputs}
		if d.inputs != nil {
			n.inputs = d.inputs
		}
		for _, input := range dataEdges(inputs) {
			n.inputShapes = append(n.inputShapes, p.commonShape(input))
		}
		listed = append(listed, listedNode{n, d.variable})
		return n
	}
	for _, t := range p.tallies {
		n := add(t.def, t.inputs)
		if n.device = t.device; step == 0 {
			n.steps, n.sum = t.steps, t.sum
		}
	}
	for _, d := range m.listed {
		if p.named[d.name] != nil {
			continue
		}
		// Once there are steps, a node that never ran was pruned, folded or fused, and did no arithmetic.
		if n := add(d, d.inputs); p.steps == 0 {
			n.sum.floatOps = flops.Count(d.op, flops.Execution{Attrs: d.attrs, Inputs: n.inputShapes, Output: d.shapes[0]})
		}
	}
	if step == 0 {
		return listed, p.steps, nil
	}
	kept, err := p.keptStep(step)
	for _, c := range kept.costs {
		listed[c.id].steps, listed[c.id].sum = 1, c.cost
	}
	return listed, 1, err
}

// commonShape returns what all values of a tensor had in common, or else its declared shape.
func (p *Profile) commonShape(tensor edge) []int64 {
	for _, t := range p.named[tensor.Node] {
		if shape, seen := t.shapes[tensor.Slot]; seen {
			return shape
		}
	}
	if declared := p.knownModel().top[tensor.Node]; declared != nil {
		return declared.shapes[tensor.Slot]
	}
	return nil
}

func (p *Profile) keptStep(step int) (keptStep, error) {
	if len(p.recent) == 0 {
		return keptStep{}, status.Errorf(status.OutOfRange, "no step %d: the profile has no steps", step)
	}
	first := p.recent[0].step
	i := step - first
	if step < 0 {
		i = len(p.recent) + step
	}
	if i < 0 || i >= len(p.recent) {
		return keptStep{}, status.Errorf(status.OutOfRange, "no step %d: the profile keeps steps %d to %d singly, and step 0 is the mean", step, first, p.steps)
	}
	return p.recent[i], nil
}

// lendStacksToVariables gives a variable with no stack that of its first reader.
// TF2 keeps variables outside functions, and records stacks only inside them.
func lendStacksToVariables(nodes []*node) {
	for _, reader := range nodes {
		if reader.frames == nil || reader.op != "ReadVariableOp" && !strings.HasPrefix(reader.op, "Resource") {
			continue
		}
		const mostHops = 64 // Each call or loop passes the handle on through a few nodes.
		for n, hops := reader, 0; n != nil && len(n.inputs) > 0 && hops < mostHops; hops++ {
			if n = findNode(nodes, n.inputs[0].Node); n != nil && n.op == "VarHandleOp" && n.frames == nil {
				n.frames = reader.frames
			}
		}
	}
}

// findNode searches nodes that are in order of name, and returns nil for none.
func findNode(nodes []*node, name string) *node {
	i, found := slices.BinarySearchFunc(nodes, name, func(n *node, name string) int { return strings.Compare(n.name, name) })
	if !found {
		return nil
	}
	return nodes[i]
}
