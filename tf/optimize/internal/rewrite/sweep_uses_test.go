package rewrite

import (
	"slices"

	"github.com/tflow-go/tflow/internal/model/graphdef"
	"github.com/tflow-go/tflow/tf"
	"github.com/tflow-go/tflow/third_party/tfpb"
)

// row is long enough for a kernel to use vector instructions on some elements and not on others.
var row = data{19}

// usesOf returns the ways in which an op is swept. Most ops work element by element, and need no entry here.
func usesOf(def *tfpb.OpDef) []use {
	type with = map[string]any
	name := def.GetName()
	of := func(attrs with, operands ...any) use { return use{name, attrs, operands} }
	one := func(attrs with, operands ...any) []use { return []use{of(attrs, operands...)} }
	matrix, image, index := data{3, 19}, data{1, 4, 4, 4}, int32(1)
	anyShape, typed, strides := []int32{19}, with{"element_dtype": elementType{}}, []int64{1, 1, 1, 1}
	fromTensor := use{"TensorListFromTensor", nil, []any{matrix, anyShape}}
	// An op with no operand of its own is seen through a choice between it and data.
	chosen := func(u use) []use { return []use{{"ConcatV2", nil, []any{list{u, row}, int32(0)}}} }
	switch name {
	case "Const", "NoOp":
		return chosen(use{"Fill", nil, []any{[]int32{2}, literal(1)}})
	case "Fill":
		return one(nil, []int32{2, 3}, data{})
	case "Range":
		return chosen(of(nil, literal(7), literal(-4), literal(-3)))
	case "Shape", "Size", "Rank":
		return []use{{"AddV2", nil, []any{of(nil, matrix), indices{}}}}
	case "ShapeN":
		return []use{{"AddV2", nil, []any{of(nil, list{matrix, row}), indices{}}}}
	case "VariableShape":
		return []use{{"AddV2", nil, []any{of(nil, unfrozen{2, 3}), indices{}}}}
	case "ZerosLike", "OnesLike":
		return chosen(of(nil, row))
	case "ReadVariableOp":
		return one(with{"dtype": elementType{}}, unfrozen{2, 3})
	case "IdentityN", "Pack":
		return one(nil, list{row, row})
	case "AddN":
		return one(nil, list{row, row, row})
	case "PlaceholderWithDefault", "EnsureShape":
		return one(with{"shape": tf.MakeShape(19)}, row)
	case "Reshape", "BroadcastTo":
		return one(nil, matrix, []int32{1, 3, 19})
	case "ExpandDims":
		return one(nil, row, index)
	case "Transpose":
		return one(nil, matrix, []int32{1, 0})
	case "ConcatV2":
		return one(nil, list{matrix, matrix}, index)
	case "Unpack":
		return one(with{"num": 3}, matrix)
	case "Split":
		return one(with{"num_split": 3}, int32(0), matrix)
	case "SplitV":
		return one(with{"num_split": 2}, matrix, []int32{4, -1}, index)
	case "Slice":
		return one(nil, matrix, []int32{1, 2}, []int32{-1, 5})
	case "StridedSlice":
		return one(nil, matrix, []int32{-9, 99}, []int32{9, 2}, []int32{1, -3})
	case "Tile":
		return one(nil, matrix, []int32{2, 2})
	case "ReverseV2":
		return one(nil, matrix, []int32{-1})
	case "Pad":
		return one(nil, row, [][]int32{{1, 2}})
	case "PadV2":
		return one(nil, row, [][]int32{{1, 2}}, data{})
	case "MirrorPad":
		return []use{of(with{"mode": "REFLECT"}, row, [][]int32{{1, 2}}), of(with{"mode": "SYMMETRIC"}, row, [][]int32{{1, 2}})}
	case "Select", "SelectV2":
		return one(nil, flags{19}, row, row)
	case "OneHot":
		return one(nil, indices{3}, int32(4), data{}, data{})
	case "MatrixBandPart":
		return one(nil, matrix, index, int32(-1))
	case "DepthToSpace", "SpaceToDepth":
		return one(with{"block_size": 2}, image)
	case "SpaceToBatchND":
		return one(nil, image, []int32{2}, [][]int32{{1, 1}})
	case "BatchToSpaceND":
		return one(nil, data{2, 3, 2}, []int32{2}, [][]int32{{1, 0}})
	case "TensorListFromTensor", "TensorListStack":
		return []use{{"TensorListStack", typed, []any{fromTensor, anyShape}}}
	case "TensorListGetItem":
		return one(typed, fromTensor, index, anyShape)
	case "TensorListLength":
		return one(nil, fromTensor)
	case "TensorListReserve", "TensorListSetItem":
		reserved := use{"TensorListReserve", typed, []any{anyShape, int32(3)}}
		return []use{{"TensorListStack", typed, []any{use{"TensorListSetItem", nil, []any{reserved, index, row}}, anyShape}}}
	case "Gather":
		return one(nil, matrix, indices{2})
	case "GatherV2":
		return []use{of(nil, matrix, indices{2}, int32(0)), of(with{"batch_dims": 1}, matrix, indices{3, 1}, int32(-1))}
	case "GatherNd":
		return []use{of(nil, matrix, indices{2, 1}), of(nil, matrix, indices{2})}
	case "ResourceGather":
		return one(with{"dtype": elementType{}}, unfrozen{3, 19}, indices{2})
	case "All", "Any", "Max", "Min", "Mean", "Sum", "ArgMax", "ArgMin":
		return []use{of(nil, matrix, index), of(nil, matrix, int32(0))}
	case "Prod":
		return one(nil, data{19, 2}, index)
	case "Cumsum":
		return []use{of(nil, matrix, index), of(with{"exclusive": true, "reverse": true}, matrix, index)}
	case "Softmax", "LogSoftmax":
		return one(nil, matrix)
	case "MaxPool", "AvgPool":
		return one(with{"ksize": []int64{1, 3, 3, 1}, "strides": []int64{1, 2, 2, 1}, "padding": "SAME"}, image)
	case "BiasAdd":
		return one(nil, matrix, row)
	case "LeakyRelu":
		return []use{of(nil, row), of(with{"alpha": 2.0}, row), of(with{"alpha": 0.0}, row)}
	case "FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3":
		weights := []float32{0.5, 1, 2, 3}
		return one(with{"is_training": false}, image, []float32{0, 1, -2, 3}, weights, weights, weights)
	case "MatMul":
		return []use{of(nil, matrix, data{19, 2}), of(with{"transpose_b": true}, data{1, 19}, matrix)}
	case "BatchMatMul", "BatchMatMulV2":
		return one(nil, data{2, 2, 3}, data{2, 3, 2})
	case "Einsum":
		return one(with{"equation": "abc,cd->adb"}, list{data{2, 2, 3}, data{3, 2}})
	case "Conv2D", "DepthwiseConv2dNative":
		return one(with{"strides": strides, "padding": "SAME"}, image, data{3, 3, 4, 2})
	case "Conv3D":
		return one(with{"strides": append(strides, 1), "padding": "SAME"}, data{1, 2, 2, 2, 2}, data{2, 2, 2, 2, 1})
	case "Conv2DBackpropInput":
		return one(with{"strides": []int64{1, 2, 2, 1}, "padding": "SAME"}, []int32{1, 8, 8, 2}, data{3, 3, 2, 4}, image)
	case "Bucketize":
		return one(with{"boundaries": []float32{0, 1}}, row)
	case "Cast":
		return convert(graphdef.OpNamed(name).XLA.Types, func(to tfpb.DataType) use { return of(with{"DstT": tf.DataType(to)}, row) })
	default:
		return one(nil, slices.Repeat([]any{row}, len(def.GetInputArg()))...)
	}
}

// withConstants returns u with each constant for its first and for its second operand, if it works element by element on two.
func withConstants(u use, constants []float64) (uses []use) {
	isRow := func(operand any) bool { dims, ok := operand.(data); return ok && slices.Equal(dims, row) }
	if len(u.operands) != 2 || !isRow(u.operands[0]) || !isRow(u.operands[1]) {
		return nil
	}
	for _, c := range constants {
		for _, constant := range []any{frozen(c), literal(c)} {
			uses = append(uses, use{u.op, u.attrs, []any{row, constant}}, use{u.op, u.attrs, []any{constant, row}})
		}
	}
	return uses
}
