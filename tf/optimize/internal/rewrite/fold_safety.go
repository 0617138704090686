package rewrite

import (
	"math"
	"slices"

	"github.com/tflow-go/tflow/internal/model/graphdef"
	"github.com/tflow-go/tflow/third_party/tfpb"
)

// mayBeNonFinite marks the nodes whose results may have a NaN or an infinity, although the signature's inputs are ordinary.
func (g *Graph) mayBeNonFinite(nodes []*graphdef.Node, rounding *graphdef.Rounding) map[*graphdef.Node]bool {
	marked := map[*graphdef.Node]bool{}
	for _, n := range nodes {
		// What a model computes from its weights alone, such as a batch normalisation's scale, is taken to be finite.
		keepsFinite := g.XLARule(n).KeepsFinite || !rounding.Varies(n.Out()) || n.Is("RealDiv") && !rounding.Varies(n.Inputs[1])
		marked[n] = !keepsFinite || n.Is("Const") && !isFinite(n.Attr("value").GetTensor()) ||
			slices.ContainsFunc(nodesOf(n.Inputs), func(from *graphdef.Node) bool { return marked[from] })
		if n.NumOutputs() == 1 && !graphdef.IsFloat(n.Out().DType()) && n.Out().DType() != tfpb.DataType_DT_VARIANT {
			marked[n] = false
		}
	}
	return marked
}

func isFinite(tensor *tfpb.TensorProto) bool {
	if tensor.GetDtype() != tfpb.DataType_DT_FLOAT {
		return true
	}
	values := floatsOf(tensor)
	for _, x := range tensor.GetFloatVal() {
		values = append(values, float64(x))
	}
	return !slices.ContainsFunc(values, func(x float64) bool { return math.IsNaN(x) || math.IsInf(x, 0) })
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
