package profiler

import (
	"context"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/tflow-go/tflow/internal/dev/tftest"
	"github.com/tflow-go/tflow/tf"
	"github.com/tflow-go/tflow/third_party/tfpb"
)

// A liveModel is a loaded signature with inputs for it.
type liveModel struct {
	*tf.SavedModel
	fn     *tf.Func
	inputs tf.Tensors
}

func openLive(t testing.TB, dir, signature string, options *tf.SessionOptions, values map[string]any) *liveModel {
	t.Helper()
	model, err := tf.LoadSavedModel(dir, nil, options)
	require.NoError(t, err)
	m := &liveModel{SavedModel: model, inputs: tf.Tensors{}}
	t.Cleanup(func() { _, _ = m.inputs.Close(), model.Close() })
	m.fn, err = model.Func(signature)
	require.NoError(t, err)
	for key, value := range values {
		m.inputs[key], err = tf.NewTensor(value)
		require.NoError(t, err)
	}
	return m
}

// liveAffine computes 0.5x + 2 on four values, in eight flops.
func liveAffine(t testing.TB, options *tf.SessionOptions) *liveModel {
	return openLive(t, tftest.Fixture("affine"), "", options, map[string]any{"x": []float32{2, 4, 6, 8}})
}

func liveMLP(t testing.TB) *liveModel {
	dir := filepath.Join(tftest.ReferenceModel(t, "mlp"), "model")
	return openLive(t, dir, "", nil, map[string]any{"features": [][]float32{make([]float32, 64)}})
}

func (m *liveModel) call(ctx context.Context, options ...tf.RunOption) error {
	outputs, err := m.fn.CallWith(ctx, m.inputs, options...)
	_ = outputs.Close()
	return err
}

// requireAffine checks that a profile has the whole of liveAffine's work in each step.
func requireAffine(t *testing.T, p *Profile, steps int) {
	t.Helper()
	require.Equal(t, steps, p.Steps())
	view, err := p.OpView(Options{})
	require.NoError(t, err)
	assert.EqualValues(t, 8, view.GetTotalFloatOps())
	assert.EqualValues(t, 2, view.GetTotalParameters())
	assert.Positive(t, view.GetTotalExecMicros())
}

// liveConfigs are the ways to run a session that tracing must survive.
func liveConfigs(t *testing.T) map[string]*tf.SessionOptions {
	noGraphs, err := proto.Marshal(&tfpb.ConfigProto{Experimental: &tfpb.ConfigProto_Experimental{DisableOutputPartitionGraphs: true}})
	require.NoError(t, err)
	return map[string]*tf.SessionOptions{"default": nil, "calling thread": {InterOpThreads: -1}, "no partition graphs": {Config: noGraphs}}
}

func TestRunProfilesThatManyCalls(t *testing.T) {
	for name, options := range liveConfigs(t) {
		t.Run(name, func(t *testing.T) {
			m := liveAffine(t, options)
			p, err := Run(t.Context(), m.fn, m.inputs, 5)
			require.NoError(t, err)
			requireAffine(t, p, 5)
		})
	}
}

func TestRunWarmsUpThreeTimes(t *testing.T) {
	m := openLive(t, tftest.Fixture("counter"), "increment", nil, nil)
	_, err := Run(t.Context(), m.fn, nil, 4)
	require.NoError(t, err)
	outputs, err := m.fn.Call(t.Context(), nil)
	require.NoError(t, err)
	defer outputs.Close()
	assert.Equal(t, int64(3+4+1), outputs["count"].Value())
}

func TestRunAfterTheFolderIsGone(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "model")
	require.NoError(t, os.CopyFS(dir, os.DirFS(tftest.Fixture("affine"))))
	m := openLive(t, dir, "", nil, map[string]any{"x": []float32{2, 4, 6, 8}})
	require.NoError(t, os.RemoveAll(dir))
	p, err := Run(t.Context(), m.fn, m.inputs, 2)
	require.NoError(t, err)
	requireAffine(t, p, 2)
}

func TestRunRefusals(t *testing.T) {
	m := liveAffine(t, nil)
	_, err := Run(t.Context(), m.fn, m.inputs, 0)
	assert.EqualError(t, err, "profiler: run: the number of calls is 0; it must be at least 1")
	_, err = Run(t.Context(), nil, m.inputs, 1)
	assert.ErrorIs(t, err, tf.InvalidArgument)
	_, err = Run(t.Context(), m.fn, nil, 1)
	assert.ErrorContains(t, err, `input "x" is missing`)
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	_, err = Run(ended, m.fn, m.inputs, 1)
	assert.ErrorIs(t, err, context.Canceled)
	require.NoError(t, m.Close())
	_, err = Run(t.Context(), m.fn, m.inputs, 1)
	assert.ErrorIs(t, err, tf.ErrClosed)
}
