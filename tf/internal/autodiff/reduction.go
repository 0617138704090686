package autodiff

import "github.com/tflow-go/tflow/third_party/tfpb"

var reductionRules = map[string]rule{
	"Sum":    func(b *builder) *Tensor { return b.spread(b.g) },
	"Mean":   mean,
	"Max":    extremum,
	"Min":    extremum,
	"Prod":   product,
	"L2Loss": func(b *builder) *Tensor { return b.mul(b.g, b.x) },
	"Cumsum": func(b *builder) *Tensor { return b.scanBack(b.g, attr[bool](b, "exclusive")) },

	"Cumprod":       cumulativeProduct,
	"EuclideanNorm": norm,

	"SegmentSum":         func(b *builder) *Tensor { return b.bySegment(b.g) },
	"UnsortedSegmentSum": func(b *builder) *Tensor { return b.bySegment(b.g) },
	"SegmentMean": func(b *builder) *Tensor {
		return b.div(b.bySegment(b.g), b.bySegment(b.op("SegmentSum", b.op("OnesLike", b.x), b.in(1))))
	},
	"SegmentProd":         segmentProduct,
	"UnsortedSegmentProd": segmentProduct,
	"SegmentMax":          segmentExtremum,
	"SegmentMin":          segmentExtremum,
	"UnsortedSegmentMax":  segmentExtremum,
	"UnsortedSegmentMin":  segmentExtremum,
	"SparseSegmentSum":    sparseSegments("SparseSegmentSumGrad"),
	"SparseSegmentMean":   sparseSegments("SparseSegmentMeanGrad"),
	"SparseSegmentSqrtN":  sparseSegments("SparseSegmentSqrtNGrad"),
}

// keepDims gives t, shaped like a reduction's result, a size of one on each reduced axis.
func (b *builder) keepDims(t *Tensor) *Tensor {
	axes := b.op("ExpandDims", b.axis(b.flat(b.in(1)), b.x), 1)
	reduced := b.op("Any", b.op("Equal", axes, b.count(b.rank(b.x))), 0)
	return b.op("Reshape", t, b.where(reduced, 1, b.shape(b.x)))
}

func (b *builder) spread(t *Tensor) *Tensor { return b.op("BroadcastTo", b.keepDims(t), b.shape(b.x)) }

func (b *builder) reduce(opType string, t *Tensor) *Tensor {
	return b.op(opType, t, b.in(1), Attrs{"keep_dims": true})
}

func mean(b *builder) *Tensor {
	size := func(t *Tensor) *Tensor { return b.op("Prod", b.int64(b.shape(t)), 0) }
	group := b.op("FloorDiv", size(b.x), b.op("Maximum", size(b.y), b.int64(b.operand(1))))
	if b.x.DType == tfpb.DataType_DT_HALF { // which cannot count past 65504
		const wide = tfpb.DataType_DT_FLOAT
		return b.spread(b.like(b.div(b.cast(b.g, wide), b.cast(group, wide)), b.x))
	}
	return b.spread(b.div(b.g, b.like(group, b.x)))
}

func sparseSegments(kernel string) rule {
	return func(b *builder) *Tensor {
		return b.op(kernel, b.g, b.in(1), b.in(2), b.op("GatherV2", b.shape(b.x), 0, 0))
	}
}

// extremum shares the gradient among ties.
func extremum(b *builder) *Tensor {
	chosen := b.like(b.op("Equal", b.x, b.keepDims(b.y)), b.x)
	return b.mul(b.div(chosen, b.reduce("Sum", chosen)), b.keepDims(b.g))
}

// product multiplies the other elements of each group, without dividing by a zero.
func product(b *builder) *Tensor {
	axes := b.op("Unique", b.axis(b.flat(b.in(1)), b.x))
	kept := b.op("ListDiff", b.count(b.rank(b.x)), axes)
	order := b.join(axes, kept)
	size := func(axes *Tensor) *Tensor { return b.op("Prod", b.op("GatherV2", b.shape(b.x), axes, 0), 0) }
	moved := b.op("Transpose", b.x, order)
	groups := b.op("Reshape", moved, b.op("Pack", b.list(size(axes), size(kept))))
	others := b.mul(
		b.op("Cumprod", groups, 0, Attrs{"exclusive": true}),
		b.op("Cumprod", groups, 0, Attrs{"exclusive": true, "reverse": true}))
	others = b.op("Transpose", b.op("Reshape", others, b.shape(moved)), b.op("InvertPermutation", order))
	return b.reshaped(b.mul(b.keepDims(b.g), b.conj(others)))
}

// scanBack sums t cumulatively, against the direction of the node's scan.
func (b *builder) scanBack(t *Tensor, exclusive bool) *Tensor {
	return b.op("Cumsum", t, b.in(1), Attrs{"exclusive": exclusive, "reverse": !attr[bool](b, "reverse")})
}

// cumulativeProduct divides each product by the element. The first zero of a
// scan takes the products with a one in its place; later ones get nothing.
func cumulativeProduct(b *builder) *Tensor {
	exclusive := attr[bool](b, "exclusive")
	isZero := b.op("Equal", b.x, 0.0)
	zerosSoFar := b.op("Cumsum", b.int32(isZero), b.in(1), b.attrs("reverse"))
	isFirst := b.op("LogicalAnd", isZero, b.op("Equal", zerosSoFar, 1))
	without := b.op("Cumprod", b.where(isFirst, 1.0, b.x), b.in(1), b.attrs("exclusive", "reverse"))
	divided := b.div(b.scanBack(b.chain(b.y), exclusive), b.conj(b.where(isZero, 1.0, b.x)))
	return b.where(isFirst, b.scanBack(b.chain(without), exclusive), divided)
}

// bySegment gives each element of the data its segment's row of t, or zero if a negative id dropped it.
func (b *builder) bySegment(t *Tensor) *Tensor { return b.rowsOrZeros(t, b.in(1)) }

func segmentExtremum(b *builder) *Tensor {
	chosen := b.like(b.op("Equal", b.x, b.bySegment(b.y)), b.x)
	ties := b.op("UnsortedSegmentSum", chosen, b.in(1), b.op("GatherV2", b.shape(b.y), 0, 0))
	return b.mul(chosen, b.bySegment(b.div(b.g, b.op("Maximum", ties, 1.0))))
}

// segmentProduct multiplies the other elements of each segment, without dividing by a zero.
func segmentProduct(b *builder) *Tensor {
	if b.x.isComplex() {
		return b.refuse("complex numbers")
	}
	overSegment := func(opType string, t *Tensor) *Tensor {
		return b.bySegment(b.op(opType, t, b.in(1), b.op("GatherV2", b.shape(b.y), 0, 0)))
	}
	isZero := b.op("Equal", b.x, 0.0)
	factors, zeros := b.where(isZero, 1.0, b.x), b.like(isZero, b.x)
	others := b.div(overSegment("UnsortedSegmentProd", factors), factors)
	noOtherZero := b.op("Equal", overSegment("UnsortedSegmentSum", zeros), zeros)
	return b.mul(b.bySegment(b.g), b.where(noOtherZero, others, 0.0))
}

func norm(b *builder) *Tensor {
	if b.x.isComplex() {
		return b.refuse("complex numbers")
	}
	return b.mul(b.x, b.keepDims(b.div(b.g, b.y)))
}
