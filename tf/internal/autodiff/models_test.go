package autodiff_test

import (
	"testing"

	"github.com/tflow-go/tflow/tf"
	"github.com/tflow-go/tflow/tf/op"
)

func (r *trial) weights(dims ...int64) tf.Output { return r.input(v(dims...), tf.Double, true) }
func (r *trial) constant(value any) tf.Output    { return op.Const(r.scope, value) }

func (r *trial) classify(logits tf.Output, labels ...int32) tf.Output {
	loss, _ := op.SparseSoftmaxCrossEntropyWithLogits(r.scope, logits, r.constant(labels))
	return op.Mean(r.scope, loss, r.constant(int32(0)))
}

func denseModel(r *trial) tf.Output {
	s, first := r.scope, r.weights(3, 4)
	hidden := op.Relu(s, op.BiasAdd(s, op.MatMul(s, r.weights(2, 3), first), r.weights(4)))
	noise := op.StatelessRandomUniform(s, op.Shape(s, hidden), r.constant([]int64{1, 2}), op.StatelessRandomUniformDtype(tf.Double))
	dropped := op.SelectV2(s, op.Less(s, noise, r.constant(0.75)), op.RealDiv(s, hidden, r.constant(0.75)), r.constant(0.0))
	return op.AddV2(s, r.classify(op.MatMul(s, dropped, r.weights(4, 2)), 1, 0), op.L2Loss(s, first))
}

func convolutionalModel(r *trial) tf.Output {
	s, ones, twos := r.scope, []int64{1, 1, 1, 1}, []int64{1, 2, 2, 1}
	x := op.Elu(s, op.Conv2D(s, r.weights(1, 4, 4, 1), r.weights(2, 2, 1, 2), ones, "SAME", op.Conv2DDilations(twos)))
	x = op.AddV2(s, x, op.DepthwiseConv2dNative(s, x, r.weights(2, 2, 2, 1), ones, "SAME"))
	return r.classify(op.Mean(s, op.MaxPool(s, x, twos, twos, "VALID"), r.constant(ints{1, 2})), 1)
}

// embeddingModel reads one variable twice: by rows, and whole as the output layer.
func embeddingModel(r *trial) tf.Output {
	s, table := r.scope, r.input(variable(4, 3), tf.Double, true)
	bags := op.Mean(s, op.ResourceGather(s, table, r.constant(matrix{{0, 2, 2}, {3, 0, 1}}), tf.Double), r.constant(int32(1)))
	return r.classify(op.MatMul(s, bags, op.ReadVariableOp(s, table, tf.Double), op.MatMulTransposeB(true)), 1, 3)
}

// attentionModel is causal attention with two heads, layer normalization and GELU.
func attentionModel(r *trial) tf.Output {
	s, x, last := r.scope, r.weights(1, 3, 4), r.constant(int32(-1))
	heads := func() tf.Output { return op.Einsum(s, []tf.Output{x, r.weights(4, 2, 2)}, "btd,dhk->bhtk") }
	scores := op.BatchMatMulV2(s, heads(), heads(), op.BatchMatMulV2AdjY(true))
	visible := op.MatrixBandPart(s, op.OnesLike(s, scores), last, r.constant(int32(0)))
	scores = op.SelectV2(s, op.Cast(s, visible, tf.Bool), scores, r.constant(-1e9))
	mixed := op.Transpose(s, op.BatchMatMulV2(s, op.Softmax(s, scores), heads()), r.constant(ints{0, 2, 1, 3}))
	x = op.AddV2(s, x, op.Reshape(s, mixed, op.Shape(s, x)))
	mean := op.Mean(s, x, last, op.MeanKeepDims(true))
	variance := op.Mean(s, op.SquaredDifference(s, x, op.StopGradient(s, mean)), last, op.MeanKeepDims(true))
	x = op.Mul(s, op.Sub(s, x, mean), op.Rsqrt(s, op.AddV2(s, variance, r.constant(1e-3))))
	return op.LogSoftmax(s, op.Mul(s, x, op.AddV2(s, op.Erf(s, x), r.constant(1.0))))
}

// gradientPenalty needs the gradient of a gradient.
func gradientPenalty(r *trial) tf.Output {
	s, x := r.scope, r.weights(2, 3)
	loss := r.classify(op.Tanh(s, op.MatMul(s, x, r.weights(3, 2))), 1, 0)
	return op.L2Loss(s, op.AddN(s, op.Gradients(s, []tf.Output{loss}, []tf.Output{x})))
}

// nestedCalls has a list argument, a second output, a capture, and one tensor as two arguments.
func nestedCalls(r *trial) tf.Output {
	s, x, captured := r.scope, r.weights(2, 1, 4), r.weights(4)
	double := op.Arg{Type: tf.Double}
	inner := op.NewFunction(s, "inner", []op.Arg{double}, func(s *op.Scope, in []tf.Output) []tf.Output {
		halves := op.Split(s, op.Const(s, int32(2)), op.LogSoftmax(s, in[0]), 2)
		return []tf.Output{op.Size(s, in[0]), op.ConcatV2(s, []tf.Output{halves[1], op.Sin(s, halves[0])}, op.Const(s, int32(-1)))}
	})
	outer := op.NewFunction(s, "outer", []op.Arg{double, double}, func(s *op.Scope, in []tf.Output) []tf.Output {
		mixed := op.Call(s, inner, op.CheckNumerics(s, op.Mul(s, in[0], captured), "product"))[1]
		return []tf.Output{op.Mul(s, mixed, op.Softplus(s, in[1])), in[0]}
	})
	return op.AddN(s, op.Call(s, outer, x, x))
}

func TestModelsMatchFiniteDifferences(t *testing.T) {
	for name, model := range map[string]func(*trial) tf.Output{
		"dense": denseModel, "convolutional": convolutionalModel, "embedding": embeddingModel,
		"attention": attentionModel, "gradient penalty": gradientPenalty, "nested calls": nestedCalls,
	} {
		t.Run(name, func(t *testing.T) {
			r := newTrial(t)
			r.check([]tf.Output{model(r)}, tf.Double, nil)
		})
	}
}
