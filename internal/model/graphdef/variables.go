package graphdef

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/tflow-go/tflow/third_party/tfpb"
)

// A Variable is one that a signature uses.
type Variable struct {
	// Name is unique in the model.
	Name string
	// Node yields its handle, or for a TF1 reference variable its value.
	Node  string
	DType tfpb.DataType
	Shape *tfpb.TensorShapeProto
	// Obstacle says why it is not known to be read-only, and is empty if it is.
	Obstacle string
}

// VariableName names the variable that n opens, which other nodes may open too.
func (n *Node) VariableName() (name string, ok bool) {
	if !OpNamed(n.Type()).OpensVariable() {
		return "", false
	}
	name = cmp.Or(string(n.Attr("shared_name").GetS()), n.Name)
	if container := n.Attr("container").GetS(); len(container) > 0 {
		name = string(container) + ":" + name
	}
	return name, true
}

// ReadsVariable reports whether n takes a variable's handle, and only reads through it.
func (n *Node) ReadsVariable() bool { return OpNamed(n.Type()).variable == readsVariable }

// Variables returns those that b uses, in order of name. One is
// read-only if no entry point does anything to it but read.
func (m *Model) Variables(b *Body) ([]Variable, error) {
	entries, err := m.EntryPoints()
	if err != nil {
		return nil, err
	}
	used := map[string]*Variable{}
	m.Walk(b, func(_ *Body, n *Node) {
		if name, ok := n.VariableName(); ok && used[name] == nil {
			used[name] = &Variable{Name: name, Node: n.Name, DType: n.Attr("dtype").GetType(), Shape: n.Attr("shape").GetShape()}
		}
	})
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		who := fmt.Sprintf("signature %q", key)
		if key == InitOp {
			who = "the init op"
		}
		m.Walk(entries[key], func(in *Body, n *Node) {
			name, ok := n.VariableName()
			if !ok || used[name] == nil || used[name].Obstacle != "" {
				return
			}
			if obstacle := m.whyNotReadOnly(in, n); obstacle != "" {
				used[name].Obstacle = who + " " + obstacle
			}
		})
	}
	var all []Variable
	for _, name := range slices.Sorted(maps.Keys(used)) {
		all = append(all, *used[name])
	}
	return all, nil
}

// whyNotReadOnly says what a body does to the variable that a node opens, or "" if it only reads it.
func (m *Model) whyNotReadOnly(in *Body, variable *Node) string {
	if in.Def != nil {
		return "opens it by name, inside a function"
	}
	if variable.Out().IsRef() {
		for _, u := range in.allUsers()[variable.Out()] {
			if u.Node.InputArg(u.Input).GetIsRef() {
				return describeUse(u.Node)
			}
		}
		return ""
	}
	flow := m.followHandle(in, variable.Out())
	if len(flow.outputs) > 0 {
		return "returns its handle"
	}
	return flow.obstacle
}

func describeUse(n *Node) string {
	if OpNamed(n.Type()).Effect == ChangesModel {
		return "writes it, with " + n.Type()
	}
	return "passes it to " + n.Type()
}

// A handleFlow is where a variable's handle goes in one node or body.
type handleFlow struct {
	// obstacle is empty if the variable is only read there.
	obstacle string
	// outputs has the indices of the outputs that are the handle.
	outputs []int
}

// A functionArg is one argument of a function.
type functionArg struct {
	function string
	index    int
}

func (m *Model) followHandle(b *Body, handle Port) (flow handleFlow) {
	seen := map[Port]bool{handle: true}
	for queue := []Port{handle}; len(queue) > 0; queue = queue[1:] {
		for _, u := range b.allUsers()[queue[0]] {
			step := m.handleThrough(u)
			if step.obstacle != "" {
				return step
			}
			for _, index := range step.outputs {
				if next := (Port{u.Node, index}); !seen[next] {
					seen[next], queue = true, append(queue, next)
				}
			}
		}
	}
	for i, result := range b.Results {
		if seen[result] {
			flow.outputs = append(flow.outputs, i)
		}
	}
	return flow
}

// HandleOutputs returns the indices of the outputs at which a node passes on a read-only variable's handle.
func (m *Model) HandleOutputs(u User) []int { return m.handleThrough(u).outputs }

func (m *Model) handleThrough(u User) handleFlow {
	n := u.Node
	switch {
	case n.ReadsVariable():
		return handleFlow{}
	case n.Is("Identity", "IdentityN", "Enter"):
		return handleFlow{outputs: []int{u.Input}}
	case n.Is("Switch"):
		return handleFlow{outputs: []int{0, 1}}
	}
	switch m.CallKindOf(n) {
	case Call:
		return m.handleInto(functionArg{m.Callee(n), u.Input})
	case Loop:
		cond, step := m.handleInto(functionArg{n.FuncName("cond"), u.Input}), m.handleInto(functionArg{n.FuncName("body"), u.Input})
		step.obstacle = cmp.Or(step.obstacle, cond.obstacle)
		if step.obstacle == "" && !slices.Equal(step.outputs, []int{u.Input}) {
			step.obstacle = "exchanges its handle in a loop"
		}
		return step
	case Branch:
		for _, name := range m.Callees(n) {
			if flow := m.handleInto(functionArg{name, u.Input - 1}); flow.obstacle != "" || len(flow.outputs) > 0 {
				return handleFlow{obstacle: cmp.Or(flow.obstacle, "returns its handle from a branch")}
			}
		}
		return handleFlow{}
	default:
		return handleFlow{obstacle: describeUse(n)}
	}
}

func (m *Model) handleInto(arg functionArg) handleFlow {
	if flow, ok := m.handleFlows[arg]; ok {
		return flow
	}
	m.handleFlows[arg] = handleFlow{obstacle: "passes it to a function that is recursive or generic"}
	if b := m.functions[arg.function]; b.IsPlain() && arg.index >= 0 && arg.index < len(b.Args) {
		m.handleFlows[arg] = m.followHandle(b, b.Args[arg.index].Out())
	}
	return m.handleFlows[arg]
}
