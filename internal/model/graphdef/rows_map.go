package graphdef

import "slices"

// This file follows tf.map_fn over the rows: it makes a list of them, and runs a loop
// whose step i reads element i of each input list, and writes element i of each output list.
//
// The loop's body is followed as if the current row were a constant. Whatever is
// then the same for all calls depends on nothing in the batch but that row.

// followListOfRows returns the outputs of a list op that takes part in such a loop, or nil.
func (a *rowAnalysis) followListOfRows(n *Node, in, outputs []*traced) []*traced {
	if len(in) < 2 || len(outputs) != 1 {
		return nil
	}
	first := in[0]
	switch {
	case n.Is("TensorListFromTensor") && first.hasOnePerRow() && in[1].kind == sameForAll:
		row := &traced{dims: first.dims[1:], openRank: first.openRank, lineage: lineage{unprovedAt: first.unprovedAt}}
		if !row.hasRank() {
			row.openRank = a.newSymbol()
		}
		return only(outputs[0].positioned(listOfRows, row))
	case n.Is("TensorListReserve") && first.kind == sameForAll && in[1].isScalar(batchDim):
		return only(outputs[0].positioned(listOfRows, nil))
	case !first.has(listOfRows) || first.position.like == nil || in[len(in)-1].kind != sameForAll:
		return nil
	case n.Is("TensorListGetItem") && in[1].has(currentRow):
		return only((&rowStep{rowAnalysis: a, node: n}).withRecordedShape(first.position.like, 0))
	case n.Is("TensorListStack"):
		row := first.position.like
		rows := rowsFirst(slices.Concat([]dim{batchDim}, row.dims)...)
		// Rows that differ in shape cannot be stacked, so a batch that succeeds has each call's own shape.
		rows.lineage, rows.madeAt = lineage{data: true, unprovedAt: row.unprovedAt}, n
		if !row.hasRank() {
			rows.openRank = a.newSymbol()
		}
		return only((&rowStep{rowAnalysis: a, node: n}).withRecordedShape(rows, 0))
	}
	return nil
}

// mapOverRows returns the results of a loop that has one step for each row, or nil for any other loop.
func (a *rowAnalysis) mapOverRows(n *Node, state []*traced) []*traced {
	body, cond := a.model.Function(n.FuncName("body")), a.model.Function(n.FuncName("cond"))
	if !body.IsPlain() || !cond.IsPlain() || a.active[body] || body.HasFrames || len(cond.Results) != 1 ||
		len(body.Args) != len(state) || len(body.Results) != len(state) || len(cond.Args) != len(state) {
		return nil
	}
	loop := mapLoop{body, cond, state}
	if !loop.stopsAfterLastRow(cond.Results[0], 1) {
		return nil
	}
	// step is the body, with the value that it writes to each output list as that list's result.
	step, args := *body, slices.Clone(state)
	step.Results = slices.Clone(body.Results)
	counter := a.mixed(&rowCause{n, usesPosition}, lineage{data: true})
	var lists []int
	for i := range state {
		switch written, isList := loop.writtenTo(i); {
		case loop.isUnchanged(i) && !state[i].has(currentRow):
		case loop.isCounter(i):
			args[i] = counter.positioned(currentRow, nil)
		case isList:
			step.Results[i], lists = written, append(lists, i)
		default:
			return nil
		}
	}
	a.call(n, n.FuncName("cond"), args) // It may have effects.
	a.active[body] = true
	defer delete(a.active, body)
	values, results := a.body(&step, args), slices.Clone(state)
	if a.refusal != nil {
		return results
	}
	for i := range results {
		switch value := values[i]; {
		case loop.isCounter(i):
			results[i] = counter
		case !slices.Contains(lists, i):
		case value.kind == sameForAll:
			results[i] = counter.positioned(listOfRows, withoutInts(value))
		case value.kind == acrossRows:
			results[i] = a.mixed(value.mixedAt, counter.lineage)
		default:
			results[i] = a.mixed(&rowCause{n, pairsRows}, counter.lineage)
		}
	}
	return results
}

// A mapLoop is a loop that may be tf.map_fn's. Its methods name a loop variable by its place in state.
type mapLoop struct {
	body, cond *Body
	state      []*traced
}

func (l mapLoop) isUnchanged(i int) bool {
	return skipIdentities(l.body.Results[i]).Node == l.body.Args[i]
}

// isCounter reports that a variable starts at 0, and grows by 1 in each step.
func (l mapLoop) isCounter(i int) bool {
	next := skipIdentities(l.body.Results[i]).Node
	return l.state[i].isScalar(zeroDim) && next.Is("Add", "AddV2") && len(next.Inputs) == 2 &&
		argumentAt(l.body, next.Inputs[0]) == i && isConstantOne(next.Inputs[1])
}

// writtenTo returns what each step writes at a counter's place, if the variable is a new list with a place for each row.
func (l mapLoop) writtenTo(i int) (value Port, ok bool) {
	next := skipIdentities(l.body.Results[i]).Node
	if !l.state[i].has(listOfRows) || l.state[i].position.like != nil ||
		!next.Is("TensorListSetItem") || len(next.Inputs) != 3 || argumentAt(l.body, next.Inputs[0]) != i {
		return Port{}, false
	}
	index := argumentAt(l.body, next.Inputs[1])
	return next.Inputs[2], index >= 0 && l.isCounter(index)
}

// stopsAfterLastRow reports that a condition is "a counter is below the batch's size", or a conjunction of those up to that depth.
func (l mapLoop) stopsAfterLastRow(condition Port, depth int) bool {
	n := skipIdentities(condition).Node
	if len(n.Inputs) != 2 {
		return false
	}
	if n.Is("LogicalAnd") && depth > 0 {
		return l.stopsAfterLastRow(n.Inputs[0], depth-1) && l.stopsAfterLastRow(n.Inputs[1], depth-1)
	}
	counter, limit := argumentAt(l.cond, n.Inputs[0]), argumentAt(l.cond, n.Inputs[1])
	return n.Is("Less") && counter >= 0 && limit >= 0 && l.isCounter(counter) && l.isUnchanged(limit) && l.state[limit].isScalar(batchDim)
}

// argumentAt returns which of a body's arguments a port holds, or -1.
func argumentAt(b *Body, p Port) int { return slices.Index(b.Args, skipIdentities(p).Node) }

func skipIdentities(p Port) Port {
	for p.Node.Is("Identity") && len(p.Node.Inputs) == 1 {
		p = p.Node.Inputs[0]
	}
	return p
}

func isConstantOne(p Port) bool {
	value, ok := constantInteger(p)
	return ok && value == 1
}
