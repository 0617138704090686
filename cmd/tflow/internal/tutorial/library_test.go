package tutorial

import (
	"context"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tflow-go/tflow/tf"
	"github.com/tflow-go/tflow/tf/optimize"
	"github.com/tflow-go/tflow/tf/serve"
)

func inProcess(t *testing.T, call func(context.Context, tf.Tensors) (tf.Tensors, error)) caller {
	return func(r request) ([][]float32, error) {
		out, err := call(t.Context(), r.inputs)
		if err != nil {
			return nil, err
		}
		defer out.Close()
		return out["logits"].Value().([][]float32), nil
	}
}

func defaultSignature(t *testing.T, model *tf.SavedModel) *tf.Func {
	predict, err := model.Func("")
	require.NoError(t, err)
	return predict
}

// publish renames a copy of the exported version into base.
func publish(t *testing.T, base, version string) {
	staged := filepath.Join(base, "staged")
	require.NoError(t, os.CopyFS(staged, os.DirFS(exported(t, "sentiment/1"))))
	require.NoError(t, os.Rename(staged, filepath.Join(base, version)))
}

func TestCall(t *testing.T) {
	requests := readRequests(t)
	model, err := tf.LoadSavedModel(exported(t, "sentiment/1"), nil, nil)
	require.NoError(t, err)
	defer model.Close()
	predict := defaultSignature(t, model)
	compare(t, "Func.Call", requests, inProcess(t, predict.Call))

	// With one worker, calls of one length must queue, and so share a batch.
	batcher, err := serve.NewBatcher(predict, serve.BatchOptions{Workers: 1, AllowedSizes: []int{1, 4, 12}})
	require.NoError(t, err)
	defer batcher.Close()
	compare(t, "Batcher.Call", requests, inProcess(t, batcher.Call))
}

func TestOptimize(t *testing.T) {
	dir, requests := exported(t, "sentiment/1"), readRequests(t)
	sample := readRequest(t, exported(t, "cases/one")).inputs
	model, report, err := optimize.Load(t.Context(), dir, sample, optimize.WithBudget(5*time.Minute))
	require.NoError(t, err)
	t.Log("\n", report)
	compare(t, "optimize.Load", requests, inProcess(t, defaultSignature(t, model).Call))
	require.NoError(t, model.Close())

	model, err = optimize.Apply(dir, report.Plan)
	require.NoError(t, err)
	defer model.Close()
	compare(t, "optimize.Apply", requests, inProcess(t, defaultSignature(t, model).Call))
}

func TestServer(t *testing.T) {
	requests, base := readRequests(t), t.TempDir()
	publish(t, base, "1")
	server, err := serve.NewServer(serve.ServerOptions{}, serve.ModelConfig{
		Name: "sentiment", BasePath: base, Batching: &serve.BatchOptions{}, Optimize: true,
	})
	require.NoError(t, err)
	defer server.Close()
	require.NoError(t, server.Sync(t.Context()))
	compare(t, "Server, optimized", requests, inProcess(t, server.Model("sentiment").Call))
}
