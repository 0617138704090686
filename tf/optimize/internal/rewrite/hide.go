package rewrite

import (
	"slices"

	"github.com/tflow-go/tflow/internal/model/graphdef"
	"github.com/tflow-go/tflow/third_party/tfpb"
)

// HideValues keeps the frozen variables' values from Grappler, so that it rewrites the
// copy as it does the original. It would turn x / 41 into x * (1/41), and x * 0 into 0.
//
// Each value becomes the default of a placeholder that is never fed. That costs nothing as the
// model runs, since TensorFlow folds constants once more after Grappler, and then by running their kernels.
//
// The weights of products stay in sight, because oneDNN caches only those that it knows to be constant.
func HideValues(g *Graph) error {
	users := graphdef.UsersOf(g.needed(nodesOf(g.results)))
	var hidden []*graphdef.Node
	for _, n := range g.variables {
		if g.verbatim || isAllZeros(n.Attr("value").GetTensor()) || !g.isOnlyWeights(n.Out(), users) {
			hidden = append(hidden, n)
		}
	}
	for _, n := range hidden {
		tensor := n.Attr("value").GetTensor()
		constant := g.add(n.Name+"/value", "Const", n.Attrs)
		constant.Controls, constant.Device = n.Controls, n.Device
		placeholder, err := g.OpDef("PlaceholderWithDefault")
		g.fail(err)
		n.Def, n.Inputs, n.Controls = placeholder, []graphdef.Port{constant.Out()}, nil
		n.Attrs = attrs{"dtype": typeAttr(tensor.GetDtype()), "shape": shapeAttr(tensor.GetTensorShape())}
	}
	return nil
}

// isAllZeros counts a negative zero too. Grappler drops a product with such weights, and with it any NaN.
func isAllZeros(tensor *tfpb.TensorProto) bool {
	return !slices.ContainsFunc(tensor.GetTensorContent(), func(b byte) bool { return b&0x7f != 0 })
}

// isOnlyWeights reports that the tensor goes only into products, where Grappler makes no use of its value.
func (g *Graph) isOnlyWeights(p graphdef.Port, users map[graphdef.Port][]graphdef.User) bool {
	return !slices.ContainsFunc(users[p], func(u graphdef.User) bool {
		if u.Input == 0 && u.Node.Is("Reshape", "Transpose", "ExpandDims", "Squeeze") {
			return !g.isOnlyWeights(u.Node.Out(), users)
		}
		return u.Input != 1 || g.XLARule(u.Node).Arithmetic != graphdef.Contracts || g.isScaledConvolution(u.Node, users)
	})
}

// isScaledConvolution reports that a literal scales n's input or result. Grappler would move it into the weights.
func (g *Graph) isScaledConvolution(n *graphdef.Node, users map[graphdef.Port][]graphdef.User) bool {
	isScale := func(step *graphdef.Node) bool {
		return step.Is("Mul", "RealDiv") && slices.ContainsFunc(nodesOf(step.Inputs), func(operand *graphdef.Node) bool {
			return operand.Is("Const") && !slices.Contains(g.variables, operand)
		})
	}
	if !n.Is("Conv2D", "Conv3D") {
		return false
	}
	before := n.Inputs[0].Node
	for len(before.Inputs) > 0 && g.XLARule(before).Arithmetic == graphdef.Copies {
		before = before.Inputs[0].Node
	}
	return isScale(before) || slices.ContainsFunc(users[n.Out()], func(u graphdef.User) bool { return isScale(u.Node) })
}
