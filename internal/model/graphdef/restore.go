package graphdef

import (
	"cmp"
	"slices"

	"github.com/tflow-go/tflow/third_party/tfpb"
)

// RestoresState reports whether the saver's restore op fills a variable or a table.
// TF2 exports have a restore op even when there is nothing to fill.
func (m *Model) RestoresState() bool {
	o := m.outline()
	for v := range reach(o.needs, o.restore) {
		if slices.ContainsFunc(o.bodies[v], func(node *tfpb.NodeDef) bool { return OpNamed(node.GetOp()).Effect == ChangesModel }) {
			return true
		}
	}
	return false
}

// UnrestoredVariables names the resource variables that signatures use,
// and that neither the restore op nor the init op reaches. A name may come twice.
func (m *Model) UnrestoredVariables() (names []string) {
	o := m.outline()
	var outputs []int
	for _, roots := range o.signatures {
		outputs = append(outputs, roots...)
	}
	used, loaded := reach(o.needs, outputs), reach(o.needs, slices.Concat(o.restore, o.init))

	nodes := m.Meta.GetGraphDef().GetNode()
	restored := map[string]bool{}
	for v, node := range nodes {
		if loaded[v] && node.GetOp() == "VarHandleOp" {
			restored[sharedName(node)] = true
		}
	}
	for _, node := range nodes {
		// Every tf.Variable has a read at the top level. A bare handle has
		// none, and is left to the signatures that manage it.
		if node.GetOp() != "ReadVariableOp" {
			continue
		}
		for _, v := range o.producers(node.GetInput()...) {
			if name := sharedName(nodes[v]); used[v] && nodes[v].GetOp() == "VarHandleOp" && !restored[name] {
				names = append(names, name)
			}
		}
	}
	return names
}

// sharedName identifies a handle's variable, which several handles may share.
func sharedName(handle *tfpb.NodeDef) string {
	return cmp.Or(string(handle.GetAttr()["shared_name"].GetS()), handle.GetName())
}
