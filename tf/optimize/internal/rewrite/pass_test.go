package rewrite

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/tflow-go/tflow/internal/model/graphdef"
	"github.com/tflow-go/tflow/tf"
	"github.com/tflow-go/tflow/tf/op"
	"github.com/tflow-go/tflow/third_party/tfpb"
)

// passInput is a graph of x, a [1, 2] input, before any pass, and the values of its variables.
// The variable w is [[1, 2], [3, 4]], and scale is 10.
func passInput(t *testing.T, build func(s *op.Scope, x, w, scale tf.Output) tf.Output) (*Graph, map[string]*tfpb.TensorProto) {
	s := op.NewScope()
	t.Cleanup(func() { _ = s.Graph().Close() })
	read := func(name string, dims ...int64) tf.Output {
		return op.ReadVariableOp(s, op.VarHandleOp(s, tf.Float, tf.MakeShape(dims...), op.VarHandleOpSharedName(name)), tf.Float)
	}
	x := op.Placeholder(s.WithOpName("x"), tf.Float, op.PlaceholderShape(tf.MakeShape(1, 2)))
	op.Identity(s.WithOpName("y"), build(s, x, read("w", 2, 2), read("scale")))
	require.NoError(t, s.Err())
	def, err := s.Graph().GraphDef(tf.GraphDefOptions{})
	require.NoError(t, err)
	named := func(name string) map[string]*tfpb.TensorInfo {
		return map[string]*tfpb.TensorInfo{name: {Encoding: &tfpb.TensorInfo_Name{Name: name + ":0"}}}
	}
	signatures := map[string]*tfpb.SignatureDef{"s": {Inputs: named("x"), Outputs: named("y")}}
	model, err := Open(&tfpb.MetaGraphDef{GraphDef: def, SignatureDef: signatures}, s.Graph().OpDef)
	require.NoError(t, err)
	return model.Start("s"), map[string]*tfpb.TensorProto{
		"w": floatTensor(shapeOf(2, 2), []float64{1, 2, 3, 4}), "scale": floatTensor(shapeOf(), []float64{10}),
	}
}

func scaledProduct(s *op.Scope, x, w, scale tf.Output) tf.Output {
	return op.Mul(s, op.MatMul(s, x, w), scale)
}

// formula writes what a tensor computes, with the values of float constants.
func formula(p graphdef.Port) string {
	n := p.Node
	switch {
	case n.Is("Const"):
		return fmt.Sprint(floatsOf(n.Attr("value").GetTensor()))
	case n.Is("Identity"):
		return formula(n.Inputs[0])
	case len(n.Inputs) == 0:
		return n.Type()
	}
	var operands []string
	for _, input := range n.Inputs {
		operands = append(operands, formula(input))
	}
	return n.Type() + "(" + strings.Join(operands, ", ") + ")"
}

func TestFreezeInlinesCallsAndReplacesOnlyTheGivenVariables(t *testing.T) {
	g, values := passInput(t, func(s *op.Scope, x, w, scale tf.Output) tf.Output {
		negate := op.NewFunction(s, "negate", []op.Arg{{Type: tf.Float}}, func(s *op.Scope, args []tf.Output) []tf.Output {
			return []tf.Output{op.Neg(s, args[0])}
		})
		return scaledProduct(s, op.Call(s, negate, x)[0], w, scale)
	})
	delete(values, "scale")
	require.NoError(t, g.Apply(Freeze(values)))
	assert.Equal(t, "Mul(MatMul(Neg(Placeholder), [1 2 3 4]), ReadVariableOp(VarHandleOp))", formula(g.results[0]))
}

func TestHideValuesLeavesOnlyWeightsInSight(t *testing.T) {
	g, values := passInput(t, scaledProduct)
	require.NoError(t, g.Apply(Freeze(values), HideValues))
	assert.Equal(t, "Mul(MatMul(Placeholder, [1 2 3 4]), PlaceholderWithDefault([10]))", formula(g.results[0]))
}

func evaluator(t *testing.T) Evaluator {
	return func(def *tfpb.GraphDef, names []string) (values []*tfpb.TensorProto, err error) {
		serialized, err := proto.Marshal(def)
		require.NoError(t, err)
		graph := tf.NewGraph()
		defer graph.Close()
		require.NoError(t, graph.Import(serialized, ""))
		session, err := tf.NewSession(graph, nil)
		require.NoError(t, err)
		defer session.Close()
		for _, name := range names {
			output, err := graph.AsOutput(name)
			require.NoError(t, err)
			tensors, err := session.Run(nil, []tf.Output{output}, nil)
			require.NoError(t, err)
			value, err := tensors[0].Proto()
			require.NoError(t, errors.Join(err, tensors[0].Close()))
			values = append(values, value)
		}
		return values, nil
	}
}

func TestFoldMovesAScaleIntoTheWeights(t *testing.T) {
	g, values := passInput(t, scaledProduct)
	require.NoError(t, g.Apply(Freeze(values), Fold(evaluator(t))))
	assert.Equal(t, "BiasAdd(MatMul(Placeholder, [10 20 30 40]), [0 0])", formula(g.results[0]))

	g, values = passInput(t, func(s *op.Scope, x, w, _ tf.Output) tf.Output { return op.MatMul(s, x, w) })
	require.ErrorIs(t, g.Apply(Freeze(values), Fold(evaluator(t))), ErrNothingToFold)
}

func TestCompileLeavesOutOnlyTheOpThatDiffers(t *testing.T) {
	g, values := passInput(t, func(s *op.Scope, x, w, scale tf.Output) tf.Output {
		for range 8 {
			x = op.Tanh(s, scaledProduct(s, x, w, scale))
		}
		return op.Bucketize(s, x, []float32{0})
	})
	require.NoError(t, g.Apply(Freeze(values), Compile([]map[string][]int64{{"x": {1, 2}}})))
	require.Len(t, g.NotCompiled, 1)
	assert.Contains(t, g.NotCompiled[0], "Bucketize")

	compiled := map[string]int{}
	for _, function := range g.MetaGraph(tf.Version()).GetGraphDef().GetLibrary().GetFunction() {
		require.True(t, function.GetAttr()["_XlaMustCompile"].GetB())
		for _, node := range function.GetNodeDef() {
			compiled[node.GetOp()]++
		}
	}
	assert.Equal(t, []int{8, 0}, []int{compiled["MatMul"], compiled["Bucketize"]})
}

func TestApplyStopsAtThePassThatFails(t *testing.T) {
	g, values := passInput(t, scaledProduct)
	failure := errors.New("no")
	require.ErrorIs(t, g.Apply(func(*Graph) error { return failure }, Freeze(values)), failure)
	assert.Empty(t, g.results)
}
