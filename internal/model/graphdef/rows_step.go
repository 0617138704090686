package graphdef

import (
	"cmp"
	"slices"

	"github.com/tflow-go/tflow/third_party/tfpb"
)

// A rowRule follows the batch axis through one op, and returns what is known of its outputs.
//
// A rule claims the inputs that it can follow, with [rowStep.data] and its like. If any
// other input changes with the batch, or if the rule calls [rowStep.fail], the node mixes
// rows. So a rule is safe for the cases that it does not think of.
type rowRule func(*rowStep) []*traced

// A rowStep is one visit to a node that is not a call.
type rowStep struct {
	*rowAnalysis
	node    *Node
	in      []*traced
	claimed []bool
	// fault is the first reason for which the node mixes rows.
	fault string
	// unproved is the reason for which the outputs are only assumed to be as the rule says.
	unproved string
	// ownLineage is set by a rule that gives its outputs their lineage. Otherwise each has that of all inputs.
	ownLineage bool
}

// Reasons that several rules give.
const (
	usesBatchSize  = "it computes with the size of the batch"
	usesPosition   = "it uses a row's position in the batch"
	alongBatchAxis = "it works along the batch axis"
	reducesBatch   = "it reduces over the batch axis"
	pairsRows      = "it combines each row with other rows"
	rankUnknown    = "the graph does not give the rank of its input, so it may work along the batch axis"
	argumentVaries = "it takes a size, an axis or a weight from the rows"
)

func (s *rowStep) apply(op Op) []*traced {
	s.claimed = make([]bool, len(s.in))
	var from lineage
	varies := false
	for _, input := range s.in {
		from, varies = from.and(input.lineage), varies || input.kind != sameForAll
	}
	rule := op.rows
	s.checkEffect(op)
	switch {
	case op.Effect == DrawsRandom:
		from.data = true
		return slices.Repeat(only(s.mixed(&rowCause{s.node, "its random numbers depend on what else is in the batch"}, from)), s.node.NumOutputs())
	case rule == nil && op.BuiltIn:
		rule = func(s *rowStep) []*traced { return s.fail("it is not known to keep rows apart") }
	case rule == nil:
		rule = (*rowStep).opaque
	}
	results := rule(s)
	s.checkUnclaimed()
	outputs := make([]*traced, s.node.NumOutputs())
	for i := range outputs {
		switch {
		case s.fault == "" && i < len(results) && results[i] != nil && len(results[i].dims) <= mostRank:
			outputs[i] = s.finish(results[i], from)
		case varies:
			outputs[i] = s.mixed(s.firstCause(), from)
			outputs[i].data = from.data || s.movesIndicesAcrossRows()
		default:
			outputs[i] = s.ofShape(nil)
			outputs[i].madeAt, outputs[i].unprovedAt = s.node, from.unprovedAt
			if !op.BuiltIn {
				// It may count its runs, or draw random numbers.
				outputs[i].unprovedAt = cmp.Or(from.unprovedAt, &rowCause{s.node, cannotBeRead})
			}
		}
		outputs[i] = s.withRecordedShape(outputs[i], i)
	}
	return outputs
}

// checkEffect refuses the whole signature if the node acts on more than its outputs. The state of an opaque op is left to a trial.
func (s *rowStep) checkEffect(op Op) {
	switch effect := s.model.Effect(s.node); {
	case effect == ChangesModel:
		s.refuse(s.node, "it changes the model's state, which a batch would do once for all its calls")
	case effect == ActsOutside && op.BuiltIn && (op.rows == nil || len(s.model.Callees(s.node)) > 0):
		s.refuse(s.node, "it acts outside the model, which a batch would do once for all its calls")
	}
}

func (s *rowStep) checkUnclaimed() {
	for i, input := range s.in {
		switch {
		case s.claimed[i] || input.kind == sameForAll:
		case input.kind == holdsBatchSize:
			s.fail(usesBatchSize)
		default:
			s.fail(argumentVaries)
		}
	}
}

// firstCause blames an input that was mixed already before this node, and one that mixes data before a ragged index.
func (s *rowStep) firstCause() *rowCause {
	var index *rowCause
	for i, input := range s.in {
		if input.kind == acrossRows && !input.isRaggedIndex() {
			return input.mixedAt
		}
		if !s.claimed[i] {
			index = cmp.Or(index, input.mixedAt)
		}
	}
	if index != nil {
		return &rowCause{s.node, "it uses the positions or the number of the whole batch's ragged values"}
	}
	return &rowCause{s.node, cmp.Or(s.fault, "one of its outputs describes the whole batch")}
}

// finish gives a result its lineage, unless it is an input that the node passes on.
func (s *rowStep) finish(result *traced, from lineage) *traced {
	if s.ownLineage && slices.Contains(s.in, result) {
		return result
	}
	t := *result
	if !s.ownLineage {
		t.lineage = from
	}
	if s.unproved != "" {
		t.unprovedAt = cmp.Or(t.unprovedAt, from.unprovedAt, &rowCause{s.node, s.unproved})
	}
	switch t.kind {
	case sameForAll:
		// A size that was read from an unproved tensor is only assumed to be the same for all calls.
		t.lineage = lineage{unprovedAt: from.unprovedAt}
	case holdsBatchSize:
		t.lineage = lineage{rowCount: true, unprovedAt: from.unprovedAt}
		if slices.ContainsFunc(t.ints, func(d dim) bool { return d.batchPart() == flatDim }) {
			t.raggedRows = cmp.Or(from.raggedRows, flatDim)
		}
	default:
	}
	t.madeAt = s.node
	for _, input := range s.in {
		if t.kind == byRow && input.batchesOn(t.axis) && input.sharesRowsWith(&t) {
			t.madeAt = input.madeAt
		}
	}
	return &t
}

// recordedShape returns the shape that the exporter inferred for an output, or nil.
func (s *rowStep) recordedShape(output int) *tfpb.TensorShapeProto {
	shapes := s.node.Attrs["_output_shapes"].GetList().GetShape()
	if s.node.Is("XlaCallModule") {
		shapes = s.node.Attrs["Sout"].GetList().GetShape()
	}
	// That of a handle is not the shape of its variable or table, which is what the analysis keeps.
	if output >= len(shapes) || shapes[output].GetUnknownRank() || (Port{s.node, output}).DType() == tfpb.DataType_DT_RESOURCE {
		return nil
	}
	return shapes[output]
}

// withRecordedShape fills in the rank and the sizes that the rules could not infer.
func (s *rowStep) withRecordedShape(t *traced, output int) *traced {
	if t.kind == tensorList || t.hasRank() && allFixed(t.dims) {
		return t
	}
	shape := s.recordedShape(output)
	rank := len(shape.GetDim())
	if shape == nil || rank < len(t.dims) || t.hasRank() && rank > len(t.dims) || rank > mostRank {
		return t
	}
	known := *t
	known.openRank, known.dims = 0, slices.Concat(t.dims, s.newDims(rank-len(t.dims)))
	for i, d := range shape.GetDim() {
		if d.GetSize() >= 0 && !known.dims[i].isFixed() && !known.dims[i].hasBatch() {
			known.dims[i] = fixedDim(d.GetSize())
		}
	}
	return &known
}

// fail records that the node mixes rows, if any of its inputs changes with the batch.
func (s *rowStep) fail(reason string) []*traced {
	s.fault = cmp.Or(s.fault, reason)
	return nil
}

func (s *rowStep) failed() bool { return s.fault != "" }

// input returns an input without claiming it.
func (s *rowStep) input(i int) *traced {
	if i < 0 || i >= len(s.in) {
		s.fail("it lacks an input")
		return s.ofShape(nil)
	}
	return s.in[i]
}

// claim returns an input of any kind, which the rule must then handle.
func (s *rowStep) claim(i int) *traced {
	if i >= 0 && i < len(s.in) {
		s.claimed[i] = true
	}
	return s.input(i)
}

// data claims an input that the op computes with. The result is sameForAll or byRow.
func (s *rowStep) data(i int) *traced {
	if t := s.input(i); t.kind == sameForAll || t.kind == byRow {
		return s.claim(i)
	}
	s.fail(usesBatchSize)
	return s.ofShape(nil)
}

// ranked is [rowStep.data] for an op that needs to know the rank.
func (s *rowStep) ranked(i int) *traced {
	t := s.data(i)
	if !t.hasRank() {
		s.fail(rankUnknown)
	}
	return t
}

// ofRank is [rowStep.data] for an op that fails on any other rank.
func (s *rowStep) ofRank(i, rank int) *traced {
	t := s.data(i)
	if t.isRank(rank) {
		return t
	}
	if t.hasRank() || len(t.dims) > rank {
		s.fail("its input has the wrong rank")
		return &traced{dims: s.newDims(rank)}
	}
	known := *t
	known.openRank, known.dims = 0, slices.Concat(t.dims, s.newDims(rank-len(t.dims)))
	return &known
}

// elementsOf returns the elements of a small integer tensor, with new symbols if only their number is known.
func (s *rowStep) elementsOf(t *traced) ([]dim, bool) {
	if t.ints != nil {
		return t.ints, true
	}
	if count, ok := smallCount(t.dims); ok && t.kind == sameForAll && t.hasRank() {
		return s.newDims(count), true
	}
	return nil, false
}

// sizes claims an input that holds sizes or indices, which may be multiples of the batch's size.
func (s *rowStep) sizes(i int) []dim {
	t := s.input(i)
	ints, ok := s.elementsOf(t)
	switch {
	case ok:
		s.claim(i)
	case t.kind == sameForAll:
		s.fail("the graph does not give the length of one of its arguments")
	default:
		s.fail(argumentVaries)
	}
	return ints
}

// axes returns the axes of t that an input names, counted from the first.
// It also returns t, with more dimensions if its rank is open and they reach further.
func (s *rowStep) axes(t *traced, i int) (*traced, []int) {
	ints := s.input(i).ints
	if ints == nil || !allFixed(ints) {
		s.fail("its axis is not a constant, so it may be the batch axis")
		return t, nil
	}
	axes := make([]int, len(ints))
	for j, d := range ints {
		t, axes[j] = s.axisAt(t, d.factor, 0)
	}
	return t, axes
}

// axis is [rowStep.axes] for an input that names one.
func (s *rowStep) axis(t *traced, i int) (*traced, int) {
	t, axes := s.axes(t, i)
	if len(axes) != 1 {
		s.fail("it does not name one axis")
		return t, 0
	}
	return t, axes[0]
}

// axisAt counts an axis from the first. added is 1 for the axis of a result that has one more than t.
func (s *rowStep) axisAt(t *traced, axis int64, added int) (*traced, int) {
	if !t.hasRank() {
		if axis < 0 || axis > mostRank {
			s.fail(rankUnknown)
			return t, 0
		}
		longer := *t
		longer.dims = slices.Concat(t.dims, s.newDims(max(int(axis)+1-added-len(t.dims), 0)))
		return &longer, int(axis)
	}
	rank := int64(len(t.dims) + added)
	if axis < -rank || axis >= rank {
		s.fail("its axis is out of range")
		return t, 0
	}
	return t, int((axis + rank) % rank)
}

// splice returns t with its dimensions from first up to end replaced. The node fails if the batch axis is among them.
func (s *rowStep) splice(t *traced, first, end int, with ...dim) *traced {
	if s.failed() {
		return t
	}
	if first < 0 || first > end || end > len(t.dims) {
		s.fail("its input has too few dimensions")
		return t
	}
	out := &traced{kind: t.kind, dims: slices.Concat(t.dims[:first], with, t.dims[end:]), openRank: t.openRank, axis: t.axis, outer: t.outer}
	if !t.hasRank() && len(with) != end-first {
		out.openRank = s.newSymbol()
	}
	if anyHasBatch(with) && !slices.Equal(with, t.dims[first:end]) {
		s.fail(usesBatchSize)
	}
	if t.kind == byRow && t.axis >= end {
		out.axis += len(with) - (end - first)
	} else if t.kind == byRow && t.axis >= first {
		s.fail(alongBatchAxis)
	}
	return out
}

// withoutInts returns a tensor of t's shape whose elements are others.
func withoutInts(t *traced) *traced {
	out := *t
	out.ints = nil
	return &out
}

func only(t *traced) []*traced { return []*traced{t} }
