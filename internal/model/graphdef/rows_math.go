package graphdef

import "slices"

// This file has the rules of the ops that work element by element, or along given axes.

// eachElement is for an op that maps each element of its first input to one of each output.
func (s *rowStep) eachElement() []*traced {
	return slices.Repeat(only(withoutInts(s.data(0))), s.node.NumOutputs())
}

// broadcasting is for an op that combines the elements at the same place in all its inputs.
func (s *rowStep) broadcasting() []*traced {
	result := &traced{}
	for i := range s.in {
		result = s.broadcast(result, s.data(i))
	}
	return only(result)
}

func (s *rowStep) broadcast(a, b *traced) *traced {
	if a.isRank(0) || b.kind == byRow && a.kind != byRow {
		a, b = b, a
	}
	switch {
	case b.isRank(0):
		return withoutInts(a)
	case !a.hasRank() || !b.hasRank():
		return s.broadcastOpenRank(a, b)
	}
	rank := max(len(a.dims), len(b.dims))
	padded := func(t *traced) []dim { return slices.Concat(slices.Repeat([]dim{oneDim}, rank-len(t.dims)), t.dims) }
	out, others := &traced{kind: a.kind, dims: padded(a), outer: a.outer}, padded(b)
	if a.kind == byRow {
		out.axis = a.axis + rank - len(a.dims)
		switch {
		case b.kind == byRow && (b.axis+rank-len(b.dims) != out.axis || !a.sharesRowsWith(b)):
			s.fail(pairsRows)
		case b.kind != byRow && others[out.axis] != oneDim:
			s.fail(usesPosition)
		}
	}
	for i, other := range others {
		out.dims[i] = s.broadcastDim(out.dims[i], other)
	}
	return out
}

func (s *rowStep) broadcastDim(a, b dim) dim {
	switch {
	case a == b || b == oneDim || a.hasBatch() || a.isFixed() && a != oneDim:
		return a
	case a == oneDim || b.isFixed():
		return b
	}
	return s.newDim() // Either may be 1.
}

// broadcastOpenRank needs to know that the batch axis stays first, since broadcasting aligns the last axes.
func (s *rowStep) broadcastOpenRank(a, b *traced) *traced {
	sameRank := a.openRank == b.openRank && b.batchesOn(a.axis) && a.kind == byRow && a.sharesRowsWith(b)
	staysAfterBatch := b.kind == sameForAll && b.hasRank() &&
		(len(b.dims) < len(a.dims)-a.axis || len(b.dims) == 1 && b.dims[0] == oneDim)
	if a.kind != byRow || a.axis != 0 || !sameRank && !staysAfterBatch {
		s.fail(rankUnknown)
		return s.ofShape(nil)
	}
	return &traced{kind: byRow, dims: slices.Concat(a.dims[:1], s.newDims(len(a.dims)-1)), openRank: a.openRank, outer: a.outer}
}

// selectRows is for the first Select, in which a vector of conditions picks along the first axis.
func (s *rowStep) selectRows() []*traced {
	condition, choices := s.data(0), s.broadcast(s.data(1), s.data(2))
	if !condition.isRank(0) && !choices.hasRank() && condition.openRank != choices.openRank {
		return s.fail(rankUnknown)
	}
	if condition.isRank(1) && len(choices.dims) > 1 {
		condition = s.splice(condition, 1, 1, slices.Repeat([]dim{oneDim}, len(choices.dims)-1)...)
	}
	return only(s.broadcast(condition, choices))
}

func (s *rowStep) cast() []*traced {
	if s.input(0).ints != nil && isIndexType(s.node.Attr("DstT").GetType()) {
		return s.passOn()
	}
	return s.eachElement()
}

// arithmetic is broadcasting that also computes with shapes. combine reports false for a result that no dim can hold.
func arithmetic(combine func(a, b dim) (dim, bool)) rowRule {
	return func(s *rowStep) []*traced {
		x, y := s.input(0), s.input(1)
		if x.ints == nil && y.ints == nil {
			return s.broadcasting()
		}
		a, okA := s.elementsOf(x)
		b, okB := s.elementsOf(y)
		if !okA || !okB || len(a) != 1 && len(b) != 1 && !slices.Equal(x.dims, y.dims) {
			return s.broadcasting()
		}
		dims := s.broadcast(s.shaped(0), s.shaped(1)).dims
		count, _ := smallCount(dims)
		ints := make([]dim, count)
		for i := range ints {
			first, second := a[i%len(a)], b[i%len(b)]
			if first.hasFlat() && second.hasFlat() {
				// One symbol stands for the number of values of every ragged tensor, though they differ.
				return s.fail("it computes with the number of the whole batch's ragged values")
			}
			var ok bool
			if ints[i], ok = combine(first, second); ok {
				continue
			}
			if first.hasBatch() || second.hasBatch() {
				return s.fail(usesBatchSize)
			}
			ints[i] = s.newDim()
		}
		return only(tracedInts(dims, ints))
	}
}

func subtractDims(a, b dim) (dim, bool) {
	negative, ok := b.times(minusOneDim)
	if !ok {
		return dim{}, false
	}
	return a.plus(negative)
}

// onNumbers makes a function of two numbers into one of dims.
func onNumbers(f func(a, b int64) (int64, bool)) func(a, b dim) (dim, bool) {
	return func(a, b dim) (dim, bool) {
		result, ok := f(a.factor, b.factor)
		return fixedDim(result), ok && a.isFixed() && b.isFixed()
	}
}

func largerDim(a, b dim) (dim, bool) {
	return fixedOrEqual(a, b, max(a.factor, b.factor))
}

func smallerDim(a, b dim) (dim, bool) {
	return fixedOrEqual(a, b, min(a.factor, b.factor))
}

// fixedOrEqual returns chosen if both dims are numbers, and either of them if they are equal.
func fixedOrEqual(a, b dim, chosen int64) (dim, bool) {
	if a == b {
		return a, true
	}
	return fixedDim(chosen), a.isFixed() && b.isFixed()
}

// isAtLeast gives 1 for true, as a Cast of the comparison does.
func isAtLeast(a, b int64) (int64, bool) {
	if a >= b {
		return 1, true
	}
	return 0, true
}

// minimum also knows min(n, max(n, anything)), which is how tf.math.bincount fixes its length at n.
func (s *rowStep) minimum() []*traced {
	if len(s.in) == 2 && s.in[0].kind == sameForAll && s.in[0].isRank(0) && s.in[1].isRank(0) && isIndexType(s.node.Attr("T").GetType()) {
		upper, larger := s.node.Inputs[0], s.node.Inputs[1].Node
		if larger.Is("Maximum") && len(larger.Inputs) == 2 && isSameInteger(upper, larger.Inputs[0]) {
			s.claim(1)
			s.ownLineage = true
			return s.in[:1]
		}
	}
	return arithmetic(smallerDim)(s)
}

func isSameInteger(p, other Port) bool {
	first, isConstant := constantInteger(p)
	second, isConstantToo := constantInteger(other)
	return p == other || isConstant && isConstantToo && first == second
}

func flooredRemainder(a, b int64) (int64, bool) {
	if b <= 0 {
		return 0, false
	}
	if a %= b; a < 0 {
		a += b
	}
	return a, true
}

// subtract also knows the way in which row lengths are taken from row splits.
func (s *rowStep) subtract() []*traced {
	if s.isDifferenceOfSplits() {
		s.unproved = throughRagged
		return only(rowsFirst(s.claim(0).and(s.claim(1).lineage).raggedRows))
	}
	return arithmetic(subtractDims)(s)
}

// reduce is for an op whose second input names the axes that it removes.
func (s *rowStep) reduce() []*traced {
	if t := s.input(0); s.node.Is("Prod") && t.ints != nil && t.isRank(1) && len(s.input(1).ints) == 1 {
		if product, ok := productOfDims(s.sizes(0)); ok {
			return only(tracedInts(s.keptDims(), []dim{product}))
		}
		return s.fail(usesBatchSize)
	}
	if t := s.input(0); s.node.Is("Max") && t.kind == holdsBatchSize && t.isRank(1) && len(s.input(1).ints) == 1 &&
		!slices.ContainsFunc(t.ints, func(d dim) bool { return d != batchDim }) {
		// tf.vectorized_map takes the largest of its inputs' numbers of rows.
		s.claim(0)
		return only(tracedInts(s.keptDims(), []dim{batchDim}))
	}
	t, axes := s.axes(s.data(0), 1)
	if slices.ContainsFunc(axes, t.batchesOn) {
		return s.fail(reducesBatch)
	}
	slices.Sort(axes)
	for _, axis := range slices.Backward(slices.Compact(axes)) {
		t = s.splice(t, axis, axis+1, s.keptDims()...)
	}
	return only(withoutInts(t))
}

// keptDims returns what a reduction leaves of an axis.
func (s *rowStep) keptDims() []dim {
	if s.node.Attr("keep_dims").GetB() {
		return []dim{oneDim}
	}
	return nil
}

// alongAxesIn is for an op that keeps the shape, and works along the axes that one input names.
func alongAxesIn(input int) rowRule {
	return func(s *rowStep) []*traced {
		t, axes := s.axes(s.data(0), input)
		if slices.ContainsFunc(axes, t.batchesOn) {
			return s.fail(alongBatchAxis)
		}
		return only(withoutInts(t))
	}
}

// withinLast is for an op that keeps the shape, and works on that many last axes.
func withinLast(axes int) rowRule {
	return func(s *rowStep) []*traced {
		t := s.data(0)
		s.checkLast(t, axes)
		return only(withoutInts(t))
	}
}

// checkLast fails if the batch axis may be one of that many last axes.
func (s *rowStep) checkLast(t *traced, axes int) {
	switch {
	case t.kind != byRow || t.axis < len(t.dims)-axes:
	case t.hasRank():
		s.fail(alongBatchAxis)
	default:
		s.fail(rankUnknown)
	}
}

// replacingLast is for an op whose outputs have other axes in place of its first input's last ones.
func replacingLast(axes, with int) rowRule {
	return func(s *rowStep) []*traced {
		t := s.ranked(0)
		return slices.Repeat(only(s.splice(t, len(t.dims)-axes, len(t.dims), s.newDims(with)...)), s.node.NumOutputs())
	}
}

// oneDiagonal is [replacingLast] for an op whose second input names diagonals, if it names one.
func oneDiagonal(axes, with int) rowRule {
	return func(s *rowStep) []*traced {
		if !s.input(1).isRank(0) {
			return s.fail("it takes a band of diagonals, which is not known to keep rows apart")
		}
		return replacingLast(axes, with)(s)
	}
}

// searchSorted takes a sorted list for each row, or one list for all.
func (s *rowStep) searchSorted() []*traced {
	if s.input(0).kind == sameForAll && s.input(1).batchesOn(1) {
		return only(s.ofRank(1, 2))
	}
	return rowByRow([]int{2, 2}, []int{2})(s)
}

func (s *rowStep) reverseSequence() []*traced {
	t, lengths := s.data(0), s.ofRank(1, 1)
	t, batch := s.axisAt(t, s.node.Attr("batch_dim").GetI(), 0)
	t, steps := s.axisAt(t, s.node.Attr("seq_dim").GetI(), 0)
	switch {
	case t.batchesOn(steps):
		return s.fail(alongBatchAxis)
	case t.batchesOn(batch) != (lengths.kind == byRow) || lengths.kind == byRow && !t.sharesRowsWith(lengths):
		return s.fail(usesPosition)
	}
	return only(withoutInts(t))
}

// rowByRow is for an op that takes one row of each of its first inputs, whose ranks are given, for one row of each output.
func rowByRow(inputRanks, outputRanks []int) rowRule {
	return func(s *rowStep) []*traced {
		first := s.ofRank(0, inputRanks[0])
		for i, rank := range inputRanks {
			if t := s.ofRank(i, rank); !first.batchesOn(0) || !t.batchesOn(0) || !t.sharesRowsWith(first) {
				return s.fail(alongBatchAxis)
			}
		}
		outputs := make([]*traced, len(outputRanks))
		for i, rank := range outputRanks {
			outputs[i] = s.splice(first, 1, len(first.dims), s.newDims(rank-1)...)
		}
		return outputs
	}
}
