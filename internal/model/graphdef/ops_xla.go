package graphdef

import (
	"slices"

	"github.com/tflow-go/tflow/third_party/tfpb"
)

// An XLARule says when XLA computes an op as TensorFlow's kernel does, and how
// the op treats rounding errors. An op with the zero rule is never compiled.
//
// A test of package rewrite runs each rule both ways, on the values at which implementations tend to differ.
type XLARule struct {
	// Types are the element types on which XLA agrees with the kernel, if the Guards hold.
	Types []tfpb.DataType
	// Guards are what compiled code must check as it runs.
	Guards Guard
	// Arithmetic says what the op does to floating-point operands.
	Arithmetic Arithmetic
	// KeepsFinite says that finite operands give a finite result, unless it overflows.
	KeepsFinite bool
	// accepts, if set, must hold of the node's attributes too.
	accepts func(*Node) bool
}

// A Guard is a set of conditions on an op's values, outside which XLA differs from the kernel.
type Guard uint

const (
	// NoNaN holds if no operand has a NaN.
	NoNaN Guard = 1 << iota
	// FiniteOperands holds if no operand has a NaN or an infinity.
	FiniteOperands
	// NoSubnormal holds if no operand has a subnormal number, which some kernels tell from zero and XLA does not.
	NoSubnormal
	// NoZeroTie holds if the op need not choose between zeros of different signs.
	NoZeroTie
	// FiniteResult holds if the result has no NaN or infinity.
	FiniteResult
	// NonZeroDivisor holds if the last operand has no zero. A kernel refuses an
	// integer zero, and the sign of a floating-point zero decides that of an infinity.
	NonZeroDivisor
	// IndicesInRange holds if each index of a gather names an element. XLA would clamp the others.
	IndicesInRange
	// FitsInteger holds if each float that is cast to an integer type is in its range.
	FitsInteger
)

// Arithmetic is a class of ops that treat rounding errors alike.
type Arithmetic int

const (
	// Jumps is the class of an op whose result may change altogether when an operand's last bit does, such as Floor.
	Jumps Arithmetic = iota
	// Copies is that of an op whose result consists of its operands' elements, apart from signs and constants.
	Copies
	// Adds is that of a sum or a difference, which IEEE 754 defines to the last bit. Grappler reorders two in a row.
	Adds
	// Multiplies is the same for a product or a quotient. XLA would also fuse one with the sum that uses it.
	Multiplies
	// Approximates is that of an op whose last bits depend on its implementation, such as Exp or Sum.
	Approximates
	// Contracts is that of a matrix product or a convolution, whose last bits depend even on the number of threads.
	Contracts
)

const (
	dtFloat  = tfpb.DataType_DT_FLOAT
	dtDouble = tfpb.DataType_DT_DOUBLE
	dtBool   = tfpb.DataType_DT_BOOL
)

// XLA keeps extra precision between ops on float16, so it may only move those. It flushes a subnormal bfloat16 even then.
var (
	floats   = []tfpb.DataType{dtFloat, dtDouble}
	integers = []tfpb.DataType{tfpb.DataType_DT_INT32, tfpb.DataType_DT_INT64}
	numbers  = slices.Concat(floats, integers)
	booleans = []tfpb.DataType{dtBool}
	castable = slices.Concat(numbers, booleans, []tfpb.DataType{tfpb.DataType_DT_UINT8, tfpb.DataType_DT_INT8, tfpb.DataType_DT_INT16})
	movable  = slices.Concat(castable, []tfpb.DataType{tfpb.DataType_DT_HALF})
)

func xlaColumn() []group {
	rule := func(r XLARule, ops string) group { return group{ops, func(op *Op) { op.XLA = r }} }
	// finite is for ops that keep finite values finite, and partial for those that have poles or a limited domain.
	finite := func(types []tfpb.DataType, a Arithmetic, guards Guard, ops string) group {
		return rule(XLARule{Types: types, Arithmetic: a, Guards: guards, KeepsFinite: true}, ops)
	}
	partial := func(types []tfpb.DataType, a Arithmetic, guards Guard, ops string) group {
		return rule(XLARule{Types: types, Arithmetic: a, Guards: guards}, ops)
	}
	single := []tfpb.DataType{dtFloat}
	return []group{
		finite(movable, Copies, 0, `Const Identity IdentityN NoOp PlaceholderWithDefault PreventGradient Snapshot StopGradient EnsureShape
			ReadVariableOp VariableShape Shape ShapeN Size Rank ZerosLike Fill
			Reshape ExpandDims Squeeze Transpose ConcatV2 Pack Unpack Split SplitV Slice StridedSlice`),
		finite(slices.Concat(numbers, booleans), Copies, 0, `OnesLike BroadcastTo Tile ReverseV2 Pad PadV2 Select SelectV2 OneHot MatrixBandPart
			TensorListFromTensor TensorListGetItem TensorListLength TensorListReserve TensorListSetItem TensorListStack`),
		finite(numbers, Copies, 0, `Abs Neg MirrorPad DepthToSpace SpaceToDepth BatchToSpaceND SpaceToBatchND`),
		finite(movable, Copies, IndicesInRange, `Gather GatherV2 GatherNd ResourceGather`),

		// XLA's maximum drops a NaN, and oneDNN's does so only where it is fused with a product.
		finite(numbers, Copies, NoNaN|NoSubnormal|NoZeroTie, `Max Min Maximum Minimum Relu Relu6`),
		finite(single, Copies, FiniteOperands|NoSubnormal|NoZeroTie, `MaxPool`),
		finite(numbers, Jumps, NoNaN, `Equal NotEqual Greater GreaterEqual Less LessEqual`),
		finite(numbers, Jumps, NoNaN|NoSubnormal|NoZeroTie, `Sign`),
		finite(numbers, Jumps, FiniteOperands, `ArgMax ArgMin`),
		finite(floats, Jumps, NoNaN, `IsFinite IsInf IsNan`),
		finite(floats, Jumps, 0, `Ceil Floor Rint Round`),
		rule(XLARule{Types: castable, Guards: NoNaN | FitsInteger, KeepsFinite: true, accepts: isUnset("Truncate")}, `Cast`),

		finite(booleans, Copies, 0, `All Any LogicalAnd LogicalNot LogicalOr`),
		finite(integers, Copies, 0, `BitwiseAnd BitwiseOr BitwiseXor Invert Range`),
		partial(integers, Jumps, NonZeroDivisor, `FloorDiv FloorMod TruncateDiv TruncateMod Mod`),

		finite(numbers, Adds, 0, `Add AddV2 BiasAdd Sub`),
		finite(numbers, Multiplies, 0, `Mul Square SquaredDifference`),
		partial(floats, Multiplies, NonZeroDivisor, `Div RealDiv`),
		partial(floats, Multiplies, FiniteOperands, `DivNoNan MulNoNan`),

		finite(numbers, Approximates, 0, `AddN Cumsum Prod Sum`),
		finite(floats, Approximates, 0, `Atan Cos Erfc Mean Sigmoid Sin Softmax Softsign Tanh`),
		finite(floats, Approximates, NoNaN, `Elu LeakyRelu Selu Softplus`),
		finite(floats, Approximates, FiniteOperands, `LogSoftmax`),
		finite(single, Approximates, 0, `AvgPool Erf`),
		partial(floats, Approximates, 0, `Exp Expm1 Log1p Sqrt`),
		// A zero may be a subnormal number in the original, since oneDNN's Softmax yields those.
		partial(floats, Approximates, NoSubnormal|FiniteResult, `Log`),
		partial(floats, Approximates, FiniteResult, `Reciprocal Rsqrt`),
		partial(floats, Approximates, FiniteOperands|NoSubnormal|FiniteResult, `Pow`),
		rule(XLARule{Types: single, Arithmetic: Approximates, KeepsFinite: true, accepts: isUnset("is_training")},
			`FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3`),

		finite(floats, Contracts, 0, `BatchMatMul BatchMatMulV2 Einsum MatMul`),
		finite(single, Contracts, 0, `Conv2D Conv3D DepthwiseConv2dNative Conv2DBackpropInput`),
	}
}

func isUnset(attr string) func(*Node) bool {
	return func(n *Node) bool { return !n.Attr(attr).GetB() }
}
