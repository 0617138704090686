package autodiff_test

import (
	"slices"
	"strings"

	"github.com/tflow-go/tflow/tf"
)

type (
	ints   = []int32
	matrix = [][]int32
)

var both = []bool{false, true}

func sweepCases() []sweepCase {
	return slices.Concat(elementwiseCases(), reductionCases(), matrixCases(), arrayCases(), indexCases(), networkCases(), imageCases())
}

// all makes a case for each of the op types in a list.
func all(opTypes string, args ...any) (cases []sweepCase) {
	for _, opType := range strings.Fields(opTypes) {
		cases = append(cases, on(opType, args...))
	}
	return cases
}

func alsoComplex(cases ...sweepCase) []sweepCase {
	for _, c := range cases {
		c.dtype = tf.Complex128
		cases = append(cases, c)
	}
	return cases
}

func elementwiseCases() []sweepCase {
	wide, toDouble := varying{dims: []int64{6}, low: -3, width: 12}, attrs{"Tout": tf.Double}
	return slices.Concat(
		alsoComplex(all("Neg Square Exp Expm1 Sin Cos Tan Sinh Cosh Tanh Sigmoid Asinh Reciprocal Inv", v(4))...),
		alsoComplex(all("Sqrt Rsqrt Log Log1p Atanh Asin Acos Atan", positive(3))...),
		alsoComplex(on("Acosh", varying{dims: []int64{3}, low: 1.2, width: 1})),
		all("Abs Sign Ceil Floor Rint Round Erf Erfc BesselI0e BesselI1e Relu Relu6 Elu Selu Softplus Softsign", wide),
		all("Erfinv Ndtri Lgamma Digamma", positive(3)),
		all("Real Imag ComplexAbs Angle", v(4), tf.Complex128, toDouble),
		alsoComplex(all("Add AddV2 Sub Mul Div RealDiv DivNoNan MulNoNan SquaredDifference Xdivy", v(2, 1, 2), v(3, 1))...),
		alsoComplex(all("Pow Xlogy Xlog1py", positive(2, 1), positive(3))...),
		all("Maximum Minimum Atan2 FloorDiv FloorMod", v(2, 3), v(3)),
		all("Igamma Igammac", positive(2, 1), positive(3)),
		all("ReluGrad Relu6Grad EluGrad SeluGrad", v(6), wide),
		alsoComplex(all("TanhGrad SigmoidGrad SqrtGrad RsqrtGrad ReciprocalGrad", positive(3), v(3))...),
		[]sweepCase{
			on("Polygamma", []float64{1, 2}, varying{dims: []int64{2}, low: 1, width: 1}), on("Zeta", []float64{2, 3}, varying{dims: []int64{2}, low: 1, width: 1}),
			on("Betainc", []float64{2, 0.5}, []float64{3, 1}, positive(2)), on("BesselI1e", varying{dims: []int64{1}, values: []float64{0}}),
			on("Cross", v(2, 3), v(2, 3)), on("NextAfter", v(2, 1), v(3)),
			on("Conj", v(3), tf.Complex128),
			on("Complex", v(2, 3), v(3), attrs{"Tout": tf.Complex128}),
			on("Cast", v(3), attrs{"DstT": tf.Float}), on("Cast", v(3), attrs{"DstT": tf.Complex128}),
			on("Cast", v(3), attrs{"DstT": tf.Double}, tf.Complex128),
			on("LeakyRelu", v(4), attrs{"alpha": 0.3}), on("LeakyRelu", v(4), attrs{"alpha": -0.5}),
			on("LeakyReluGrad", v(4), v(4), attrs{"alpha": 0.3}),
			on("Mul", v(), v(2)), on("Mul", v(0, 2), v(2)),
			on("Pow", varying{dims: []int64{3}, values: []float64{0, 0, -2}}, []float64{0, 2, 3}),
			on("AddN", []varying{v(2), v(2), v(2)}),
			on("ClipByValue", v(8), varying{low: -0.5, width: 0.1}, positive()),
			on("Select", []bool{true, false}, v(2, 3), v(2, 3)), on("SelectV2", []bool{true, false}, v(3, 1), v()),
		})
}

func reductionCases() []sweepCase {
	withZeros := varying{dims: []int64{2, 4}, values: []float64{2, 0, 3, 0, 0.5, 4, 0, 3}}
	cases := slices.Concat(
		alsoComplex(all("Sum Mean Prod", v(2, 3, 2), ints{-1, 0})...),
		all("Max Min EuclideanNorm", v(2, 3, 2), ints{-1, 0}),
		all("Sum Mean Prod Max Min", v(2, 3), int64(1), attrs{"keep_dims": true}),
		all("Sum Mean Prod Max Min", v(), ints{}),
		all("SegmentSum SegmentMean SegmentMax SegmentMin SegmentProd", v(4, 2), ints{0, 0, 2, 2}),
		all("UnsortedSegmentSum UnsortedSegmentMax UnsortedSegmentMin UnsortedSegmentProd", v(2, 2, 2), [][]int64{{1, -1}, {0, 1}}, 2),
		all("SparseSegmentSum SparseSegmentMean SparseSegmentSqrtN", v(4, 2), ints{3, 0, 3, 1}, ints{0, 0, 0, 2}),
		[]sweepCase{on("Prod", withZeros, 1), on("UnsortedSegmentProd", withZeros, matrix{{0, 0, 0, 0}, {1, 1, 1, 1}}, 2), on("L2Loss", v(2, 2))})
	for _, exclusive := range both {
		for _, reverse := range both {
			scan := attrs{"exclusive": exclusive, "reverse": reverse}
			cases = append(cases, on("Cumsum", v(3, 2), 0, scan), on("Cumprod", withZeros, -1, scan), on("Cumprod", v(3), 0, scan, tf.Complex128))
		}
	}
	return cases
}

func matrixCases() (cases []sweepCase) {
	for _, flipA := range both {
		for _, flipB := range both {
			adjoints := attrs{"adj_x": flipA, "adj_y": flipB}
			cases = append(cases, on("BatchMatMulV2", v(2, 1, 2, 2), v(3, 2, 2), adjoints, tf.Complex128))
			cases = append(cases, alsoComplex(on("MatMul", v(2, 2), v(2, 2), attrs{"transpose_a": flipA, "transpose_b": flipB}))...)
		}
		cases = append(cases, alsoComplex(on("MatrixInverse", v(2, 2, 2), attrs{"adjoint": flipA}))...)
	}
	einsum := func(equation string, inputs ...varying) sweepCase {
		return on("Einsum", inputs, attrs{"equation": equation})
	}
	return append(append(cases, alsoComplex(einsum("ij,jk->ik", v(2, 3), v(3, 2)))...),
		on("BatchMatMul", v(2, 2, 3), v(2, 3, 1)), on("BatchMatMulV2", v(2, 2, 3), v(3, 1)),
		on("BatchMatMulV3", v(2, 3), v(2, 3, 1), attrs{"Tout": tf.Double}),
		einsum("bqhd,bkhd->bhqk", v(2, 3, 2, 2), v(2, 1, 2, 2)),
		einsum("...ij,...jk->...ik", v(2, 1, 2, 3), v(3, 3, 2)),
		einsum("...i,ij->...j", v(2, 2, 3), v(3, 2)), einsum("ab...,bc->ac...", v(2, 3, 2), v(3, 2)),
		einsum("ab...cd->b...c", v(2, 3, 2, 1, 2)), einsum("ij,k->", v(2, 3), v(2)), einsum("ijk->ki", v(2, 3, 2)))
}

func arrayCases() []sweepCase {
	masks := attrs{"shrink_axis_mask": 1, "end_mask": 2}
	return slices.Concat(all("Identity Snapshot", v(2)), all("Transpose ConjugateTranspose", v(2, 3, 2), []int64{1, 2, 0}, tf.Complex128), []sweepCase{
		on("IdentityN", []varying{v(2), v(3)}), on("CheckNumerics", v(2), attrs{"message": "m"}),
		on("EnsureShape", v(2), attrs{"shape": tf.MakeShape(2)}), on("PlaceholderWithDefault", v(2), attrs{"shape": tf.Shape{}}),
		on("Reshape", v(2, 3), ints{3, -1}), on("ExpandDims", v(2), -1), on("Squeeze", v(2, 1)),
		on("BroadcastTo", v(2, 1), ints{2, 2, 3}), on("Fill", ints{2, 3}, v()), on("Tile", v(2, 3), []int64{3, 2}),
		on("ReverseV2", v(2, 3), ints{-1}), on("Roll", v(2, 3), ints{1}, ints{1}), on("MatrixBandPart", v(3, 3), int64(-1), int64(0)),
		on("SpaceToBatchND", v(1, 3, 2), ints{2}, matrix{{1, 0}}), on("BatchToSpaceND", v(2, 2, 2), ints{2}, matrix{{1, 0}}),
		on("SpaceToDepth", v(1, 2, 4, 1), attrs{"block_size": 2}), on("DepthToSpace", v(1, 1, 2, 4), attrs{"block_size": 2}),
		on("ConcatV2", []varying{v(2, 1), v(2, 3), v(2, 2)}, -1), on("ConcatV2", []varying{v(1, 2), v(2, 2)}, int64(0)),
		on("Split", -1, v(2, 4), attrs{"num_split": 2}), on("Split", 0, v(2), attrs{"num_split": 1}),
		on("SplitV", v(2, 4), ints{1, -1}, 1, attrs{"num_split": 2}),
		on("Pack", []varying{v(3), v(3)}, attrs{"axis": -1}), on("Unpack", v(3, 2), attrs{"num": 2, "axis": -1}),
		on("Pad", v(2, 2), matrix{{1, 0}, {2, 1}}), on("PadV2", v(2, 2), [][]int64{{1, 0}, {2, 1}}, v()),
		on("MirrorPad", v(3), matrix{{2, 1}}, attrs{"mode": "REFLECT"}), on("MirrorPad", v(3), matrix{{2, 1}}, attrs{"mode": "SYMMETRIC"}),
		on("MirrorPadGrad", v(6), matrix{{2, 1}}, attrs{"mode": "REFLECT"}),
		on("ReverseSequence", v(3, 2), []int64{3, 2}, attrs{"seq_dim": 0, "batch_dim": 1}),
		on("Diag", v(2, 2)), on("DiagPart", v(3, 3)), on("MatrixDiag", v(2, 2)),
		on("SpaceToBatch", v(1, 3, 2, 1), matrix{{1, 0}, {0, 0}}, attrs{"block_size": 2}),
		on("BatchToSpace", v(4, 2, 1, 1), matrix{{1, 0}, {0, 0}}, attrs{"block_size": 2}),
		on("Slice", v(3, 3), []int64{1, 0}, []int64{-1, 2}),
		on("StridedSlice", v(2, 5), []int64{1, 4}, []int64{2, 0}, []int64{1, -2}, masks),
		on("StridedSliceGrad", ints{2, 5}, ints{1, 4}, ints{2, 0}, ints{1, -2}, v(3), masks),
	})
}

func indexCases() []sweepCase {
	picks, double := matrix{{2, 0}, {2, 2}}, attrs{"dtype": tf.Double}
	return slices.Concat(all("TensorScatterAdd TensorScatterSub ScatterNdNonAliasingAdd", v(3, 3), picks, v(2)), []sweepCase{
		on("ReadVariableOp", variable(2, 2), double),
		on("ResourceGather", variable(3, 2), picks, double), on("ResourceGather", variable(3), int64(1), double),
		on("ResourceGather", variable(2, 3, 2), picks, attrs{"dtype": tf.Double, "batch_dims": 1}),
		on("ResourceGatherNd", variable(3, 3), picks, double),
		on("Gather", v(3, 2), picks), on("GatherV2", v(3, 2), picks, 0), on("GatherV2", v(2, 3, 2), int64(1), int64(-2)),
		on("GatherV2", v(2, 3), picks, 1, attrs{"batch_dims": 1}), on("GatherV2", v(2, 2, 3, 2), picks, 2, attrs{"batch_dims": -1}),
		on("GatherNd", v(3, 3, 2), picks), on("ScatterNd", picks, v(2), ints{3, 3}),
		on("GatherNd", v(2, 3), ints{1}),
		on("DynamicPartition", v(2, 2, 2), picks, attrs{"num_partitions": 3}),
		on("DynamicStitch", []any{picks, ints{1, 0}}, []varying{v(2, 2, 2), v(2, 2)}),
		on("ParallelDynamicStitch", []any{ints{2, 0}, int32(1)}, []varying{v(2, 2), v(2)}),
		on("OneHot", ints{2, -1, 0}, 3, v(), v(), attrs{"axis": 0}),
		on("TopKV2", v(2, 2, 4), 2), on("TopKV2", v(4), 3),
	})
}

func networkCases() []sweepCase {
	type list = []int64
	ones, image, volume := list{1, 1, 1, 1}, v(1, 4, 4, 2), v(1, 3, 3, 2, 2)
	plain, strided := attrs{"strides": ones, "padding": "SAME"}, attrs{"strides": list{1, 2, 2, 1}, "padding": "VALID"}
	dilated := attrs{"strides": ones, "padding": "SAME", "dilations": list{1, 2, 3, 1}}
	explicit := attrs{"strides": ones, "padding": "EXPLICIT", "explicit_paddings": list{0, 0, 1, 0, 0, 1, 0, 0}}
	cubic, cube := attrs{"strides": list{1, 1, 1, 1, 1}, "padding": "SAME"}, v(2, 2, 1, 2, 2)
	pool := func(padding string) attrs {
		return attrs{"ksize": list{1, 3, 2, 1}, "strides": list{1, 2, 1, 1}, "padding": padding}
	}
	fractional := func(overlapping bool) attrs {
		return attrs{"pooling_ratio": []float32{1, 1.5, 2, 1}, "overlapping": overlapping, "deterministic": true, "seed": 1, "seed2": 2}
	}
	filter, channels := v(2, 2, 2, 2), attrs{"data_format": "NCHW"}
	return slices.Concat(
		all("Conv2D DepthwiseConv2dNative", image, filter, plain),
		all("Conv2D DepthwiseConv2dNative", image, filter, strided),
		all("Conv2D DepthwiseConv2dNative", image, filter, explicit),
		all("AvgPool MaxPool", image, pool("SAME")), all("AvgPool MaxPool", image, pool("VALID"), tf.Float),
		all("AvgPool3D MaxPool3D", volume, attrs{"ksize": list{1, 2, 2, 2, 1}, "strides": list{1, 1, 2, 1, 1}, "padding": "SAME"}, tf.Float),
		all("FractionalAvgPool FractionalMaxPool", v(1, 5, 4, 1), fractional(false)),
		all("FractionalAvgPool FractionalMaxPool", v(1, 5, 4, 1), fractional(true)),
		all("Softmax LogSoftmax", v(3)), all("Softmax LogSoftmax", v(2, 3)), all("Softmax LogSoftmax", v(2, 2, 3)),
		[]sweepCase{
			on("Conv2D", image, filter, dilated), on("Conv2D", image, filter, dilated, tf.Float), on("Conv2D", image, filter, explicit, tf.Float),
			on("Conv2D", v(2, 7, 6, 1), v(3, 2, 1, 2), attrs{"strides": list{1, 2, 3, 1}, "padding": "SAME", "dilations": list{1, 2, 2, 1}}),
			on("Conv2D", v(1, 6, 5, 1), v(2, 2, 1, 2), attrs{"strides": list{1, 2, 1, 1}, "padding": "VALID", "dilations": list{1, 2, 3, 1}}),
			on("Conv2D", image, filter, attrs{"strides": ones, "padding": "EXPLICIT", "explicit_paddings": list{0, 0, 2, 1, 0, 1, 0, 0}, "dilations": list{1, 3, 2, 1}}),
			on("Conv2DBackpropInput", ints{1, 4, 4, 2}, filter, image, plain), on("Conv2DBackpropFilter", image, ints{2, 2, 2, 2}, image, plain),
			on("DepthwiseConv2dNativeBackpropInput", ints{1, 4, 4, 2}, v(2, 2, 2, 1), image, plain),
			on("DepthwiseConv2dNativeBackpropFilter", image, ints{2, 2, 2, 1}, image, plain),
			on("Conv3D", volume, cube, cubic), on("Conv3D", volume, cube, attrs{"strides": list{1, 2, 1, 1, 1}, "padding": "VALID"}),
			on("Conv3DBackpropInputV2", ints{1, 3, 3, 2, 2}, cube, volume, cubic), on("Conv3DBackpropFilterV2", volume, ints{2, 2, 1, 2, 2}, volume, cubic),
			on("MaxPoolV2", image, ints{1, 2, 2, 1}, ints{1, 2, 1, 1}, attrs{"padding": "SAME"}),
			on("LRN", v(1, 2, 1, 5), tf.Float), on("LRN", v(1, 2, 1, 5), attrs{"depth_radius": 1, "bias": 2.0, "alpha": 0.7, "beta": 0.75}, tf.Float),
			on("BiasAdd", v(2, 3), v(3)), on("BiasAdd", v(2, 3, 2, 1), v(3), channels),
			on("BiasAddGrad", v(2, 3)), on("BiasAddGrad", v(2, 3, 2, 1), channels),
			on("FusedBatchNormV3", v(2, 2, 1, 2), v(2), v(2), []float32{}, []float32{}, tf.Float),
			on("FusedBatchNormV3", v(2, 2, 1, 3), v(2), v(2), []float32{}, []float32{}, channels, tf.Float),
			on("FusedBatchNormV3", v(2, 2, 1, 2), v(2), v(2), v(2), positive(2), attrs{"is_training": false, "epsilon": 0.1}, tf.Float),
			on("FusedBatchNormV3", v(2, 2, 1, 3), v(2), v(2), v(2), positive(2), attrs{"is_training": false, "data_format": "NCHW"}, tf.Float),
			on("FusedBatchNormV3", v(1, 2, 2, 1, 3), v(2), v(2), v(2), positive(2), attrs{"is_training": false, "data_format": "NCDHW"}, tf.Float),
			on("SoftmaxCrossEntropyWithLogits", v(2, 3), positive(2, 3)), on("SoftmaxCrossEntropyWithLogits", v(2, 3), positive(1, 3)),
			on("SparseSoftmaxCrossEntropyWithLogits", v(2, 3), ints{2, 0}),
		})
}

func imageCases() []sweepCase {
	const resizes = "ResizeBilinear ResizeBicubic ResizeNearestNeighbor"
	boxes := varying{dims: []int64{2, 4}, values: []float64{0.1, 0.2, 0.8, 0.9, 0.65, 0.1, 0.2, 1.3}}
	return slices.Concat(
		all(resizes, v(1, 2, 3, 1), ints{3, 5}, attrs{"half_pixel_centers": true}),
		all(resizes, v(1, 2, 3, 1), ints{3, 2}, attrs{"align_corners": true}),
		[]sweepCase{
			on("CropAndResize", v(2, 3, 3, 1), boxes, ints{1, 0}, ints{2, 2}, tf.Float),
			on("CropAndResize", v(2, 3, 3, 1), boxes, ints{1, 0}, ints{2, 2}, attrs{"method": "nearest"}, tf.Float),
			on("ScaleAndTranslate", v(1, 3, 4, 1), ints{4, 2}, []float32{1.5, 0.5}, []float32{0.3, -0.2},
				attrs{"kernel_type": "triangle", "antialias": false}, tf.Float),
		})
}
