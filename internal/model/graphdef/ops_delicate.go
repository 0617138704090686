package graphdef

import "strings"

// delicateColumn has the arguments that may vary at a bounded cost, but that
// take only some values, such as indices and ranges. No made-up value is sent to them.
func delicateColumn() []group {
	takes := func(args, ops string) group {
		names := strings.Fields(args)
		return group{ops, func(op *Op) { op.delicate = names }}
	}
	return []group{
		takes("indices", `Gather GatherV2 GatherNd ResourceGather ResourceGatherNd ScatterNd UnravelIndex XlaDynamicUpdateSlice
			TensorScatterAdd TensorScatterMax TensorScatterMin TensorScatterSub TensorScatterUpdate
			SparseSegmentMean SparseSegmentSqrtN SparseSegmentSum`),
		takes("sparse_indices", `SparseToDense`),
		takes("labels", `SparseSoftmaxCrossEntropyWithLogits`),
		takes("targets", `InTopK InTopKV2`),
		takes("seq_lengths", `ReverseSequence`),
		takes("shift", `Roll`),
		takes("x", `InvertPermutation`),
		takes("s0 s1", `BroadcastArgs`),
		takes("start stop", `LinSpace`),
		takes("sorted_inputs", `LowerBound UpperBound`),
		takes("value_range", `HistogramFixedWidth`),

		// The kernels refuse a matrix that is singular, or not positive definite.
		takes("input", `Cholesky Lu MatrixInverse`),
		takes("matrix rhs", `MatrixSolve MatrixTriangularSolve`),

		takes("min_range max_range", `Dequantize QuantizeV2`),
		takes("input_min input_max", `QuantizeAndDequantizeV2 QuantizeAndDequantizeV4`),
		takes("input_min input_max num_bits", `QuantizeAndDequantizeV3`),
		takes("min max", `FakeQuantWithMinMaxVars FakeQuantWithMinMaxVarsPerChannel`),

		takes("contrast_factor", `AdjustContrastv2`),
		takes("delta", `AdjustHue`),
		takes("boxes box_ind", `CropAndResize`),
		takes("transforms", `ImageProjectiveTransformV2 ImageProjectiveTransformV3`),
	}
}
