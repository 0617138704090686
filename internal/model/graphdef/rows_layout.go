package graphdef

import "slices"

// This file has the rules of the ops that rearrange, repeat or join tensors.

// rearranged applies a change of shape that leaves the order of the elements as it is, so that known integers stay known.
func (s *rowStep) rearranged(change func(*traced) *traced) []*traced {
	ints, t := s.input(0).ints, change(s.shaped(0))
	if count, small := smallCount(t.dims); ints != nil && small && t.hasRank() && count == len(ints) {
		return only(tracedInts(t.dims, ints))
	}
	if s.input(0).kind == holdsBatchSize {
		return s.fail(usesBatchSize)
	}
	return only(withoutInts(t))
}

func (s *rowStep) expandDims() []*traced {
	return s.rearranged(func(t *traced) *traced {
		ints := s.input(1).ints
		if len(ints) != 1 || !ints[0].isFixed() {
			s.fail("its axis is not a constant")
			return t
		}
		t, axis := s.axisAt(t, ints[0].factor, 1)
		return s.splice(t, axis, axis, oneDim)
	})
}

func (s *rowStep) squeeze() []*traced {
	return s.rearranged(func(t *traced) *traced {
		var axes []int
		for _, given := range s.node.Attr("squeeze_dims").GetList().GetI() {
			var axis int
			t, axis = s.axisAt(t, given, 0)
			axes = append(axes, axis)
		}
		if axes == nil {
			if !t.hasRank() || !allFixed(t.dims) {
				s.fail("it removes every axis of size 1, which the batch axis is for a lone row")
			}
			return &traced{dims: slices.DeleteFunc(slices.Clone(t.dims), func(d dim) bool { return d == oneDim })}
		}
		slices.Sort(axes)
		for _, axis := range slices.Backward(slices.Compact(axes)) {
			t = s.splice(t, axis, axis+1)
		}
		return t
	})
}

func (s *rowStep) reshape() []*traced {
	return s.rearranged(func(t *traced) *traced {
		if shape := s.input(1); shape.kind == acrossRows && shape.isRaggedIndex() && t.kind == byRow {
			// The shape was computed from that of a sparse tensor, which also holds the length of the longest row.
			s.claim(1)
			s.unproved = throughRagged
			return s.reshapeTo(t, slices.Concat([]dim{minusOneDim}, s.recordedRowShape(0)))
		}
		return s.reshapeTo(t, s.sizes(1))
	})
}

// reshapeTo keeps rows apart if as many elements come before a row's first in the new shape as in the old.
func (s *rowStep) reshapeTo(t *traced, shape []dim) *traced {
	const splitsRows = "it does not keep each row's elements together"
	out := &traced{dims: s.resolveShape(t, shape)}
	if s.failed() || t.kind != byRow && !anyHasBatch(out.dims) {
		return out
	}
	if t.kind != byRow {
		s.fail(usesBatchSize)
		return out
	}
	rows := t.dims[t.axis]
	out.kind, out.axis = byRow, slices.IndexFunc(out.dims, dim.hasBatch)
	if out.axis < 0 || anyHasBatch(out.dims[out.axis+1:]) || out.dims[out.axis].batchPart() != rows.batchPart() ||
		!out.dims[out.axis].isBatchAxis() || s.hasRatio(rows) {
		s.fail(splitsRows)
		return t
	}
	before, okBefore := productOfDims(append(slices.Clone(t.dims[:t.axis]), t.outer))
	leading, okLeading := productOfDims(out.dims[:out.axis])
	outer, divides := before.over(leading)
	if _, holdsOuter := out.dims[out.axis].over(outer); !okBefore || !okLeading || !divides || !holdsOuter {
		s.fail(splitsRows)
	}
	out.outer = outer
	return out
}

// resolveShape replaces the -1 in a shape for t.
func (s *rowStep) resolveShape(t *traced, shape []dim) []dim {
	open := slices.Index(shape, minusOneDim)
	if open < 0 {
		return shape
	}
	shape = slices.Clone(shape)
	shape[open] = oneDim
	total, okTotal := productOfDims(t.dims)
	given, okGiven := productOfDims(shape)
	rest, divides := total.over(given)
	switch isKnown := okTotal && okGiven && t.hasRank(); {
	case isKnown && divides:
		shape[open] = rest
	case t.kind != byRow || anyHasBatch(shape):
		shape[open] = s.newDim()
	case isKnown && total.symbols == total.batchPart().symbols && given.isFixed():
		s.fail("it cuts across rows")
	default:
		ratio := s.newSymbol()
		s.ratios[ratio] = true
		shape[open], _ = t.dims[t.axis].batchPart().times(symbolDim(ratio))
	}
	return shape
}

func (s *rowStep) transpose() []*traced {
	t, order := s.axes(s.ofRank(0, len(s.input(1).ints)), 1)
	if s.failed() {
		return nil
	}
	out := &traced{kind: t.kind, outer: t.outer}
	for _, from := range order {
		out.dims = append(out.dims, t.dims[from])
	}
	if len(slices.Compact(slices.Sorted(slices.Values(order)))) != len(order) {
		return s.fail("it names an axis twice")
	}
	if t.kind == byRow {
		out.axis = slices.Index(order, t.axis)
	}
	return only(out)
}

func (s *rowStep) broadcastTo() []*traced {
	t, shape := s.data(0), s.uniform(s.sizes(1))
	out := s.broadcast(t, shape)
	if out.kind != shape.kind || !out.isRank(len(shape.dims)) {
		return s.fail(usesBatchSize)
	}
	out.dims = shape.dims
	return only(out)
}

// broadcastShapes is for BroadcastArgs.
func (s *rowStep) broadcastShapes() []*traced {
	return only(tracedVector(s.broadcast(s.uniform(s.sizes(0)), s.uniform(s.sizes(1))).dims))
}

func (s *rowStep) tile() []*traced {
	multiples := s.sizes(1)
	t := s.ofRank(0, len(multiples))
	dims := make([]dim, len(multiples))
	for i, multiple := range multiples {
		var ok bool
		if dims[i], ok = t.dims[i].times(multiple); !ok {
			return s.fail(usesBatchSize)
		}
	}
	out := s.uniform(dims)
	if t.kind == byRow {
		var ok bool
		if out.outer, ok = t.outer.times(multiples[t.axis]); !ok || !out.batchesOn(t.axis) {
			return s.fail(usesBatchSize)
		}
	}
	return only(out)
}

func (s *rowStep) pad() []*traced {
	paddings := s.sizes(1)
	t := withoutInts(s.ofRank(0, len(paddings)/2))
	for axis, size := range slices.Clone(t.dims) {
		before, after := paddings[2*axis], paddings[2*axis+1]
		switch {
		case before == zeroDim && after == zeroDim:
		case before.hasBatch() || after.hasBatch():
			return s.fail(usesBatchSize)
		case allFixed([]dim{before, size, after}):
			t = s.splice(t, axis, axis+1, fixedDim(before.factor+size.factor+after.factor))
		default:
			t = s.splice(t, axis, axis+1, s.newDim())
		}
	}
	return only(t)
}

// alike claims the inputs from first up to end, whose shapes agree but for one axis, and returns them with the best known first.
func (s *rowStep) alike(first, end int) []*traced {
	parts := []*traced{s.data(first)}
	for i := first + 1; i < end; i++ {
		t := s.data(i)
		if t.kind != parts[0].kind || t.kind == byRow && (t.axis != parts[0].axis || !t.sharesRowsWith(parts[0])) {
			s.fail("it joins rows with a tensor that does not have the same rows")
		}
		if parts = append(parts, t); t.hasRank() && !parts[0].hasRank() {
			parts[0], parts[len(parts)-1] = t, parts[0]
		}
	}
	return parts
}

// joinedInts returns the elements of the inputs from first up to end, if they are small integer tensors.
func (s *rowStep) joinedInts(first, end int) ([]dim, bool) {
	if !isIndexType(s.node.Attr("T").GetType()) || first >= end {
		return nil, false
	}
	joined := []dim{}
	for _, t := range s.in[first:end] {
		ints, ok := s.elementsOf(t)
		if joined = append(joined, ints...); !ok || len(joined) > mostInts {
			return nil, false
		}
	}
	return joined, true
}

func (s *rowStep) pack() []*traced {
	count, at := fixedDim(int64(len(s.in))), s.node.Attr("axis").GetI()
	if ints, ok := s.joinedInts(0, len(s.in)); ok && (at == 0 || s.in[0].isRank(0)) {
		dims := slices.Concat([]dim{count}, s.in[0].dims)
		if elements, _ := smallCount(dims); elements == len(ints) {
			s.claimAll(0, len(s.in))
			return only(tracedInts(dims, ints))
		}
	}
	t, axis := s.axisAt(s.alike(0, len(s.in))[0], at, 1)
	return only(s.splice(t, axis, axis, count))
}

func (s *rowStep) claimAll(first, end int) {
	for i := first; i < end; i++ {
		s.claim(i)
	}
}

func (s *rowStep) concat() []*traced {
	first, end, axisInput := 0, len(s.in)-1, len(s.in)-1
	if s.node.Is("Concat") {
		first, end, axisInput = 1, len(s.in), 0
	}
	if ints, ok := s.joinedInts(first, end); ok && s.in[first].isRank(1) {
		s.claimAll(first, end)
		return only(tracedVector(ints))
	}
	parts := s.alike(first, end)
	t, axis := s.axis(parts[0], axisInput)
	if t.batchesOn(axis) {
		return s.fail("it concatenates along the batch axis")
	}
	total, known := zeroDim, true
	for _, part := range parts {
		if known = known && axis < len(part.dims); known {
			total, known = total.plus(part.dims[axis])
		}
	}
	if !known {
		total = s.newDim()
	}
	return only(s.splice(t, axis, axis+1, total))
}

func (s *rowStep) oneHot() []*traced {
	t, axis := s.axisAt(s.data(0), s.node.Attr("axis").GetI(), 1)
	depth := s.newDim()
	if given := s.input(1); len(given.ints) == 1 {
		depth = given.ints[0]
	}
	return only(s.splice(t, axis, axis, depth))
}
