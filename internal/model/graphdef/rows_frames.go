package graphdef

import (
	"cmp"
	"slices"
)

// A frameWalk follows a body that has TF1's control flow, whose loops are cycles of nodes.
type frameWalk struct {
	*rowAnalysis
	outputs map[*Node][]*traced
	// visitedAt and changedAt hold ticks of clock. A node is visited again when an input has changed since.
	clock                int
	visitedAt, changedAt map[*Node]int
	// guards has the nodes that run or not by a condition on the rows. A constant in such a branch mixes rows too.
	guards map[*Node]*traced
	// varying has, for each Merge, the sizes that change from step to step.
	varying map[*Node]map[dim]bool
}

func (a *rowAnalysis) followFrames(b *Body, outputs map[*Node][]*traced) {
	w := &frameWalk{
		rowAnalysis: a, outputs: outputs, visitedAt: map[*Node]int{}, changedAt: map[*Node]int{},
		guards: map[*Node]*traced{}, varying: map[*Node]map[dim]bool{},
	}
	// A loop's results are passed on only when its state has settled, since the next loop could not forget an early guess.
	for a.refusal == nil && (w.pass(b, false) || w.pass(b, true)) {
		if a.work += len(b.Nodes); a.work > mostRowWork {
			a.refuse(nil, "the graph is too large to follow")
		}
	}
}

// pass visits either the Exit nodes or all others, and reports whether any changed.
func (w *frameWalk) pass(b *Body, exits bool) (changed bool) {
	for _, n := range b.Nodes {
		if n.Is("Exit", "RefExit") == exits && w.refusal == nil && w.isStale(n) && w.visit(n) {
			w.clock++
			w.changedAt[n], changed = w.clock, true
		}
	}
	return changed
}

func (w *frameWalk) isStale(n *Node) bool {
	at, visited := w.visitedAt[n]
	isNewer := func(from *Node) bool { return w.changedAt[from] > at }
	return !visited || slices.ContainsFunc(n.Controls, isNewer) || slices.ContainsFunc(n.Inputs, func(p Port) bool { return isNewer(p.Node) })
}

func (w *frameWalk) visit(n *Node) (changed bool) {
	inputs, ready := tracedAt(w.outputs, n.Inputs)
	if n.Is("Merge", "RefMerge") {
		return w.merge(n, inputs)
	}
	if !ready {
		return false
	}
	w.visitedAt[n] = w.clock
	var guard *traced
	for _, input := range n.Inputs {
		guard = cmp.Or(guard, w.guards[input.Node])
	}
	for _, control := range n.Controls {
		guard = cmp.Or(guard, w.guards[control])
	}
	var outputs []*traced
	if n.Is("Switch", "RefSwitch") && len(inputs) == 2 {
		outputs = []*traced{inputs[0], inputs[0]}
		if inputs[1].kind == sameForAll {
			outputs = w.decidedBy(n, inputs[1], outputs, "")
		}
		if guard == nil && inputs[1].kind != sameForAll {
			guard = w.mixed(&rowCause{n, "its condition depends on the rows, so one row would choose the branch for all"}, inputs[1].lineage)
		}
	} else {
		outputs = w.node(n, inputs)
	}
	if guard != nil {
		outputs = w.decidedBy(guard.mixedAt.node, guard, outputs, guard.mixedAt.reason)
	}
	if !n.Is("Exit", "RefExit") {
		w.guards[n] = guard
	}
	w.outputs[n] = outputs
	return true
}

// merge joins the inputs that have been reached so far.
func (w *frameWalk) merge(n *Node, inputs []*traced) (changed bool) {
	if w.varying[n] == nil {
		w.varying[n] = map[dim]bool{}
	}
	var before *traced
	if outputs := w.outputs[n]; outputs != nil {
		before = outputs[0]
	}
	joined := before
	for _, input := range inputs {
		if joined == nil {
			joined = input
		} else if input != nil {
			joined = w.join(n, joined, input, w.varying[n])
		}
	}
	if joined == nil {
		return false
	}
	w.visitedAt[n] = w.clock
	if before != nil && joined.equals(before) {
		return false
	}
	// The second output says which input arrived.
	which := &traced{}
	if joined.kind == acrossRows {
		which = joined
	}
	w.outputs[n] = []*traced{joined, which}
	return true
}
