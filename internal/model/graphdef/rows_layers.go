package graphdef

import (
	"slices"
	"strings"
)

// This file has the rules of the ops that take a batch of images or of other features.

// images is for an op on each item along its input's first axis, such as a convolution, whose result has the same rank.
func images(rank int) rowRule {
	return func(s *rowStep) []*traced { return only(s.eachImage(s.ofRank(0, rank))) }
}

func (s *rowStep) eachImage(t *traced) *traced {
	if t.kind == byRow && t.axis != 0 {
		s.fail("it takes the batch axis as an axis of an image")
	}
	for _, window := range []string{"ksize", "ksizes", "strides", "dilations", "rates"} {
		if sizes := s.node.Attr(window).GetList().GetI(); len(sizes) > 0 && sizes[0] != 1 {
			s.fail(alongBatchAxis)
		}
	}
	if padding := s.node.Attr("explicit_paddings").GetList().GetI(); len(padding) > 1 && (padding[0] != 0 || padding[1] != 0) {
		s.fail(alongBatchAxis)
	}
	return s.splice(t, 1, len(t.dims), s.newDims(max(len(t.dims)-1, 0))...)
}

// maxPoolV2 has its window and its strides as inputs.
func (s *rowStep) maxPoolV2() []*traced {
	for _, window := range [][]dim{s.input(1).ints, s.input(2).ints} {
		if len(window) == 0 || window[0] != oneDim {
			return s.fail(alongBatchAxis)
		}
	}
	return only(s.eachImage(s.ofRank(0, 4)))
}

// convolution is for the op of any rank, whose first batch_dims axes count items.
func (s *rowStep) convolution() []*traced {
	t := s.ranked(0)
	items := int(min(s.node.Attr("batch_dims").GetI(), int64(len(t.dims))))
	return only(s.splice(t, items, len(t.dims), s.newDims(len(t.dims)-max(items, 0))...))
}

// transposedConvolution takes the result's shape, a filter and the images.
func (s *rowStep) transposedConvolution() []*traced {
	shape := s.sizes(0)
	t := s.eachImage(s.ofRank(2, len(shape)))
	if s.failed() || t.kind == byRow && shape[0] != t.dims[0] || t.kind != byRow && shape[0].hasBatch() {
		return s.fail(usesBatchSize)
	}
	return only(s.splice(t, 1, len(t.dims), shape[1:]...))
}

// channelAxis returns -1 if the graph does not give it.
func (s *rowStep) channelAxis(t *traced) int {
	switch {
	case strings.HasPrefix(string(s.node.Attr("data_format").GetS()), "NC"):
		return 1
	case t.hasRank():
		return len(t.dims) - 1
	}
	return -1
}

func (s *rowStep) biasAdd() []*traced {
	t := s.data(0)
	if s.channelAxis(t) < 0 {
		s.checkLast(t, 1)
	} else if t.batchesOn(s.channelAxis(t)) {
		return s.fail(usesPosition)
	}
	return only(withoutInts(t))
}

// batchNorm also knows the layer normalization of Keras 2, which makes each row a channel, and normalizes as in training.
func (s *rowStep) batchNorm() []*traced {
	t := s.ofRank(0, max(len(s.node.Attr("data_format").GetS()), len("NHWC")))
	training := s.node.Attr("is_training").GetB()
	if !t.batchesOn(s.channelAxis(t)) {
		if training && t.kind == byRow {
			return s.fail("it normalizes by the mean and variance of the batch, as in training")
		}
		return only(withoutInts(t))
	}
	vectors := []int{1, 2, 3, 4}
	if training {
		vectors = vectors[:2]
	}
	for _, i := range vectors {
		if vector := s.ofRank(i, 1); vector.kind != byRow || !vector.sharesRowsWith(t) {
			return s.fail(usesPosition)
		}
	}
	return only(t)
}

// spaceToBatch and batchToSpace surround a dilated convolution. Between them each row is at several places of the first axis.
func (s *rowStep) spaceToBatch() []*traced { return s.moveBlocks(dim.times) }

func (s *rowStep) batchToSpace() []*traced { return s.moveBlocks(dim.over) }

func (s *rowStep) moveBlocks(scale func(d, blocks dim) (dim, bool)) []*traced {
	t := s.eachImage(s.ranked(0))
	blocks, ok := productOfDims(s.input(1).ints)
	if s.failed() || t.kind != byRow || s.input(1).ints == nil || !ok {
		return s.fail(alongBatchAxis)
	}
	rows, rowsFit := scale(t.dims[0], blocks)
	outer, outerFits := scale(t.outer, blocks)
	if !rowsFit || !outerFits || !rows.isBatchAxis() {
		return s.fail(alongBatchAxis)
	}
	return only(&traced{kind: byRow, dims: slices.Concat([]dim{rows}, t.dims[1:]), outer: outer})
}

// quantizeInRange is for the ops that otherwise take the range from the whole tensor.
func (s *rowStep) quantizeInRange() []*traced {
	if axis := s.node.Attr("axis"); !s.node.Attr("range_given").GetB() || axis != nil && axis.GetI() != -1 {
		return s.fail("it may take its range from the whole batch, or from a row's position")
	}
	return s.eachElement()
}
