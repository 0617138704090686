package graphdef

import "strings"

// fixedIfCompiledColumn has the arguments that may vary at a bounded cost in TensorFlow, but not under XLA.
// XLA would compile anew for each of their values, or would skip a check that the kernel makes of them.
func fixedIfCompiledColumn() []group {
	fixes := func(args, ops string) group {
		names := strings.Fields(args)
		return group{ops, func(op *Op) { op.fixedIfCompiled = names }}
	}
	return []group{
		fixes("indices", `Gather GatherV2 GatherNd ResourceGather ResourceGatherNd ScatterNd UnravelIndex XlaDynamicUpdateSlice
			TensorScatterAdd TensorScatterMax TensorScatterMin TensorScatterSub TensorScatterUpdate
			SparseSegmentMean SparseSegmentSqrtN SparseSegmentSum`),
		fixes("sparse_indices", `SparseToDense`),
		fixes("labels", `SparseSoftmaxCrossEntropyWithLogits`),
		fixes("targets", `InTopK InTopKV2`),
		fixes("seq_lengths", `ReverseSequence`),
		fixes("shift", `Roll`),
		fixes("x", `InvertPermutation`),
		fixes("s0 s1", `BroadcastArgs`),
		fixes("start stop", `LinSpace`),
		fixes("sorted_inputs", `LowerBound UpperBound`),
		fixes("value_range", `HistogramFixedWidth`),

		// The kernels refuse a matrix that is singular, or not positive definite.
		fixes("input", `Cholesky Lu MatrixInverse`),
		fixes("matrix rhs", `MatrixSolve MatrixTriangularSolve`),

		fixes("min_range max_range", `Dequantize QuantizeV2`),
		fixes("input_min input_max", `QuantizeAndDequantizeV2 QuantizeAndDequantizeV4`),
		fixes("input_min input_max num_bits", `QuantizeAndDequantizeV3`),
		fixes("min max", `FakeQuantWithMinMaxVars FakeQuantWithMinMaxVarsPerChannel`),

		fixes("contrast_factor", `AdjustContrastv2`),
		fixes("delta", `AdjustHue`),
		fixes("boxes box_ind", `CropAndResize`),
		fixes("transforms", `ImageProjectiveTransformV2 ImageProjectiveTransformV3`),

		fixes("seed", `StatelessRandomGetKeyCounter StatelessRandomGetKeyCounterAlg
			StatelessRandomNormal StatelessRandomUniform StatelessTruncatedNormal`),
		fixes("seed minval maxval", `StatelessRandomUniformInt`),
		fixes("key counter alg", `StatelessRandomNormalV2 StatelessRandomUniformV2 StatelessTruncatedNormalV2`),
		fixes("key counter alg minval maxval", `StatelessRandomUniformIntV2`),
	}
}

// integerOperandColumn has the ops whose kernels refuse some integers, such as a zero divisor, in their second input.
func integerOperandColumn() []group {
	return []group{{`Div FloorDiv TruncateDiv Mod FloorMod TruncateMod Pow`, func(op *Op) { op.checksIntegerOperand = true }}}
}
