package rewrite

import (
	"math"
	"slices"

	"github.com/tflow-go/tflow/internal/model/graphdef"
)

// fence makes XLA round a sum, a product or a quotient as its kernel does. Left
// alone, XLA fuses a product with the sum that uses it, takes -0 + 0 for -0,
// and multiplies by the reciprocal of a constant divisor. It also applies
// identities that an overflow or a negative operand breaks, such as log(exp(x)) = x.
//
// A fence is a choice between a tensor and NaN, made where the tensor is NaN
// anyway. It changes no value, and the compiler does not look through it.
func (g *guarded) fence(original, clone *graphdef.Node) {
	dtype, class := clone.Attr("T").GetType(), g.XLARule(clone).Arithmetic
	if !graphdef.IsFloat(dtype) {
		g.fenceInteger(original, clone)
		return
	}
	isNaN := func(p graphdef.Port) graphdef.Port { return g.typed("IsNan", dtype, p) }
	unless := func(nan, p graphdef.Port) graphdef.Port {
		return g.typed("SelectV2", dtype, nan, g.number(math.NaN(), dtype), p)
	}
	// tie makes one operand depend on the other, so that it is no constant.
	tie := func(i int) {
		clone.Inputs[i] = unless(g.op("LogicalOr", nil, isNaN(clone.Inputs[0]), isNaN(clone.Inputs[1])), clone.Inputs[i])
	}
	constant := slices.IndexFunc(original.Inputs, func(p graphdef.Port) bool { return !g.rounding.Varies(p) })
	switch {
	case clone.Is("DivNoNan"), clone.Is("Div", "RealDiv") && !g.rounding.IsLiteral(original.Inputs[1]):
		tie(1) // In a plain division by a literal, Grappler too uses the reciprocal.
	case class != graphdef.Adds || constant < 0 || !g.rounding.Varies(original.Out()):
	case !clone.Is("BiasAdd"):
		tie(constant)
	case channelsLast(clone) && g.XLARule(original.Inputs[0].Node).Arithmetic != graphdef.Contracts:
		// The sum in a product is never -0. A tied operand has too many dimensions for a bias.
		sum := g.add(guardName, "AddV2", attrs{"T": typeAttr(dtype)})
		clone.Def, clone.Attrs = sum.Def, sum.Attrs
		tie(constant)
	}
	if class == graphdef.Multiplies || class == graphdef.Approximates && g.rounding.Varies(original.Out()) {
		g.fenced[original.Out()] = unless(isNaN(clone.Out()), clone.Out())
	}
}

// fenceInteger hides where an absolute value or a square came from. XLA takes
// them never to be negative, which they are when they wrap around.
func (g *guarded) fenceInteger(original, clone *graphdef.Node) {
	if !clone.Is("Abs", "Mul", "Square", "SquaredDifference") || !g.rounding.Varies(original.Out()) {
		return
	}
	dtype := clone.Attr("T").GetType()
	negative := g.number(-1, dtype)
	g.fenced[original.Out()] = g.typed("SelectV2", dtype, g.typed("Equal", dtype, clone.Out(), negative), negative, clone.Out())
}
