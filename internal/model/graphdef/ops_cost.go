package graphdef

import (
	"slices"
	"strings"

	"github.com/tflow-go/tflow/third_party/tfpb"
)

// A costRule says when the shapes of an op's inputs fix its time, and the shapes of its outputs.
// A string counts as its length. An op with the zero rule is never of bounded cost.
type costRule struct {
	listed bool
	// fixed names the arguments whose values must not vary, and fixesAll stands for every argument.
	fixed    []string
	fixesAll bool
	// accepts, if set, must hold of the node's attributes too.
	accepts func(*Node) bool
}

func costColumn() []group {
	rule := func(r costRule, ops string) group {
		r.listed = true
		return group{ops, func(op *Op) { op.cost = r }}
	}
	always := func(ops string) group { return rule(costRule{}, ops) }
	ifFixed := func(args, ops string) group { return rule(costRule{fixed: strings.Fields(args)}, ops) }
	return []group{
		always(`Const HostConst Placeholder PlaceholderV2 PlaceholderWithDefault NoOp Identity IdentityN RefIdentity Snapshot
			StopGradient PreventGradient GuaranteeConst DeepCopy EnsureShape Merge RefMerge
			Assert CheckNumerics CheckNumericsV2 Timestamp
			Shape ShapeN Size Rank ZerosLike OnesLike BroadcastArgs`),

		// Element by element. The special functions iterate, but only up to a fixed count.
		always(`Abs Acos Acosh Angle Asin Asinh Atan Atanh Bitcast Bucketize Cast Ceil ComplexAbs Conj Cos Cosh Digamma
			Erf Erfc Erfinv Exp Expm1 Floor Imag Inv Invert IsFinite IsInf IsNan Lgamma Log Log1p LogicalNot Ndtri Neg
			PopulationCount Real Reciprocal Rint Round Rsqrt Sigmoid Sign Sin Sinh Sqrt Square Tan Tanh ToBool
			BesselI0 BesselI0e BesselI1 BesselI1e BesselJ0 BesselJ1 BesselK0 BesselK0e BesselK1 BesselK1e BesselY0 BesselY1
			Dawsn Expint FresnelCos FresnelSin Spence Betainc Igamma Igammac
			Elu LeakyRelu Relu Relu6 Selu Softplus Softsign
			EluGrad LeakyReluGrad ReluGrad Relu6Grad SeluGrad SoftplusGrad SoftsignGrad
			InvGrad ReciprocalGrad RsqrtGrad SigmoidGrad SqrtGrad TanhGrad
			AccumulateNV2 Add AddN AddV2 ApproximateEqual Atan2 BiasAdd BiasAddV1 BitwiseAnd BitwiseOr BitwiseXor ClipByValue
			Complex Div DivNoNan Equal FloorDiv FloorMod Greater GreaterEqual LeftShift Less LessEqual LogicalAnd LogicalOr
			Maximum Minimum Mod Mul MulNoNan NextAfter NotEqual Pow RealDiv RightShift Select SelectV2 SquaredDifference Sub
			TruncateDiv TruncateMod Xdivy Xlog1py Xlogy
			DataFormatDimMap DataFormatVecPermute
			Dequantize QuantizeV2 QuantizeAndDequantize QuantizeAndDequantizeV2 QuantizeAndDequantizeV3 QuantizeAndDequantizeV4
			FakeQuantWithMinMaxArgs FakeQuantWithMinMaxVars FakeQuantWithMinMaxVarsPerChannel`),

		// Layers, and linear algebra that does not iterate until it converges.
		always(`BatchMatMul BatchMatMulV2 BatchMatMulV3 Cross Einsum MatMul SparseMatMul XlaEinsum
			Conv Conv2D Conv3D DepthwiseConv2dNative Dilation2D Conv2DBackpropFilterV2 Conv2DBackpropInputV2 BiasAddGrad
			AvgPool AvgPool3D MaxPool MaxPool3D MaxPoolWithArgmax MaxPoolGrad MaxPool3DGrad
			FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3 FusedBatchNormGrad FusedBatchNormGradV2 FusedBatchNormGradV3
			BatchNormWithGlobalNormalization LRN L2Loss GRUBlockCell LSTMBlockCell
			LogSoftmax Softmax SoftmaxCrossEntropyWithLogits SparseSoftmaxCrossEntropyWithLogits
			Cholesky LogMatrixDeterminant Lu MatrixDeterminant MatrixInverse MatrixSolve MatrixTriangularSolve Qr
			FFT FFT2D FFT3D IFFT IFFT2D IFFT3D AudioSpectrogram
			AdjustContrastv2 AdjustHue AdjustSaturation HSVToRGB RGBToHSV
			ApproxTopK InTopK TopK LowerBound UpperBound XlaSort XlaOptimizationBarrier XlaSharding`),
		ifFixed("input_sizes", `Conv2DBackpropInput Conv3DBackpropInputV2 DepthwiseConv2dNativeBackpropInput`),
		ifFixed("filter_sizes", `Conv2DBackpropFilter Conv3DBackpropFilterV2 DepthwiseConv2dNativeBackpropFilter`),
		ifFixed("orig_input_shape", `AvgPoolGrad AvgPool3DGrad`),
		ifFixed("ksize strides", `MaxPoolV2`),
		ifFixed("seq_len_max", `BlockLSTM BlockLSTMV2`),
		ifFixed("fft_length", `IRFFT IRFFT2D IRFFT3D RFFT RFFT2D RFFT3D`),
		ifFixed("sample_rate", `Mfcc`),
		ifFixed("size", `ResizeArea ResizeBicubic ResizeBilinear ResizeNearestNeighbor`),
		ifFixed("size scale translation", `ScaleAndTranslate`),
		ifFixed("crop_size", `CropAndResize`),
		ifFixed("output_shape", `ImageProjectiveTransformV2 ImageProjectiveTransformV3 SparseToDense`),

		// Reductions.
		ifFixed("reduction_indices", `All Any EuclideanNorm Max Mean Min Prod Sum ReduceJoin`),
		ifFixed("dimension", `ArgMax ArgMin`),
		ifFixed("axis", `Cumprod Cumsum CumulativeLogsumexp ConcatV2 GatherV2 ReverseV2 Roll`),
		ifFixed("k", `InTopKV2 TopKV2 MatrixDiagPartV2 MatrixDiagPartV3 MatrixSetDiagV2 MatrixSetDiagV3`),
		ifFixed("n", `NthElement`),
		ifFixed("nbins", `HistogramFixedWidth`),
		ifFixed("segment_ids", `SegmentMax SegmentMean SegmentMin SegmentProd SegmentSum
			SparseSegmentMean SparseSegmentSqrtN SparseSegmentSum`),
		ifFixed("segment_ids num_segments", `UnsortedSegmentMax UnsortedSegmentMin UnsortedSegmentProd UnsortedSegmentSum`),

		// Ops that move elements.
		always(`Pack Unpack Squeeze DepthToSpace SpaceToDepth ExtractImagePatches ExtractVolumePatches ReverseSequence
			Diag DiagPart MatrixDiag MatrixDiagPart MatrixSetDiag InvertPermutation Gather GatherNd
			TensorScatterAdd TensorScatterMax TensorScatterMin TensorScatterSub TensorScatterUpdate XlaDynamicUpdateSlice`),
		ifFixed("shape", `BroadcastTo Reshape ScatterNd Empty`),
		ifFixed("dims", `Fill Reverse UnravelIndex`),
		ifFixed("dim", `ExpandDims`),
		ifFixed("perm", `ConjugateTranspose Transpose`),
		ifFixed("multiples", `Tile`),
		ifFixed("depth", `OneHot`),
		ifFixed("paddings", `MirrorPad Pad PadV2 SpaceToBatch`),
		ifFixed("crops", `BatchToSpace`),
		ifFixed("block_shape paddings", `SpaceToBatchND`),
		ifFixed("block_shape crops", `BatchToSpaceND`),
		ifFixed("concat_dim", `Concat`),
		ifFixed("split_dim", `Split`),
		ifFixed("size_splits split_dim", `SplitV`),
		ifFixed("begin size", `Slice`),
		ifFixed("begin end strides", `StridedSlice TensorStridedSliceUpdate`),
		ifFixed("shape begin end strides", `StridedSliceGrad`),
		ifFixed("num_lower num_upper", `MatrixBandPart`),
		ifFixed("k num_rows num_cols", `MatrixDiagV2 MatrixDiagV3`),
		ifFixed("partitions", `DynamicPartition`),
		ifFixed("indices", `DynamicStitch ParallelDynamicStitch`),
		ifFixed("num", `LinSpace`),
		ifFixed("pred", `Switch RefSwitch`),

		// Lists, whose elements may differ in shape.
		always(`TensorListConcat TensorListElementShape TensorListLength TensorListPushBack`),
		ifFixed("element_shape", `TensorListFromTensor TensorListPopBack TensorListStack`),
		ifFixed("element_shape leading_dims", `TensorListConcatV2`),
		ifFixed("element_shape lengths", `TensorListSplit`),
		ifFixed("element_shape indices", `TensorListGather TensorListScatter`),
		ifFixed("element_shape indices num_elements", `TensorListScatterV2`),
		ifFixed("element_shape index", `TensorListGetItem`),
		ifFixed("index", `TensorListSetItem`),
		ifFixed("indices", `TensorListScatterIntoExistingList`),
		ifFixed("size", `TensorListResize`),
		always(`OptionalFromValue OptionalGetValue OptionalHasValue OptionalNone`),

		// Strings.
		always(`AsString EncodeBase64 StaticRegexFullMatch StaticRegexReplace StringFormat StringJoin StringLength StringLower
			StringStrip StringToHashBucket StringToHashBucketFast StringToHashBucketStrong StringToNumber StringUpper Substr`),
		ifFixed("method", `Fingerprint`),
		ifFixed("pattern", `RegexFullMatch`),
		ifFixed("pattern rewrite", `RegexReplace`),
		rule(costRule{accepts: parsesFixedShapes}, `ParseExample ParseExampleV2 ParseSingleExample`),

		// Variables, tables and random numbers.
		rule(costRule{accepts: hasFixedShape}, `VarHandleOp Variable VariableV2`),
		always(`DisableCopyOnRead IsVariableInitialized ReadVariableOp ResourceGather ResourceGatherNd VarIsInitializedOp VariableShape
			Assign AssignAdd AssignSub AssignVariableOp AssignAddVariableOp AssignSubVariableOp CountUpTo
			ScatterAdd ScatterDiv ScatterMax ScatterMin ScatterMul ScatterSub ScatterUpdate
			ResourceScatterAdd ResourceScatterDiv ResourceScatterMax ResourceScatterMin ResourceScatterMul ResourceScatterSub
			ResourceScatterUpdate ResourceScatterNdAdd ResourceScatterNdMax ResourceScatterNdMin ResourceScatterNdSub
			ResourceScatterNdUpdate
			HashTable HashTableV2 MutableDenseHashTable MutableDenseHashTableV2 MutableHashTable MutableHashTableV2
			MutableHashTableOfTensors MutableHashTableOfTensorsV2
			LookupTableFind LookupTableFindV2 LookupTableInsert LookupTableInsertV2 LookupTableRemoveV2
			LookupTableSize LookupTableSizeV2 StatelessRandomGetKeyCounter StatelessRandomGetKeyCounterAlg`),
		ifFixed("shape", `RandomStandardNormal RandomUniform RandomUniformInt TruncatedNormal
			StatelessRandomNormal StatelessRandomNormalV2 StatelessRandomUniform StatelessRandomUniformV2
			StatelessRandomUniformInt StatelessRandomUniformIntV2 StatelessTruncatedNormal StatelessTruncatedNormalV2`),

		// Values decide what these cost, but graphs often apply them to constants and shapes.
		rule(costRule{fixesAll: true}, `Range Where Unique UniqueV2 UniqueWithCounts UniqueWithCountsV2 ListDiff
			BroadcastGradientArgs ConcatOffset Bincount DenseBincount RaggedRange EmptyTensorList TensorListReserve`),
	}
}

// parsesFixedShapes reports that a parser of tf.Example has only dense features, each of a fixed shape.
func parsesFixedShapes(n *Node) bool {
	return len(n.Attr("sparse_types").GetList().GetType()) == 0 && len(n.Attr("ragged_value_types").GetList().GetType()) == 0 &&
		!slices.ContainsFunc(n.Attr("dense_shapes").GetList().GetShape(), isPartialShape)
}

// hasFixedShape reports that no call can make a variable grow.
func hasFixedShape(n *Node) bool { return !isPartialShape(n.Attr("shape").GetShape()) }

func isPartialShape(shape *tfpb.TensorShapeProto) bool {
	return shape.GetUnknownRank() || slices.ContainsFunc(shape.GetDim(), func(dim *tfpb.TensorShapeProto_Dim) bool { return dim.GetSize() < 0 })
}

// shapeReaderColumn has the ops whose outputs do not depend on their inputs' values.
func shapeReaderColumn() []group {
	return []group{{`Shape ShapeN VariableShape Size Rank ZerosLike OnesLike`, func(op *Op) { op.readsOnlyShapes = true }}}
}
