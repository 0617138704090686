package tf_test

import (
	"fmt"
	"log"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tflow-go/tflow/tf"
	"github.com/tflow-go/tflow/tf/op"
)

func ExampleFunc_AnalyzeRows() {
	model, err := tf.LoadSavedModel("../testdata/models/mixes_listwise", nil, nil)
	if err != nil {
		log.Fatal(err)
	}
	defer model.Close()
	fn, err := model.Func("")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(fn.AnalyzeRows())
	// Output: mixed at node "Softmax" (Softmax): it works along the batch axis
}

func TestRowsAreJudgedForTheSelectedOutputs(t *testing.T) {
	s := op.NewScope()
	x := op.Placeholder(s.WithOpName("x"), tf.Float, op.PlaceholderShape(tf.MakeShape(-1, 2)))
	op.Neg(s.WithOpName("own"), x)
	op.Cumsum(s.WithOpName("running"), x, op.Const(s, int32(0)))
	graph, err := s.Finalize()
	require.NoError(t, err)
	session, err := tf.NewSession(graph, nil)
	require.NoError(t, err)
	model := &tf.SavedModel{Session: session, Graph: graph, Signatures: map[string]tf.Signature{"s": {
		Inputs:  map[string]tf.TensorInfo{"x": {Name: "x:0", Shape: tf.MakeShape(-1, 2)}},
		Outputs: map[string]tf.TensorInfo{"own": {Name: "own:0"}, "running": {Name: "running:0"}},
	}}}
	defer model.Close()

	both := prepare(t, model, "")
	assert.Equal(t, tf.RowAnalysis{Verdict: tf.RowsMixed, Node: "running", Op: "Cumsum", Reason: "it works along the batch axis"}, both.AnalyzeRows())
	own, err := both.Select("own")
	require.NoError(t, err)
	assert.Equal(t, tf.RowAnalysis{Verdict: tf.RowsIndependent}, own.AnalyzeRows())
	assert.Equal(t, tf.RowsMixed, (*tf.Func)(nil).AnalyzeRows().Verdict)
}

func TestAChangedSignatureIsJudgedAnew(t *testing.T) {
	model := load(t, "rowwise_dense")
	require.Equal(t, tf.RowsIndependent, prepare(t, model, "").AnalyzeRows().Verdict)

	inputs := model.Signatures["serving_default"].Inputs
	x := inputs["x"]
	x.Shape = tf.MakeShape(3, 4)
	inputs["x"] = x
	assert.Equal(t, "mixed: no input has a first dimension of any size", prepare(t, model, "").AnalyzeRows().String())
}
