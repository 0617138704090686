package main

import (
	"bytes"
	"encoding/json"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tflow-go/tflow/internal/dev/tftest"
	"github.com/tflow-go/tflow/tf"
)

func TestMain(m *testing.M) { tftest.Main(m) }

func TestTrainedModel(t *testing.T) {
	dir := t.TempDir()
	trained, err := learn(t.Context(), dir)
	require.NoError(t, err)
	points, labels := spirals(0, heldOut)
	want := slices.Concat(trained.probabilities...)

	t.Run("is accurate", func(t *testing.T) {
		var right float64
		for i, row := range trained.probabilities {
			if row[labels[i]] == slices.Max(row) {
				right++
			}
		}
		assert.InDelta(t, right/heldOut, trained.accuracy, 1e-9)
		assert.GreaterOrEqual(t, trained.accuracy, 0.98)
	})

	t.Run("predicts the same when loaded", func(t *testing.T) {
		model, err := tf.LoadSavedModel(trained.model, nil, nil)
		require.NoError(t, err)
		defer model.Close()
		predict, err := model.Func("serving_default")
		require.NoError(t, err)
		input, err := tf.NewTensor(points)
		require.NoError(t, err)
		defer input.Close()
		out, err := predict.Call(t.Context(), tf.Tensors{"points": input})
		require.NoError(t, err)
		defer out.Close()
		got, err := tf.ToSlice[float32](out["probabilities"])
		require.NoError(t, err)
		require.Len(t, got, len(want))
		assert.InDeltaSlice(t, want, got, 1e-5)
	})

	t.Run("predicts the same in Python", func(t *testing.T) {
		if testing.Short() {
			t.Skip("starts Python TensorFlow")
		}
		request, err := json.Marshal(map[string]any{"points": points})
		require.NoError(t, err)
		var log bytes.Buffer
		python := tftest.Python(t, filepath.Join(tftest.Root(), "scripts", "call_model.py"), trained.model)
		python.Stdin, python.Stderr = bytes.NewReader(request), &log
		reply, err := python.Output()
		require.NoError(t, err, "%s", &log)
		var got struct{ Probabilities [][]float32 }
		require.NoError(t, json.Unmarshal(reply, &got))
		require.Len(t, got.Probabilities, heldOut)
		assert.InDeltaSlice(t, want, slices.Concat(got.Probabilities...), 1e-5)
	})

	t.Run("resumes", func(t *testing.T) {
		again, err := learn(t.Context(), dir)
		require.NoError(t, err)
		assert.Equal(t, int64(2*steps), again.steps)
		assert.Equal(t, filepath.Join(dir, "model", "2"), again.model)
	})
}
