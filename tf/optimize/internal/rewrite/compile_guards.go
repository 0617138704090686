package rewrite

import (
	"math"

	"github.com/tflow-go/tflow/internal/model/graphdef"
	"github.com/tflow-go/tflow/third_party/tfpb"
)

// guardName is that of every node that computes a guard or a fence.
const guardName = "guard/step"

func (g *guarded) op(opType string, attrs attrs, inputs ...graphdef.Port) graphdef.Port {
	return g.add(guardName, opType, attrs, inputs...).Out()
}

// typed adds an op whose only attribute is the type T.
func (g *guarded) typed(opType string, dtype tfpb.DataType, inputs ...graphdef.Port) graphdef.Port {
	return g.op(opType, attrs{"T": typeAttr(dtype)}, inputs...)
}

func (g *guarded) cast(p graphdef.Port, from, to tfpb.DataType) graphdef.Port {
	return g.op("Cast", attrs{"SrcT": typeAttr(from), "DstT": typeAttr(to)}, p)
}

func (g *guarded) number(x float64, dtype tfpb.DataType) graphdef.Port {
	wide := g.constant(guardName, &tfpb.TensorProto{Dtype: tfpb.DataType_DT_DOUBLE, TensorShape: shapeOf(), DoubleVal: []float64{x}})
	return g.cast(wide, tfpb.DataType_DT_DOUBLE, dtype)
}

func (g *guarded) vector(x int32) graphdef.Port { return g.constant(guardName, int32s(shapeOf(1), x)) }

func (g *guarded) flatten(flags graphdef.Port) graphdef.Port {
	return g.typed("Reshape", tfpb.DataType_DT_BOOL, flags, g.vector(-1))
}

// require adds the condition that all the flags are true.
func (g *guarded) require(flags graphdef.Port) {
	g.conditions = append(g.conditions, g.op("All", nil, g.flatten(flags), g.vector(0)))
}

// allHold returns a scalar that says whether every condition does.
func (g *guarded) allHold() graphdef.Port {
	// A model may have dozens of gathers with an index or two each, so one reduction serves them all.
	if flags := g.indexConditions; len(flags) == 1 {
		g.require(flags[0])
	} else if len(flags) > 1 {
		axis := g.constant(guardName, int32s(shapeOf(), 0))
		g.require(g.op("ConcatV2", attrs{"T": typeAttr(tfpb.DataType_DT_BOOL), "N": intAttr(len(flags))}, append(flags, axis)...))
	}
	all := g.constant(guardName, trueTensor())
	for _, condition := range g.conditions {
		all = g.op("LogicalAnd", nil, all, condition)
	}
	return all
}

// guard adds the conditions under which XLA computes n as its kernel does.
func (g *guarded) guard(n *graphdef.Node) {
	guards := g.XLARule(n).Guards
	for i, input := range n.Inputs {
		if dtype := n.InputType(i); graphdef.IsFloat(dtype) {
			g.guardOperand(input, dtype, guards, n.Is("Maximum", "Minimum"))
		}
	}
	if guards&graphdef.NoZeroTie != 0 && n.Is("Maximum", "Minimum") {
		dtype := n.InputType(0)
		x, integer := g.bits(n.Inputs[0], dtype)
		y, _ := g.bits(n.Inputs[1], dtype)
		g.require(g.op("LogicalOr", nil, g.typed("NotEqual", dtype, n.Inputs...), g.typed("Equal", integer, x, y)))
	}
	if last := len(n.Inputs) - 1; guards&graphdef.NonZeroDivisor != 0 {
		g.require(g.typed("NotEqual", n.InputType(last), n.Inputs[last], g.number(0, n.InputType(last))))
	}
	if guards&graphdef.FiniteResult != 0 {
		g.require(g.typed("IsFinite", n.Out().DType(), n.Out()))
	}
	if guards&graphdef.FitsInteger != 0 {
		g.requireFit(n.Inputs[0], n.InputType(0), n.Out().DType())
	}
	if guards&graphdef.IndicesInRange != 0 {
		g.requireIndicesInRange(n)
	}
}

// bits returns floats as integers of the same width. A comparison of floats takes -0 and subnormal numbers for 0.
func (g *guarded) bits(p graphdef.Port, dtype tfpb.DataType) (graphdef.Port, tfpb.DataType) {
	integer := tfpb.DataType_DT_INT32
	if dtype == tfpb.DataType_DT_DOUBLE {
		integer = tfpb.DataType_DT_INT64
	}
	return g.op("Bitcast", attrs{"T": typeAttr(dtype), "type": typeAttr(integer)}, p), integer
}

// guardOperand checks all that the guards ask of one floating-point operand, in one pass over it.
// An op that compares two operands checks for a tie between zeros itself. Any other must meet no negative zero.
func (g *guarded) guardOperand(p graphdef.Port, dtype tfpb.DataType, guards graphdef.Guard, comparesTwo bool) {
	var flags []graphdef.Port
	if guards&graphdef.FiniteOperands != 0 {
		flags = append(flags, g.typed("IsFinite", dtype, p))
	} else if guards&graphdef.NoNaN != 0 {
		flags = append(flags, g.typed("Equal", dtype, p, p))
	}
	if guards&(graphdef.NoSubnormal|graphdef.NoZeroTie) != 0 {
		smallestNormal := float64(1 << 23)
		if dtype == tfpb.DataType_DT_DOUBLE {
			smallestNormal = 1 << 52
		}
		magnitude, integer := g.bits(g.typed("Abs", dtype, p), dtype)
		zeroIfAllowed := magnitude
		if guards&graphdef.NoZeroTie != 0 && !comparesTwo {
			zeroIfAllowed, _ = g.bits(p, dtype)
		}
		flags = append(flags, g.op("LogicalOr", nil,
			g.typed("Equal", integer, zeroIfAllowed, g.number(0, integer)), g.typed("GreaterEqual", integer, magnitude, g.number(smallestNormal, integer))))
	}
	if len(flags) == 2 {
		g.require(g.op("LogicalAnd", nil, flags...))
	} else if len(flags) == 1 {
		g.require(flags[0])
	}
}

// requireFit adds the condition that an integer type has room for each float. XLA saturates, and the kernel wraps around.
func (g *guarded) requireFit(p graphdef.Port, from, to tfpb.DataType) {
	limits := map[tfpb.DataType][2]float64{
		tfpb.DataType_DT_UINT8: {0, math.MaxUint8}, tfpb.DataType_DT_INT8: {math.MinInt8, math.MaxInt8},
		tfpb.DataType_DT_INT16: {math.MinInt16, math.MaxInt16}, tfpb.DataType_DT_INT32: {math.MinInt32, math.MaxInt32},
		tfpb.DataType_DT_INT64: {math.MinInt64, math.MaxInt64},
	}[to]
	g.require(g.op("LogicalAnd", nil,
		g.typed("Greater", from, p, g.number(limits[0]-1, from)), g.typed("Less", from, p, g.number(limits[1]+1, from))))
}

func (g *guarded) requireIndicesInRange(gather *graphdef.Node) {
	const wide, narrow = tfpb.DataType_DT_INT64, tfpb.DataType_DT_INT32
	params, indices := gather.Inputs[0], g.cast(gather.Inputs[1], gather.InputType(1), wide)
	var shape, limit graphdef.Port
	if gather.Is("ResourceGather") {
		shape = g.op("VariableShape", attrs{"out_type": typeAttr(wide)}, params)
	} else {
		shape = g.op("Shape", attrs{"T": gather.Attr("Tparams"), "out_type": typeAttr(wide)}, params)
	}
	element := func(vector, index graphdef.Port) graphdef.Port {
		return g.op("StridedSlice", attrs{"T": typeAttr(wide), "Index": typeAttr(narrow), "shrink_axis_mask": intAttr(1)}, vector, index, index, g.vector(1))
	}
	switch gather.Type() {
	case "GatherV2":
		limit = element(shape, g.typed("Reshape", narrow, g.cast(gather.Inputs[2], gather.InputType(2), narrow), g.vector(-1)))
	case "GatherNd":
		// The last dimension of the indices says how many of the first axes they cover.
		axes := element(g.op("Shape", attrs{"T": typeAttr(wide), "out_type": typeAttr(wide)}, indices), g.vector(-1))
		count := g.typed("Reshape", narrow, g.cast(axes, wide, narrow), g.vector(-1))
		limit = g.op("Slice", attrs{"T": typeAttr(wide), "Index": typeAttr(narrow)}, shape, g.vector(0), count)
	default:
		limit = element(shape, g.vector(int32(gather.Attr("batch_dims").GetI())))
	}
	fits := g.op("LogicalAnd", nil, g.typed("GreaterEqual", wide, indices, g.number(0, wide)), g.typed("Less", wide, indices, limit))
	g.indexConditions = append(g.indexConditions, g.flatten(fits))
}
