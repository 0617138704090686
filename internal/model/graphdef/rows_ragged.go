package graphdef

import (
	"cmp"
	"slices"
	"strings"
)

// This file has the rules of the ops that turn rows into ragged or sparse values, and back.
//
// The values are followed as if each were a row, so an op that mixes them is found. Their
// indices are not checked, so what comes back as rows is unproved. See [lineage].

const (
	throughRagged = "it turns rows into ragged or sparse values, whose way back to rows cannot be checked"
	notRaggedRows = "it takes indices or row splits that do not come from the rows of this batch"
	padsToLongest = "it pads each row to the longest of the batch"
)

// raggedIndex claims an input that must hold the indices or row splits of ragged values.
func (s *rowStep) raggedIndex(i int) *traced {
	if !s.input(i).isRaggedIndex() {
		s.fail(notRaggedRows)
		return s.ofShape(nil)
	}
	s.unproved = throughRagged
	return s.claim(i)
}

// raggedShape claims an input that holds a sparse tensor's shape, or a number of rows.
func (s *rowStep) raggedShape(i int) *traced {
	if t := s.input(i); t.kind == holdsBatchSize || t.isRaggedIndex() {
		return s.claim(i)
	}
	return s.input(i)
}

// values claims an input whose first axis runs over rows or ragged values, unless it is the same for all calls.
func (s *rowStep) values(i int) *traced {
	t := s.data(i)
	if t.kind == byRow && (t.axis != 0 || t.outer != oneDim) {
		s.fail(alongBatchAxis)
	}
	return t
}

// raggedValues claims an input that an op places by ragged indices. Whole rows would be placed by their position.
func (s *rowStep) raggedValues(i int) *traced {
	t := s.values(i)
	if t.kind == byRow && !t.dims[0].hasFlat() {
		s.fail("it groups or moves rows by indices that span the batch")
	}
	return t
}

// movesIndicesAcrossRows reports that a node which mixes rows does so in a way that TensorFlow's
// own code for row splits and row IDs never does. Its result is then no ragged index.
func (s *rowStep) movesIndicesAcrossRows() bool {
	isStatistic := func(t *traced) bool { return t.kind == acrossRows && t.mixedAt.reason == reducesBatch }
	if slices.ContainsFunc(s.in, isStatistic) && !s.node.Is("Maximum", "Pack") {
		return true // The longest row and the number of values serve only as sizes.
	}
	switch s.node.Type() {
	case "ArgMax", "ArgMin", "ClipByValue", "FloorMod", "Mean", "Min", "Mod", "ReverseV2", "Roll", "TopKV2":
		return true
	case "Minimum":
		return slices.ContainsFunc(s.in, func(t *traced) bool { return t.kind == sameForAll })
	case "StridedSlice":
		specs, t := s.sliceSpecs(), s.input(0)
		if slices.ContainsFunc(specs, func(spec sliceSpec) bool { return spec.stride == minusOneDim }) {
			return true
		}
		// Of a matrix of indices, it may take only whole columns.
		return t.isRank(2) && !t.dims[0].isFixed() && len(specs) > 0 && !specs[0].ellipsis && !specs[0].newAxis && !specs[0].takesAll(t.dims[0])
	}
	return false
}

// newIndex returns indices, row splits or a shape that this node makes for that many rows.
func (s *rowStep) newIndex(from lineage, rows dim) *traced {
	from.data, from.raggedRows = false, rows
	return s.mixed(&rowCause{s.node, "its indices, row splits or shape describe the whole batch"}, from)
}

// someOf returns a part of a tensor of indices, which may leave a row empty.
func (s *rowStep) someOf(index *traced) *traced {
	from := index.lineage
	from.noEmptyRow = false
	return s.newIndex(from, index.raggedRows)
}

// cumulativeSum also knows the way in which row splits are made from row lengths.
func (s *rowStep) cumulativeSum() []*traced {
	t := s.input(0)
	if !t.batchesOn(0) || !t.isRank(1) || !isIndexType(s.node.Attr("T").GetType()) {
		return alongAxesIn(1)(s)
	}
	s.ownLineage, s.unproved = true, throughRagged
	splits := s.regrouped("splits", s.claim(0).lineage, t.dims[0], nil)
	splits.mixedAt.reason = alongBatchAxis
	return only(splits)
}

// flatValues returns ragged values whose dimensions after the first are those of like.
func (s *rowStep) flatValues(from lineage, like *traced) *traced {
	t := rowsFirst(flatDim)
	if like != nil && len(like.dims) > 0 {
		t.dims, t.openRank = append(t.dims, like.dims[1:]...), like.openRank
	}
	from.data = true
	t.lineage = from
	return t
}

// regrouping is for an op that makes ragged or sparse values, and takes none from one row for another.
// inputs and outputs have one word for each argument of the op:
//
//	values   rows, or ragged values
//	indices  the indices of a sparse tensor
//	filled   indices in which every row has a value
//	splits   row splits
//	shape    the shape of a sparse tensor
//	rows     one value for each row
//	-        an input that is the same for all calls, or an output that is not followed
func regrouping(inputs, outputs string) rowRule {
	inputRoles, outputRoles := strings.Fields(inputs), strings.Fields(outputs)
	return func(s *rowStep) []*traced {
		var from lineage
		var values *traced
		rows := zeroDim
		for i := range s.in {
			switch roleOf(inputRoles, s.node.Def.GetInputArg(), s.node.InputArg(i)) {
			case "values":
				if t := s.values(i); t.kind == byRow {
					values = cmp.Or(values, t)
				}
			case "indices", "splits":
				rows = cmp.Or(rows, s.raggedIndex(i).raggedRows)
			case "shape":
				s.raggedShape(i)
			}
			from = from.and(s.in[i].lineage)
		}
		if rows == zeroDim && values != nil {
			rows, values = values.dims[0], nil
			from.rowCount, from.noEmptyRow = false, false
		}
		if rows == zeroDim {
			return s.fail(notRaggedRows)
		}
		s.ownLineage, s.unproved = true, throughRagged
		results := make([]*traced, s.node.NumOutputs())
		for i := range results {
			arg, _ := Port{s.node, i}.Arg()
			results[i] = s.regrouped(roleOf(outputRoles, s.node.Def.GetOutputArg(), arg), from, rows, values)
		}
		return results
	}
}

func roleOf[Arg comparable](roles []string, args []Arg, arg Arg) string {
	if i := slices.Index(args, arg); i >= 0 && i < len(roles) {
		return roles[i]
	}
	return "-"
}

// regrouped returns an output that has one of the roles of [regrouping].
func (s *rowStep) regrouped(role string, from lineage, rows dim, values *traced) *traced {
	switch role {
	case "values":
		from.raggedRows = rows
		return s.flatValues(from, values)
	case "rows":
		t := rowsFirst(rows)
		t.lineage = from
		return t
	case "indices", "filled", "splits", "shape":
		from.rowCount = from.rowCount || role == "splits" || role == "shape"
		from.noEmptyRow = from.noEmptyRow || role == "filled"
		return s.newIndex(from, rows)
	}
	return nil
}

// where takes a mask, which may itself have been computed from row lengths.
func (s *rowStep) where() []*traced {
	if s.input(0).isRaggedIndex() {
		return s.fail(usesPosition) // The result is still a ragged index, by its lineage.
	}
	return regrouping("values", "indices")(s)
}

// parseExamples proves the dense features of fixed shape.
func (s *rowStep) parseExamples() []*traced {
	serialized := s.ofRank(0, 1)
	if serialized.kind != byRow {
		return s.fail(argumentVaries)
	}
	s.ownLineage = true
	from := serialized.lineage
	from.unprovedAt = cmp.Or(from.unprovedAt, &rowCause{s.node, throughRagged})
	roles := strings.Fields("indices values shape dense values splits")
	outputs, shapes := make([]*traced, s.node.NumOutputs()), s.node.Attr("dense_shapes").GetList().GetShape()
	for i := range outputs {
		arg, place := Port{s.node, i}.Arg()
		role := roleOf(roles, s.node.Def.GetOutputArg(), arg)
		if role != "dense" || place >= len(shapes) {
			outputs[i] = s.regrouped(role, from, serialized.dims[0], nil)
		} else if feature := s.ofShape(shapes[place]); feature.hasRank() && allFixed(feature.dims) {
			outputs[i] = s.splice(serialized, 1, 1, feature.dims...)
			outputs[i].lineage = serialized.lineage
		} else {
			outputs[i] = s.mixed(&rowCause{s.node, padsToLongest}, from)
		}
	}
	return outputs
}

// gatherRagged picks from params with the indices in the second input, whose last axes, as many as indexAxes, address params' first axes.
func (s *rowStep) gatherRagged(params *traced, indexAxes, paramsAxes int) []*traced {
	indices := s.raggedIndex(1)
	if !indices.hasRank() || len(indices.dims) != 1+indexAxes || indices.dims[0].isFixed() {
		return s.fail(picksByIndex)
	}
	t := rowsFirst(slices.Concat([]dim{flatDim}, params.dims[paramsAxes:])...)
	t.openRank = params.openRank
	return only(t)
}

// isDifferenceOfSplits reports that the node is splits[1:] - splits[:-1].
func (s *rowStep) isDifferenceOfSplits() bool {
	for i, mask := range []string{"end_mask", "begin_mask"} {
		t := s.input(i)
		if s.failed() || t.kind != acrossRows || !t.isRaggedIndex() || !t.rowCount {
			return false
		}
		slice, first := s.node.Inputs[i].Node, s.node.Inputs[0].Node
		if !slice.Is("StridedSlice") || len(slice.Inputs) == 0 || slice.Inputs[0] != first.Inputs[0] || slice.Attr(mask).GetI() != 1 {
			return false
		}
	}
	return true
}

// segments returns how many rows the segment IDs in one input stand for. count is the input that gives that number, or -1.
func (s *rowStep) segments(ids, count int) dim {
	index := s.raggedIndex(ids)
	switch {
	case count < 0 && !index.noEmptyRow, count >= 0 && !s.raggedShape(count).rowCount:
		s.fail("the number of its segments is not that of the rows, if the last row is empty")
	case count >= 0 && s.input(count).kind == holdsBatchSize && !slices.Equal(s.input(count).ints, []dim{index.raggedRows}):
		s.fail(notRaggedRows)
	}
	return index.raggedRows
}

// segmentReduction is for an op that takes values, segment IDs and perhaps their number.
func (s *rowStep) segmentReduction() []*traced {
	t := s.data(0)
	if t.kind == byRow && t.axis > 0 && s.input(1).isRank(1) {
		return only(s.splice(t, 0, 1, s.newDim()))
	}
	rows := s.segments(1, s.optionalInput(2))
	s.raggedValues(0)
	if s.failed() || !t.batchesOn(0) || !s.input(1).isRank(1) {
		return s.fail(alongBatchAxis)
	}
	return only(s.rowsLike(rows, t))
}

// sparseSegmentReduction is for an op that takes a table, indices into it, segment IDs and perhaps their number.
func (s *rowStep) sparseSegmentReduction() []*traced {
	table := s.values(0)
	if table.kind == byRow {
		s.raggedIndex(1)
	} else if !s.input(1).isRaggedIndex() {
		s.values(1)
	}
	rows := s.segments(2, s.optionalInput(3))
	if s.failed() {
		return nil
	}
	return only(s.rowsLike(rows, table))
}

func (s *rowStep) optionalInput(i int) int {
	if i < len(s.in) {
		return i
	}
	return -1
}

// rowsLike returns that many rows, whose other dimensions are those of like.
func (s *rowStep) rowsLike(rows dim, like *traced) *traced {
	t := rowsFirst(slices.Concat([]dim{rows}, like.dims[min(1, len(like.dims)):])...)
	t.openRank = like.openRank
	return t
}

// bincount either counts row IDs, which gives row lengths, or counts within each row of a matrix.
func (s *rowStep) bincount() []*traced {
	if t := s.input(0); t.batchesOn(0) && t.isRank(2) && s.node.Is("DenseBincount") {
		if weights := s.data(2); weights.kind == byRow && (!weights.batchesOn(0) || !weights.sharesRowsWith(t)) ||
			weights.kind != byRow && !slices.Contains(weights.dims, zeroDim) {
			return s.fail(usesPosition)
		}
		return only(s.splice(s.data(0), 1, 2, s.newDim()))
	}
	if !s.input(0).isRaggedIndex() {
		return s.fail("it counts over the whole batch")
	}
	s.raggedValues(2)
	return only(rowsFirst(s.segments(0, 1)))
}

// raggedBincount takes row splits, values, the number of bins and weights.
func (s *rowStep) raggedBincount() []*traced {
	rows := s.raggedIndex(0).raggedRows
	s.raggedValues(1)
	s.raggedValues(3)
	return only(rowsFirst(rows, s.newDim()))
}

// recordedRowShape returns the dimensions after the first that the exporter inferred for an output, and fails unless they are fixed.
func (s *rowStep) recordedRowShape(output int) []dim {
	t := s.ofShape(s.recordedShape(output))
	if len(t.dims) == 0 || t.dims[0].isFixed() || !allFixed(t.dims[1:]) {
		s.fail(padsToLongest)
		return nil
	}
	return t.dims[1:]
}

// densifying is for an op that puts ragged or sparse values into a dense tensor.
// The arguments are the places of its shape, its values and its first tensor of indices.
func densifying(shape, values, indices int) rowRule {
	return func(s *rowStep) []*traced {
		s.raggedValues(values)
		rows := s.raggedIndex(indices).raggedRows
		for i := max(shape, values, indices) + 1; i < len(s.in); i++ {
			s.raggedShape(i)
		}
		given := s.raggedShape(shape)
		switch {
		case s.failed():
			return nil
		case len(given.ints) > 0 && given.ints[0] != minusOneDim && given.ints[0] != rows:
			return s.fail(usesPosition)
		case !given.rowCount && !s.input(indices).rowCount:
			return s.fail("the number of its rows is not that of the batch, if the last row is empty")
		case len(given.ints) > 1 && !anyHasBatch(given.ints[1:]) && !slices.Contains(given.ints[1:], minusOneDim):
			return only(rowsFirst(slices.Concat([]dim{rows}, given.ints[1:])...))
		}
		return only(rowsFirst(slices.Concat([]dim{rows}, s.recordedRowShape(0))...))
	}
}

// scatterInto is for an op that writes values at indices into a tensor.
func (s *rowStep) scatterInto() []*traced {
	t := s.values(0)
	s.raggedIndex(1)
	s.raggedValues(2)
	if t.kind != byRow {
		return s.fail(usesPosition)
	}
	return only(t)
}

// sparseProduct is for the product of a sparse matrix, given as indices, values and shape, with weights.
func (s *rowStep) sparseProduct() []*traced {
	rows := s.raggedIndex(0).raggedRows
	s.raggedValues(1)
	if !s.raggedShape(2).rowCount || s.node.Attr("adjoint_a").GetB() {
		return s.fail("it sums over the batch axis")
	}
	return only(rowsFirst(rows, s.newDim()))
}
