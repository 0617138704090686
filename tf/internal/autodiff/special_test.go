package autodiff_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"

	"github.com/tflow-go/tflow/tf"
	"github.com/tflow-go/tflow/tf/op"
	"github.com/tflow-go/tflow/third_party/tfpb"
)

const quantizers = "QuantizeAndDequantize QuantizeAndDequantizeV2 QuantizeAndDequantizeV3 QuantizeAndDequantizeV4"

// gradient runs the gradient of y by x, for cases that finite differences cannot check.
func (r *trial) gradient(y, x tf.Output, dy ...tf.Output) []float64 {
	gradients := op.Gradients(r.scope, []tf.Output{y}, []tf.Output{x}, dy...)
	require.NoError(r, r.scope.Err())
	wide := op.Cast(r.scope, gradients[0], tf.Double)
	var err error
	r.session, err = tf.NewSession(r.scope.Graph(), nil)
	require.NoError(r, err)
	defer r.session.Close()
	values, _ := r.run([]tf.Output{wide})
	return values[0]
}

func TestQuantizersPassGradientsStraightThrough(t *testing.T) {
	values := varying{dims: []int64{3}, values: []float64{-2, 0.3, 2}}
	given := attrs{"range_given": true}
	for i, test := range []struct {
		args []any
		want []float64
	}{
		{[]any{values, -1.0, 1.0, given}, []float64{1, 1, 1}},
		{[]any{values, -1.0, 1.0, 8, given}, []float64{1, 1, 1}},
		{[]any{values, -1.0, 1.0, given}, []float64{0, 1, 0}},
		{[]any{values, 0.0, 0.0}, []float64{1, 1, 1}},
	} {
		r := newTrial(t)
		y := r.build(on(strings.Fields(quantizers)[min(i+1, 3)], test.args...), true)
		assert.Equal(t, test.want, r.gradient(y[0], r.by[0]), "case %d", i)
	}
}

func TestTheFirstQuantizerInAnOldGraph(t *testing.T) {
	def := &tfpb.GraphDef{}
	require.NoError(t, prototext.Unmarshal([]byte(`versions {producer: 21}
		node {name: "x" op: "Const" attr {key: "dtype" value {type: DT_FLOAT}} attr {key: "value" value {tensor {dtype: DT_FLOAT float_val: 0.3}}}}
		node {name: "y" op: "QuantizeAndDequantize" input: "x" attr {key: "T" value {type: DT_FLOAT}}}`), def))
	serialized, err := proto.Marshal(def)
	require.NoError(t, err)
	r := newTrial(t)
	graph := r.scope.Graph()
	require.NoError(t, graph.Import(serialized, ""))
	assert.Equal(t, []float64{1}, r.gradient(graph.Operation("y").Output(0), graph.Operation("x").Output(0)))
}

func TestReferenceVariables(t *testing.T) {
	r := newTrial(t)
	x := op.VariableV2(r.scope, tf.MakeShape(2), tf.Double)
	r.assigns = []*tf.Operation{op.Assign(r.scope, x, r.constant([]float64{3, -4})).Op}
	assert.Equal(t, []float64{6, -8}, r.gradient(op.Square(r.scope, op.RefIdentity(r.scope, x)), x))
}

func TestNarrowTypes(t *testing.T) {
	for _, dtype := range []tf.DataType{tf.Half, tf.Bfloat16, tf.Float, tf.Complex64} {
		r := newTrial(t)
		x := op.Cast(r.scope, r.constant([][]float32{{1, -2}}), dtype)
		product := op.MatMul(r.scope, op.Square(r.scope, x), op.Cast(r.scope, r.constant([][]float32{{3, 1}, {2, 4}}), dtype))
		assert.Equal(t, []float64{4, -12}, r.gradient(op.Mean(r.scope, product, r.constant(ints{0, 1})), x), "%v", dtype)
	}
}

func TestMeanOfMoreHalvesThanAHalfCanCount(t *testing.T) {
	r := newTrial(t)
	scale := op.Cast(r.scope, r.constant(1024.0), tf.Half)
	x := op.Fill(r.scope, r.constant(ints{1 << 17}), scale)
	assert.InDelta(t, 1.0/128, r.gradient(op.Mean(r.scope, x, r.constant(int32(0))), x, scale)[0], 0)
}

func TestCasesWithNoRightGradientAreRefused(t *testing.T) {
	dilated := attrs{"strides": []int64{1, 1, 1, 1}, "padding": "SAME", "dilations": []int64{1, 2, 2, 1}}
	for message, c := range map[string]sweepCase{
		"dilations":           on("DepthwiseConv2dNative", v(1, 4, 4, 1), v(2, 2, 1, 1), dilated),
		"complex numbers":     on("Sign", v(2), tf.Complex128),
		"repeats":             on("Einsum", []varying{v(2, 2)}, attrs{"equation": "ii->i"}),
		"follows a label":     on("Einsum", []varying{v(2), v(2, 3)}, attrs{"equation": "a...,a...->a..."}),
		"scale":               on("ScaleAndTranslate", v(1, 2, 2, 1), ints{2, 2}, positive(2), v(2), tf.Float),
		"op.RegisterGradient": on("Cholesky", v(2, 2)),
	} {
		r := newTrial(t)
		y := r.build(c, true)
		before := r.scope.Graph().Version()
		_, err := r.scope.Graph().AddGradients("", y, r.by, nil)
		require.ErrorIs(t, err, tf.Unimplemented, message)
		require.ErrorContains(t, err, message)
		assert.Equal(t, before, r.scope.Graph().Version(), message)
	}
}
