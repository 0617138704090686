package graphdef

import "slices"

// FreeArgs reports, for each of b's arguments, whether b can safely be run on made-up values for it. Such
// values decide no size and no loop, are stored nowhere, and reach no kernel that might trust them as offsets.
func (m *Model) FreeArgs(b *Body) []bool {
	walk := m.newVaryingWalk(freeRules{boundedRules{m}})
	free := slices.Repeat([]bool{true}, len(b.Args))
	if walk.body(b, free).err == nil {
		return free
	}
	for i := range free {
		only := make([]bool, len(b.Args))
		only[i] = true
		free[i] = walk.steps < mostVaryingSteps && walk.body(b, only).err == nil
	}
	return free
}

// freeRules judge only the nodes that the made-up values reach.
type freeRules struct{ boundedRules }

func (freeRules) isSource(*Body, *Node) bool { return false }

func (r freeRules) op(in *Body, n *Node, inputs []bool) error {
	if !slices.Contains(inputs, true) {
		return nil
	}
	op := OpNamed(n.Type())
	for i, varies := range inputs {
		// The kernels of gathers are known to check their indices.
		if arg := n.InputArg(i).GetName(); varies && slices.Contains(op.delicate, arg) && op.XLA.Guards&IndicesInRange == 0 {
			return unsupportedf("%s takes its %s from the inputs' values", n.Type(), arg)
		}
	}
	return r.boundedRules.op(in, n, inputs)
}

// control also refuses a choice of branch that has effects, since a branch may store which one it is.
func (r freeRules) control(n *Node, conditionVaries bool) error {
	if conditionVaries && r.model.Effects(&Body{Nodes: []*Node{n}}).Changes {
		return unsupportedf("the inputs' values decide what %q changes", n.Name)
	}
	return r.boundedRules.control(n, conditionVaries)
}
