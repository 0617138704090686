package config_test

import (
	"runtime"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tflow-go/tflow/config"
	"github.com/tflow-go/tflow/internal/dev/tftest"
	"github.com/tflow-go/tflow/tf"
	"github.com/tflow-go/tflow/third_party/tfpb"
)

// multiply runs relu(x·x)+x·x on a matrix of ones, and returns the open session and the types of the ops that ran.
func multiply(t *testing.T, options *tf.SessionOptions) (*tf.Session, []string) {
	t.Helper()
	const n = 256
	graph := tf.NewGraph()
	t.Cleanup(func() { graph.Close() })
	add := func(kind string, attrs map[string]any, inputs ...tf.Input) tf.Output {
		operation, err := graph.AddOperation(tf.OpSpec{Type: kind, Name: kind, Attrs: attrs, Input: inputs})
		require.NoError(t, err)
		return operation.Output(0)
	}
	x := add("Placeholder", map[string]any{"dtype": tf.Float})
	product := add("MatMul", nil, x, x)
	y := add("Abs", nil, add("AddV2", nil, add("Relu", nil, add("StopGradient", nil, product)), product))
	session, err := tf.NewSession(graph, options)
	require.NoError(t, err)
	t.Cleanup(func() { session.Close() })
	ones, err := tf.FromSlice(slices.Repeat([]float32{1}, n*n), n, n)
	require.NoError(t, err)
	defer ones.Close()
	metadata := &tfpb.RunMetadata{}
	results, err := session.RunContext(t.Context(), map[tf.Output]*tf.Tensor{x: ones}, []tf.Output{y}, nil,
		tf.WithRunOptions(&tfpb.RunOptions{OutputPartitionGraphs: true}), tf.WithMetadata(metadata))
	require.NoError(t, err)
	defer results[0].Close()
	values, err := tf.ToSlice[float32](results[0])
	require.NoError(t, err)
	assert.Equal(t, []float32{2 * n}, slices.Compact(values))
	var ops []string
	for _, node := range metadata.GetPartitionGraphs()[0].GetNode() {
		ops = append(ops, node.GetOp())
	}
	return session, ops
}

func TestOneDNN(t *testing.T) {
	t.Parallel()
	for name, enable := range map[string]bool{"on": true, "off": false} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if runtime.GOOS != "linux" {
				t.Skip("only Linux builds have oneDNN")
			}
			opposite := map[bool]string{true: "0", false: "1"}[enable]
			if isChild, _ := tftest.InChild(t, "TF_ENABLE_ONEDNN_OPTS="+opposite, "CUDA_VISIBLE_DEVICES=-1"); !isChild {
				return
			}
			require.NoError(t, config.SetOneDNN(enable))
			_, ops := multiply(t, nil)
			assert.Equal(t, enable, slices.Contains(ops, "_MklMatMul"), ops)
			enabled, err := config.OneDNN()
			require.NoError(t, err)
			assert.Equal(t, enable, enabled)
			require.NoError(t, config.SetOneDNN(enable))
			require.ErrorIs(t, config.SetOneDNN(!enable), tf.FailedPrecondition)
		})
	}
}

func TestTypedSessionOptions(t *testing.T) {
	if isChild, _ := tftest.InChild(t, "CUDA_VISIBLE_DEVICES=-1"); !isChild {
		return
	}
	_, ops := multiply(t, nil)
	assert.NotContains(t, ops, "_XlaRun")
	assert.NotContains(t, ops, "StopGradient")
	_, ops = multiply(t, &tf.SessionOptions{Grappler: &tfpb.RewriterConfig{DisableMetaOptimizer: true}})
	assert.Contains(t, ops, "StopGradient")
	_, ops = multiply(t, &tf.SessionOptions{XLA: true, Grappler: &tfpb.RewriterConfig{DisableMetaOptimizer: true}})
	assert.Contains(t, ops, "_XlaRun")

	t.Setenv("TF_XLA_FLAGS", "--tf_xla_auto_jit=-1")
	for want, options := range map[string]*tf.SessionOptions{
		"TF_XLA_FLAGS":              {XLA: true},
		"IntraOpThreads is -1":      {IntraOpThreads: -1},
		"InterOpThreads is 1000000": {InterOpThreads: 1e6},
		"no effect with a Target":   {Target: "grpc://localhost:0", IntraOpThreads: 1},
	} {
		_, err := tf.NewSession(nil, options)
		require.ErrorContains(t, err, want)
	}
}
