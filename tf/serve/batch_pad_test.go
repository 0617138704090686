package serve

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tflow-go/tflow/tf"
	"github.com/tflow-go/tflow/tf/op"
	"github.com/tflow-go/tflow/third_party/tfpb"
)

// servePadded serves y = build(x), where x has that many dimensions of any size, with padding turned on by the version's file.
func servePadded(t *testing.T, dtype tf.DataType, rank int, build func(*op.Scope, tf.Output) tf.Output) *Batcher {
	scope, dims := op.NewScope(), []int64{-1, -1, -1}[:rank]
	x := op.Placeholder(scope, dtype, op.PlaceholderShape(tf.MakeShape(dims...)))
	s := newTestServer(t)
	s.write(1, "saved_model.pb", savedModelOf(t, scope, map[string]*tfpb.SignatureDef{
		"serving_default": {Inputs: infos{"x": info(x, dims...)}, Outputs: infos{"y": info(build(scope, x), dims...)}},
	}))
	s.write(1, batchingFile, []byte("pad_variable_length_inputs: true num_batch_threads { value: 1 }"))
	s.serve(ModelConfig{Batching: &BatchOptions{}, BatchingPerVersion: true})
	return s.batcher("")
}

func withY(y any) answer { return answer{values: map[string]any{"y": y}} }

func TestInputsArePaddedWithTheirOwnFirstElement(t *testing.T) {
	answers, runs := together(servePadded(t, tf.Int32, 3, op.Identity),
		withX([][][]int32{{{1, 2, 3}}, {{4, 5, 6}}}), withX([][][]int32{{{7}, {8}}}))
	assert.Equal(t, []answer{
		withY([][][]int32{{{1, 2, 3}, {1, 1, 1}}, {{4, 5, 6}, {1, 1, 1}}}), withY([][][]int32{{{7, 7, 7}, {8, 7, 7}}}),
	}, answers)
	assert.Equal(t, 1, runs)

	answers, runs = together(servePadded(t, tf.String, 2, op.Identity),
		withX([][]string{{"a", "b"}}), withX([][]string{{"c", "d", "e"}}), withX([][]string{{}}))
	assert.Equal(t, []answer{withY([][]string{{"a", "b", "a"}}), withY([][]string{{"c", "d", "e"}}), withY([][]string{{}})}, answers)
	assert.Equal(t, 2, runs, "an empty input has nothing to pad with")
}

func TestALengthThatFailsFailsNoOtherCall(t *testing.T) {
	b := servePadded(t, tf.Int32, 2, func(s *op.Scope, x tf.Output) tf.Output { return op.Add(s, x, op.Const(s, []int32{10, 20})) })
	answers, _ := together(b, withX([][]int32{{1, 2}}), withX([][]int32{{1, 2, 3}}))
	assert.Equal(t, withY([][]int32{{11, 22}}), answers[0])
	require.ErrorIs(t, answers[1].err, tf.InvalidArgument)
}

func TestAModelThatMixesRowsIsNotPadded(t *testing.T) {
	b := servePadded(t, tf.Int32, 2, func(s *op.Scope, x tf.Output) tf.Output { return op.Cumsum(s, x, op.Const(s, int32(0))) })
	answers, _ := together(b, withX([][]int32{{1}}), withX([][]int32{{2, 3}}))
	assert.Equal(t, []answer{withY([][]int32{{1}}), withY([][]int32{{2, 3}})}, answers)
}

func TestPaddingIsBounded(t *testing.T) {
	long, many := [][]string{{strings.Repeat("a", 1<<20)}}, [][]string{make([]string, 1000)}
	answers, runs := together(servePadded(t, tf.String, 2, op.Identity), withX(long), withX(many))
	assert.Equal(t, 2, runs)
	assert.Len(t, answers[0].values["y"].([][]string)[0], 1)
	assert.Equal(t, withY(many), answers[1])
}
