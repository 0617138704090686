package tf_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tflow-go/tflow/internal/dev/tftest"
	"github.com/tflow-go/tflow/tf"
	"github.com/tflow-go/tflow/third_party/tfpb"
)

func TestCallChecksInputs(t *testing.T) {
	fn := prepare(t, load(t, "two_inputs"), "")
	a, b := tensor(t, []float32{1, 2, 3, 4}, 1, 4), tensor(t, []float32{1, 2}, 1, 2)
	assert.Equal(t, []float32{7}, call(t, fn, tf.Tensors{"a": a, "b": b})["y"].Value())

	for message, inputs := range map[string]tf.Tensors{
		`input "a": got shape [1, 2], but the signature takes [?, 4]`: {"a": b, "b": a},
		`input "b": got int64, but the signature takes float32`:       {"a": a, "b": tensor(t, []int{1, 2}, 1, 2)},
		`input "b": the tensor is nil`:                                {"a": a, "b": nil},
		`there is no input "B"; the inputs are ["a" "b"]`:             {"a": a, "B": b},
		`there is no input "c"`:                                       {"a": a, "b": b, "c": b},
		`input "a" is missing`:                                        nil,
	} {
		_, err := fn.Call(t.Context(), inputs)
		requireError(t, err, tf.InvalidArgument, "tf: call serving_default: "+message)
	}
	b.Close()
	_, err := fn.Call(t.Context(), tf.Tensors{"a": a, "b": b})
	require.ErrorIs(t, err, tf.ErrClosed)
}

func TestUnknownSignatureListsTheValidOnes(t *testing.T) {
	_, err := load(t, "two_inputs").Func("serving")
	requireError(t, err, tf.NotFound, `no signature "serving"; it has ["many" "serving_default"]`)
	var typed *tf.Error
	require.ErrorAs(t, err, &typed)
	assert.Equal(t, tf.NotFound, typed.Code)
}

func TestOutputsComeByName(t *testing.T) {
	out := call(t, prepare(t, load(t, "two_inputs"), "many"), tf.Tensors{"x": vector[float32](t, 100)})
	require.Len(t, out, 12)
	for i := range 12 {
		assert.Equal(t, []float32{100 + float32(i)}, out[fmt.Sprint("output_", i)].Value())
	}
}

func TestSelect(t *testing.T) {
	all := prepare(t, load(t, "two_inputs"), "many")
	fn, err := all.Select("output_2", "output_10")
	require.NoError(t, err)
	out := call(t, fn, tf.Tensors{"x": vector[float32](t, 1)})
	assert.Len(t, out, 2)
	assert.Equal(t, []float32{11}, out["output_10"].Value())
	assert.Len(t, fn.Signature().Outputs, 2)
	assert.Len(t, all.Signature().Outputs, 12)

	_, err = fn.Select("output_3")
	requireError(t, err, tf.InvalidArgument, `it has ["output_10" "output_2"]`)
	_, err = fn.Select("output_2", "output_2")
	requireError(t, err, tf.InvalidArgument, "named twice")
}

func TestSignatureDefaults(t *testing.T) {
	fn := prepare(t, load(t, "defaults"), "")
	assert.True(t, fn.Signature().Inputs["scale"].HasDefault)
	x := vector[float32](t, 2)
	assert.Equal(t, []float32{6}, call(t, fn, tf.Tensors{"x": x})["y"].Value())
	assert.Equal(t, []float32{10}, call(t, fn, tf.Tensors{"x": x, "scale": scalar[float32](t, 5)})["y"].Value())
	_, err := fn.Call(t.Context(), tf.Tensors{"x": x, "scael": x})
	requireError(t, err, tf.InvalidArgument, `no input "scael"`)
}

func TestUnknownRankIsNotAScalar(t *testing.T) {
	fn := prepare(t, load(t, "dtypes"), "int32")
	assert.Equal(t, "?", fn.Signature().Inputs["x"].Shape.String())
	dims := slices.Repeat([]int64{1}, 9)
	assert.Equal(t, dims, call(t, fn, tf.Tensors{"x": tensor(t, []int32{1}, dims...)})["y"].Shape())
}

func TestCounterCounts(t *testing.T) {
	t.Run("fixture", func(t *testing.T) {
		model := load(t, "counter")
		call(t, prepare(t, model, "increment"), nil)
		call(t, prepare(t, model, "increment_by"), tf.Tensors{"delta": scalar(t, 4)})
		assert.Equal(t, int64(5), call(t, prepare(t, model, "get"), nil)["count"].Value())
	})
	t.Run("public", func(t *testing.T) {
		model := loadDir(t, tftest.PublicModel(t, "counter"), nil)
		for _, want := range []float32{0, 1, 2} {
			assert.Equal(t, want, call(t, prepare(t, model, "get_counter"), nil)["output"].Value())
			call(t, prepare(t, model, "incr_counter"), nil)
		}
	})
}

func TestFillingAnOutputLeavesTheModelAlone(t *testing.T) {
	get := prepare(t, load(t, "counter"), "get")
	require.NoError(t, tf.Fill(call(t, get, nil)["count"], []int64{99}))
	assert.Equal(t, int64(0), call(t, get, nil)["count"].Value())
}

func TestTrace(t *testing.T) {
	var metadata tfpb.RunMetadata
	out, err := prepare(t, load(t, "affine"), "").CallWith(t.Context(), tf.Tensors{"x": vector[float32](t, 2)}, tf.WithTrace(&metadata))
	require.NoError(t, err)
	defer out.Close()
	assert.NotEmpty(t, metadata.PartitionGraphs)
	assert.True(t, slices.ContainsFunc(metadata.StepStats.DevStats[0].NodeStats, func(n *tfpb.NodeExecStats) bool {
		return strings.Contains(n.TimelineLabel, "Mul(")
	}))
}

func TestPreparedCallNeedsNoGraph(t *testing.T) {
	model := load(t, "affine")
	fn := prepare(t, model, "")
	require.NoError(t, model.Graph.Close())
	assert.Equal(t, []float32{3}, call(t, fn, tf.Tensors{"x": vector[float32](t, 2)})["y"].Value())
}

func TestNilAndZeroReceivers(t *testing.T) {
	for _, fn := range []*tf.Func{nil, {}} {
		_, err := fn.Call(t.Context(), nil)
		require.ErrorIs(t, err, tf.InvalidArgument)
	}
	for _, model := range []*tf.SavedModel{nil, {}, {Session: &tf.Session{}, Signatures: map[string]tf.Signature{"s": {}}}} {
		_, err := model.Func("")
		require.ErrorIs(t, err, tf.InvalidArgument)
		require.NoError(t, model.Close())
	}
	for _, s := range []*tf.Session{nil, {}} {
		_, err := s.Run(nil, nil, nil)
		require.Error(t, err)
	}
	var noContext context.Context
	_, err := prepare(t, load(t, "counter"), "get").Call(noContext, nil)
	requireError(t, err, tf.InvalidArgument, "the context is nil")
}
