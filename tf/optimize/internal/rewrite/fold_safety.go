package rewrite

import (
	"math"
	"slices"

	"github.com/tflow-go/tflow/internal/model/graphdef"
	"github.com/tflow-go/tflow/third_party/tfpb"
)

// mayBeNonFinite marks the nodes whose results may have a NaN or an infinity, although the signature's inputs are ordinary.
// It leaves overflows and infinite constants to [Graph.degrees].
func (g *Graph) mayBeNonFinite(nodes []*graphdef.Node, rounding *graphdef.Rounding) map[*graphdef.Node]bool {
	marked := map[*graphdef.Node]bool{}
	for _, n := range nodes {
		// What a model computes from its weights alone, such as a batch normalisation's scale, is taken to be finite.
		// A logarithm is not, since that of a mask or a prior often has a zero.
		keepsFinite := g.XLARule(n).KeepsFinite || !hasVaryingResult(n, rounding) && !n.Is("Log", "Log1p") ||
			n.Is("RealDiv") && !rounding.Varies(n.Inputs[1])
		marked[n] = !keepsFinite || slices.ContainsFunc(nodesOf(n.Inputs), func(from *graphdef.Node) bool { return marked[from] })
		if n.NumOutputs() == 1 && !graphdef.IsFloat(n.Out().DType()) && n.Out().DType() != tfpb.DataType_DT_VARIANT {
			marked[n] = false
		}
	}
	return marked
}

// hasVaryingResult looks at every output, since the first of a loop is only its counter.
func hasVaryingResult(n *graphdef.Node, rounding *graphdef.Rounding) bool {
	for i := range n.NumOutputs() {
		if rounding.Varies(n.Output(i)) {
			return true
		}
	}
	return false
}

// magnitudes returns the range of a float32 constant's magnitudes, or NaN if it has one. For any other node both are 1.
func magnitudes(n *graphdef.Node) (smallest, largest float64) {
	if n.Is("PlaceholderWithDefault") {
		n = n.Inputs[0].Node
	}
	tensor := n.Attr("value").GetTensor()
	if !n.Is("Const") || tensor.GetDtype() != tfpb.DataType_DT_FLOAT {
		return 1, 1
	}
	values := floatsOf(tensor)
	for _, x := range tensor.GetFloatVal() {
		values = append(values, float64(x))
	}
	if len(values) == 0 {
		return 0, 0
	}
	smallest = math.Inf(1)
	for _, x := range values {
		smallest, largest = min(smallest, math.Abs(x)), max(largest, math.Abs(x))
	}
	return smallest, largest
}

// A degree is the power of an input's magnitude that a tensor can reach. An ordinary
// float32 input is below 2^50, so its square is in range with room to spare, and its cube is not.
type degree int

const overflows degree = 3

// degreeOf returns that of a constant factor.
func degreeOf(magnitude float64) degree {
	switch {
	case magnitude <= 0x1p20:
		return 0
	case magnitude <= 0x1p50:
		return 1
	case magnitude <= 0x1p100:
		return 2
	}
	return overflows
}

// degrees gives the degree of each node's results, up to overflows. Weights of a usual size count for nothing.
func (g *Graph) degrees(nodes []*graphdef.Node, rounding *graphdef.Rounding) map[*graphdef.Node]degree {
	degrees := map[*graphdef.Node]degree{}
	for _, n := range nodes {
		var highest, sum degree
		for i, input := range n.Inputs {
			of, isComputed := degrees[input.Node]
			if !isComputed {
				of = 1
			}
			if dtype := n.InputType(i); graphdef.IsFloat(dtype) || dtype == tfpb.DataType_DT_VARIANT {
				highest, sum = max(highest, of), sum+of
			}
		}
		result := highest
		switch class := g.XLARule(n).Arithmetic; {
		case n.Is("Const"):
			_, largest := magnitudes(n)
			result = degreeOf(largest)
		case n.Is("Div", "RealDiv"):
			smallest, _ := magnitudes(n.Inputs[1].Node)
			result += degreeOf(1 / smallest)
		case !hasVaryingResult(n, rounding), highest == overflows: // An overflow may have become a NaN, which nothing bounds.
		case n.Is("Atan", "Cos", "Erf", "Erfc", "Log", "Log1p", "Relu6", "Rsqrt", "Sigmoid", "Sign", "Sin", "Softmax", "Softsign", "Tanh"):
			result = 0
		case n.Is("Cosh", "Cumprod", "Exp", "Expm1", "Pow", "Prod", "Sinh"), len(g.Callees(n)) > 0,
			n.Is("Cast") && (n.InputType(0) == tfpb.DataType_DT_DOUBLE || n.InputType(0) == tfpb.DataType_DT_HALF):
			result = overflows
		case n.Is("Cast") && n.InputType(0) != tfpb.DataType_DT_BOOL:
			result = max(highest, 1)
		case n.Is("Square", "SquaredDifference"):
			result = 2 * highest
		case n.Is("Mul", "MulNoNan"), class == graphdef.Contracts:
			result = sum
		}
		degrees[n] = min(result, overflows)
	}
	return degrees
}

// losesNegativeZero reports that a channel has no shift, and a scale that makes -0 of some products. A folded layer would yield 0.
func losesNegativeZero(scale, shift []float64) bool {
	for c := range scale {
		if scale[c] <= 0 && shift[c] == 0 {
			return true
		}
	}
	return false
}

// fusesWithRectifier reports that a Relu may be fused with n once n is folded, perhaps with a sum between them.
// A fused Relu turns NaN into 0, and one by itself does not.
func fusesWithRectifier(n *graphdef.Node, users map[graphdef.Port][]graphdef.User) bool {
	isRectifier := func(u graphdef.User) bool { return u.Node.Is("Relu", "Relu6", "Maximum") }
	return slices.ContainsFunc(users[n.Out()], func(u graphdef.User) bool {
		return isRectifier(u) || u.Node.Is("Add", "AddV2", "AddN") && slices.ContainsFunc(users[u.Node.Out()], isRectifier)
	})
}

// isModerate reports that a step, from shift to x*times + plus, changes only the last bits when it is folded.
// A huge or tiny factor may overflow in one order and not in another, and a large shift that cancels has rounded x away.
func isModerate(shift, times, plus float64) bool {
	const widestScale, largeShift = 1 << 30, 1 << 10
	cancels := math.Abs(plus) > largeShift*max(1, math.Abs(shift*times+plus))
	return !cancels && math.Abs(times) <= widestScale && (times == 0 || math.Abs(times) >= 1.0/widestScale)
}
