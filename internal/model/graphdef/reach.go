package graphdef

import (
	"strings"

	"github.com/tflow-go/tflow/third_party/tfpb"
)

// Ops counts the nodes of each op type in the graph and in the functions that
// it can call. A function's body counts once, and its name is not an op type.
func (m *Model) Ops() map[string]int {
	o := m.outline()
	roots := make([]int, len(m.Meta.GetGraphDef().GetNode()))
	for i := range roots {
		roots[i] = i
	}
	counts := map[string]int{}
	for v := range reach(o.needs, roots) {
		for _, node := range o.bodies[v] {
			if m.library[node.GetOp()] == nil {
				counts[node.GetOp()]++
			}
		}
	}
	return counts
}

// An outline says what runs when a node does. Unlike a [Body] it needs no op
// definitions and skips what is missing, so it describes a damaged graph too.
// Its vertices are the graph's own nodes, in order, and then the functions, each taken to run whole.
type outline struct {
	bodies    [][]*tfpb.NodeDef
	needs     [][]int
	nodes     map[string]int
	functions map[string]int

	// These are the vertices from which the model is run.
	signatures          map[string][]int
	init, restore, save []int
}

func (m *Model) outline() *outline {
	if m.outlined == nil {
		m.outlined = newOutline(m.Meta)
	}
	return m.outlined
}

func newOutline(meta *tfpb.MetaGraphDef) *outline {
	top := meta.GetGraphDef().GetNode()
	o := &outline{nodes: make(map[string]int, len(top)), functions: map[string]int{}, signatures: map[string][]int{}}
	for i, node := range top {
		o.nodes[node.GetName()] = i
		o.bodies = append(o.bodies, top[i:i+1])
	}
	for _, function := range meta.GetGraphDef().GetLibrary().GetFunction() {
		o.functions[function.GetSignature().GetName()] = len(o.bodies)
		o.bodies = append(o.bodies, function.GetNodeDef())
	}
	o.needs = make([][]int, len(o.bodies))
	for v, body := range o.bodies {
		if v < len(top) {
			o.needs[v] = o.producers(top[v].GetInput()...)
		}
		for _, node := range body {
			o.addCalls(v, node.GetOp(), node.GetAttr())
		}
	}
	for name, signature := range meta.GetSignatureDef() {
		if name != InitOp {
			o.signatures[name] = o.producers(TensorNames(signature.GetOutputs())...)
		}
	}
	o.init = o.producers(initOps(meta)...)
	o.restore = o.producers(meta.GetSaverDef().GetRestoreOpName())
	o.save = o.producers(meta.GetSaverDef().GetSaveTensorName())
	return o
}

// addCalls links v to the function of that name, if any, and to those in attrs.
func (o *outline) addCalls(v int, name string, attrs map[string]*tfpb.AttrValue) {
	if callee, ok := o.functions[name]; ok {
		o.needs[v] = append(o.needs[v], callee)
	}
	for _, attr := range attrs {
		if f := attr.GetFunc(); f != nil {
			o.addCalls(v, f.GetName(), f.GetAttr())
		}
		for _, f := range attr.GetList().GetFunc() {
			o.addCalls(v, f.GetName(), f.GetAttr())
		}
	}
}

// producers returns the vertices of the nodes behind those names.
func (o *outline) producers(tensors ...string) []int {
	var found []int
	for _, tensor := range tensors {
		if v, ok := o.nodes[nodeNameIn(tensor)]; ok {
			found = append(found, v)
		}
	}
	return found
}

// nodeNameIn returns the node in a name of the form "node", "node:1" or "^node".
func nodeNameIn(tensor string) string {
	name, _, _ := strings.Cut(strings.TrimPrefix(tensor, "^"), ":")
	return name
}

// reach returns the roots and every vertex that edges lead to from them.
func reach(edges [][]int, roots []int) map[int]bool {
	seen := map[int]bool{}
	for stack := append([]int(nil), roots...); len(stack) > 0; {
		v := stack[len(stack)-1]
		stack = stack[:len(stack)-1]
		if !seen[v] {
			seen[v] = true
			stack = append(stack, edges[v]...)
		}
	}
	return seen
}
