package graphdef

import (
	"cmp"
	"slices"
)

// body returns what is known of a body's results, or nil after a refusal.
func (a *rowAnalysis) body(b *Body, args []*traced) []*traced {
	outputs := make(map[*Node][]*traced, len(b.Args)+len(b.Nodes))
	for i, arg := range b.Args {
		outputs[arg] = args[i : i+1]
	}
	if b.HasFrames {
		a.followFrames(b, outputs)
	} else {
		for _, n := range b.Nodes {
			if inputs, ready := tracedAt(outputs, n.Inputs); ready && a.refusal == nil {
				outputs[n] = a.node(n, inputs)
			}
		}
	}
	results, ready := tracedAt(outputs, b.Results)
	if !ready {
		a.refuse(nil, "the graph has a result that is never computed")
	}
	if a.refusal != nil {
		return nil
	}
	return results
}

// tracedAt reports false, and has nil in its place, if a port has not been reached.
func tracedAt(outputs map[*Node][]*traced, ports []Port) (found []*traced, ready bool) {
	found, ready = make([]*traced, len(ports)), true
	for i, p := range ports {
		if all := outputs[p.Node]; p.Index < len(all) {
			found[i] = all[p.Index]
		} else {
			ready = false
		}
	}
	return found, ready
}

// node returns what is known of each of n's outputs.
func (a *rowAnalysis) node(n *Node, inputs []*traced) []*traced {
	if a.work += 1 + len(inputs) + n.NumOutputs(); a.work > mostRowWork {
		a.refuse(nil, "the graph is too large to follow")
		return nil
	}
	switch kind := a.model.CallKindOf(n); {
	case kind == Call:
		return a.call(n, a.model.Callee(n), inputs)
	case kind == Loop:
		return a.loop(n, inputs)
	case kind == Branch && len(inputs) > 0:
		return a.branch(n, inputs[0], inputs[1:])
	}
	outputs := (&rowStep{rowAnalysis: a, node: n, in: inputs}).apply(OpNamed(n.Type()))
	return a.followPositions(n, inputs, outputs)
}

func (a *rowAnalysis) call(n *Node, name string, args []*traced) []*traced {
	function := a.model.Function(name)
	if !function.IsPlain() || len(function.Args) != len(args) || a.active[function] {
		a.refuse(n, "its function is missing, generic or recursive")
		return nil
	}
	a.active[function] = true
	defer delete(a.active, function)
	return a.body(function, args)
}

func (a *rowAnalysis) branch(n *Node, choice *traced, args []*traced) (results []*traced) {
	for i, name := range a.model.Callees(n) {
		more := a.call(n, name, args)
		if i == 0 {
			results = more
		} else {
			results = a.joinAll(n, results, more, map[dim]bool{})
		}
	}
	return a.decidedBy(n, choice, results, "its condition depends on the rows, so one row would choose the branch for all")
}

func (a *rowAnalysis) loop(n *Node, state []*traced) []*traced {
	if results := a.mapOverRows(n, state); results != nil {
		return results
	}
	varying := map[dim]bool{}
	for a.refusal == nil {
		next := a.joinAll(n, state, a.call(n, n.FuncName("body"), state), varying)
		if slices.EqualFunc(next, state, (*traced).equals) {
			break
		}
		state = next
	}
	for _, goesOn := range a.call(n, n.FuncName("cond"), state) {
		state = a.decidedBy(n, goesOn, state, "its condition depends on the rows, so one row would set the number of steps for all")
	}
	return state
}

// decidedBy returns the results of a branch or a loop that ran under that condition.
func (a *rowAnalysis) decidedBy(n *Node, condition *traced, results []*traced, reason string) []*traced {
	if condition.kind == sameForAll && condition.unprovedAt == nil {
		return results
	}
	decided := make([]*traced, len(results))
	for i, result := range results {
		if condition.kind == sameForAll {
			unproved := *result
			unproved.lineage, unproved.position = result.and(condition.lineage), nil
			decided[i] = &unproved
		} else {
			decided[i] = a.mixed(&rowCause{n, reason}, result.and(condition.lineage))
		}
	}
	return decided
}

func (a *rowAnalysis) mixed(cause *rowCause, from lineage) *traced {
	return &traced{kind: acrossRows, openRank: a.newSymbol(), mixedAt: cause, lineage: from}
}

func (a *rowAnalysis) joinAll(n *Node, some, others []*traced, varying map[dim]bool) []*traced {
	if len(some) != len(others) {
		a.refuse(n, "its functions differ in their number of results")
		return some
	}
	joined := make([]*traced, len(some))
	for i := range some {
		joined[i] = a.join(n, some[i], others[i], varying)
	}
	return joined
}

// join returns what is known of a tensor that may be either t or other.
//
// A size in which they differ gets a new symbol, which is added to varying. A size of t that
// is already there stays, so that following a loop again and again reaches a fixed point.
func (a *rowAnalysis) join(n *Node, t, other *traced, varying map[dim]bool) *traced {
	if t == other {
		return t
	}
	joined := *t
	joined.lineage, joined.position = t.and(other.lineage), nil
	switch {
	case t.kind == acrossRows:
		if !t.hasRank() || !other.isRank(len(t.dims)) || !slices.Equal(t.dims, other.dims) {
			joined.dims, joined.openRank = nil, cmp.Or(t.openRank, a.newSymbol())
		}
		return &joined
	case other.kind == acrossRows:
		return a.mixed(other.mixedAt, joined.lineage)
	case t.kind == tensorList && other.kind == tensorList:
		if joined.element = cmp.Or(t.element, other.element); t.element != nil && other.element != nil {
			joined.element = a.join(n, t.element, other.element, varying)
		}
		return &joined
	case t.kind == other.kind && a.joinShapes(&joined, other, varying):
		return &joined
	}
	return a.mixed(&rowCause{n, "the batch axis is not at the same place on each path through it"}, joined.lineage)
}

// joinShapes changes t's shape and elements to cover other's too. It reports false if they differ in the batch.
func (a *rowAnalysis) joinShapes(t, other *traced, varying map[dim]bool) bool {
	if t.kind == byRow && (t.axis != other.axis || !t.sharesRowsWith(other)) {
		return false
	}
	var ok bool
	if t.openRank != other.openRank || len(t.dims) != len(other.dims) {
		if rank := symbolDim(t.openRank); t.hasRank() || !varying[rank] {
			t.openRank = a.newSymbol()
			varying[symbolDim(t.openRank)] = true
		}
		t.dims = t.dims[:min(len(t.dims), len(other.dims))]
	}
	if t.dims, ok = a.joinDims(t.dims, other.dims[:len(t.dims)], varying); !ok {
		return false
	}
	if t.ints == nil || other.ints == nil || len(t.ints) != len(other.ints) || !t.hasRank() || !allFixed(t.dims) {
		t.ints = nil
		return t.kind != holdsBatchSize
	}
	t.ints, ok = a.joinDims(t.ints, other.ints, varying)
	return ok
}

func (a *rowAnalysis) joinDims(dims, others []dim, varying map[dim]bool) ([]dim, bool) {
	joined := slices.Clone(dims)
	for i, d := range dims {
		switch {
		case d == others[i]:
		case d.hasBatch() || others[i].hasBatch():
			return nil, false
		case !varying[d]:
			joined[i] = a.newDim()
			varying[joined[i]] = true
		}
	}
	return joined, true
}
