package tf_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tflow-go/tflow/tf"
	"github.com/tflow-go/tflow/tf/op"
)

func viewOf(t *testing.T, x *tf.Tensor) []float32 {
	t.Helper()
	view, err := tf.View[float32](x)
	require.NoError(t, err)
	return view
}

// A keeper gives a tensor of two floats to something that keeps its value, and returns a function that reads that back.
type keeper func(t *testing.T, x *tf.Tensor) (read func() *tf.Tensor)

// sessionKeeper returns a keeper that runs the operation store, and fetches load.
func sessionKeeper(build func(s *op.Scope, x tf.Output) (store *tf.Operation, load tf.Output)) keeper {
	return func(t *testing.T, x *tf.Tensor) func() *tf.Tensor {
		b := newBuilder(t)
		fed, scope := b.placeholder("x", tf.Float), op.NewScopeWithGraph(b.Graph)
		store, load := build(scope, fed)
		require.NoError(t, scope.Err())
		s := b.session(nil)
		_, err := s.Run(map[tf.Output]*tf.Tensor{fed: x}, nil, []*tf.Operation{store})
		require.NoError(t, err)
		return func() *tf.Tensor {
			results, err := s.Run(nil, []tf.Output{load}, nil)
			require.NoError(t, err)
			t.Cleanup(func() { results[0].Close() })
			return results[0]
		}
	}
}

func handleOf(t *testing.T, x *tf.Tensor) *tf.TensorHandle {
	h, err := tf.NewTensorHandle(x)
	require.NoError(t, err)
	t.Cleanup(func() { h.Close() })
	return h
}

func tensorOf(t *testing.T, h *tf.TensorHandle) *tf.Tensor {
	x, err := h.ToTensor()
	require.NoError(t, err)
	t.Cleanup(func() { x.Close() })
	return x
}

func keepInEagerVariable(t *testing.T, x *tf.Tensor) func() *tf.Tensor {
	c, err := tf.NewContext(nil)
	require.NoError(t, err)
	t.Cleanup(func() { c.Close() })
	execute := func(opType string, attrs map[string]any, inputs ...tf.EagerInput) tf.TensorHandles {
		results, err := c.Execute(t.Context(), tf.EagerOp{Type: opType, Attrs: attrs, Input: inputs})
		require.NoError(t, err)
		t.Cleanup(func() { results.Close() })
		return results
	}
	variable := execute("VarHandleOp", map[string]any{"dtype": tf.Float, "shape": tf.MakeShape(2), "shared_name": "v"})[0]
	execute("AssignVariableOp", nil, variable, handleOf(t, x))
	return func() *tf.Tensor {
		return tensorOf(t, execute("ReadVariableOp", map[string]any{"dtype": tf.Float}, variable)[0])
	}
}

// keepers can each be read twice.
var keepers = map[string]keeper{
	"variable": sessionKeeper(func(s *op.Scope, x tf.Output) (*tf.Operation, tf.Output) {
		v := op.VarHandleOp(s, tf.Float, tf.MakeShape(2), op.VarHandleOpSharedName("v"))
		return op.AssignVariableOp(s, v, x), op.ReadVariableOp(s, v, tf.Float)
	}),
	"queue": sessionKeeper(func(s *op.Scope, x tf.Output) (*tf.Operation, tf.Output) {
		types := []tf.DataType{tf.Float}
		queue := op.FIFOQueueV2(s, types)
		first := op.QueueEnqueueV2(s, queue, []tf.Output{x})
		second := op.QueueEnqueueV2(s.WithControlDependencies(first), queue, []tf.Output{x})
		return second, op.QueueDequeueV2(s, queue, types)[0]
	}),
	"table": sessionKeeper(func(s *op.Scope, x tf.Output) (*tf.Operation, tf.Output) {
		table, keys := op.MutableHashTableV2(s, tf.Int64, tf.Float, op.MutableHashTableV2SharedName("t")), op.Const(s, []int64{4, 5})
		return op.LookupTableInsertV2(s, table, keys, x), op.LookupTableFindV2(s, table, keys, op.Const(s, float32(0)))
	}),
	"eager variable": keepInEagerVariable,
	"eager handle": func(t *testing.T, x *tf.Tensor) func() *tf.Tensor {
		h := handleOf(t, x)
		return func() *tf.Tensor { return tensorOf(t, h) }
	},
	"constant": func(t *testing.T, x *tf.Tensor) func() *tf.Tensor {
		return sessionKeeper(func(s *op.Scope, _ tf.Output) (*tf.Operation, tf.Output) {
			return op.NoOp(s), op.Const(s, x)
		})(t, x)
	},
	"output": func(t *testing.T, x *tf.Tensor) func() *tf.Tensor {
		identity := prepare(t, load(t, "dtypes"), "float32")
		y := call(t, identity, tf.Tensors{"x": x})["y"]
		return func() *tf.Tensor { return call(t, identity, tf.Tensors{"x": y})["y"] }
	},
}

func TestWritingThroughAViewChangesOnlyItsTensor(t *testing.T) {
	for name, keep := range keepers {
		for _, order := range []string{"viewed before", "viewed after", "reshaped between"} {
			t.Run(name+"/"+order, func(t *testing.T) {
				x := vector[float32](t, 1, 2)
				var view []float32
				if order != "viewed after" {
					view = viewOf(t, x)
				}
				if order == "reshaped between" {
					require.NoError(t, x.Reshape([]int64{2}))
				}
				read := keep(t, x)
				if view == nil {
					view = viewOf(t, x)
				}
				view[0] = 9
				assert.Equal(t, []float32{9, 2}, x.Value())

				fetched := read()
				assert.Equal(t, []float32{1, 2}, fetched.Value(), "after a write to the tensor that was kept")
				viewOf(t, fetched)[1] = 8
				assert.Equal(t, float32(8), values[float32](t, fetched)[1])
				assert.Equal(t, []float32{1, 2}, read().Value(), "after a write to a tensor that was read back")
				assert.Equal(t, []float32{9, 2}, x.Value())
			})
		}
	}
}

func TestAViewedInputFeedsItsCurrentValues(t *testing.T) {
	fn, x := prepare(t, load(t, "affine"), ""), vector[float32](t, 0)
	view := viewOf(t, x)
	for _, value := range []float32{2, 6} {
		view[0] = value
		assert.Equal(t, []float32{value/2 + 2}, call(t, fn, tf.Tensors{"x": x})["y"].Value())
	}
	assert.Same(t, &view[0], &viewOf(t, x)[0])
}
