package tf_test

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tflow-go/tflow/tf"
	"github.com/tflow-go/tflow/tf/op"
)

// An eagerRunner executes ops in a context that closes with the test.
type eagerRunner struct {
	*tf.Context
	t *testing.T
}

func newEagerRunner(t *testing.T, async bool) eagerRunner {
	c, err := tf.NewContext(&tf.ContextOptions{Async: async})
	require.NoError(t, err)
	t.Cleanup(func() { c.Close() })
	return eagerRunner{c, t}
}

func inBothModes(t *testing.T, test func(*testing.T, eagerRunner)) {
	for name, async := range map[string]bool{"sync": false, "async": true} {
		t.Run(name, func(t *testing.T) { test(t, newEagerRunner(t, async)) })
	}
}

func (r eagerRunner) handle(value any) *tf.TensorHandle {
	x, err := tf.NewTensor(value)
	require.NoError(r.t, err)
	defer x.Close()
	h, err := tf.NewTensorHandle(x)
	require.NoError(r.t, err)
	r.t.Cleanup(func() { h.Close() })
	return h
}

func (r eagerRunner) run(opType string, attrs map[string]any, inputs ...tf.EagerInput) tf.TensorHandles {
	r.t.Helper()
	results, err := r.Execute(r.t.Context(), tf.EagerOp{Type: opType, Attrs: attrs, Input: inputs})
	require.NoError(r.t, err)
	r.t.Cleanup(func() { results.Close() })
	return results
}

func (r eagerRunner) values(handles tf.TensorHandles) (all []any) {
	r.t.Helper()
	for _, h := range handles {
		x, err := h.ToTensor()
		require.NoError(r.t, err)
		all = append(all, x.Value())
		x.Close()
	}
	return all
}

// finish returns the error of a call, which an asynchronous context reports later.
func (r eagerRunner) finish(results tf.TensorHandles, err error) error {
	defer results.Close()
	if waitErr := r.Wait(); err == nil {
		return waitErr
	}
	return err
}

func TestExecuteOps(t *testing.T) {
	inBothModes(t, func(t *testing.T, r eagerRunner) {
		m, axis := r.handle([][]float32{{1, 2}}), r.handle(int32(0))
		assert.Equal(t, []any{[][]float32{{5}}}, r.values(r.run("MatMul", map[string]any{"transpose_b": true}, m, m)))
		joined := r.run("ConcatV2", nil, tf.TensorHandles{m, m}, axis)
		assert.Equal(t, []any{[]float32{1, 2}, []float32{1, 2}}, r.values(r.run("Unpack", map[string]any{"num": 2}, joined[0])))
		assert.Equal(t, []any{"a", int32(0)}, r.values(r.run("IdentityN", nil, tf.TensorHandles{r.handle("a"), axis})))

		v := r.run("VarHandleOp", map[string]any{"dtype": tf.Int32, "shape": tf.ScalarShape(), "shared_name": "v"})[0]
		assert.Empty(t, r.run("AssignVariableOp", nil, v, axis))
		var adders sync.WaitGroup
		for range 8 {
			adders.Go(func() { r.run("AssignAddVariableOp", nil, v, r.handle(int32(2))) })
		}
		adders.Wait()
		total := r.run("ReadVariableOp", map[string]any{"dtype": tf.Int32}, v)
		require.NoError(t, r.Wait())
		require.NoError(t, r.Close())
		assert.Equal(t, []any{int32(16)}, r.values(total), "a result outlives its context's Close")
	})
}

func TestBadEagerOpsLeaveTheContextUsable(t *testing.T) {
	inBothModes(t, func(t *testing.T, r eagerRunner) {
		x, n, closed := r.handle([]float32{1, 2}), r.handle(int32(0)), r.handle(int32(0))
		closed.Close()
		foreign := newEagerRunner(t, false).run("Neg", nil, x)[0]
		type in = []tf.EagerInput
		type attrs = map[string]any
		for want, bad := range map[string]tf.EagerOp{
			"not registered":           {Type: "NoSuchOp"},
			`it takes ["x" "y"]`:       {Type: "Mul", Input: in{x}},
			`attribute "T" to be`:      {Type: "Mul", Input: in{x, n}},
			"nil":                      {Type: "Neg", Input: in{nil}},
			"after Close":              {Type: "Neg", Input: in{closed}},
			"another context":          {Type: "Neg", Input: in{foreign}},
			"not one handle":           {Type: "AddN", Input: in{x}},
			"not TensorHandles":        {Type: "Neg", Input: in{tf.TensorHandles{x}}},
			"at least 1":               {Type: "AddN", Input: in{tf.TensorHandles{}}},
			"but it takes bool":        {Type: "LogicalNot", Input: in{x}},
			`no attribute "transpose"`: {Type: "MatMul", Input: in{x, x}, Attrs: attrs{"transpose": true}},
			`"DstT", of type type`:     {Type: "Cast", Input: in{x}},
			"transpose_a":              {Type: "MatMul", Input: in{x, x}, Attrs: attrs{"transpose_a": "yes"}},
			"the limit is":             {Type: "Split", Input: in{n, x}, Attrs: attrs{"num_split": 1 << 40}},
			"only in graphs":           {Type: "VariableV2"},
			"Malformed device":         {Type: "Neg", Input: in{x}, Device: "?"},
			"In[0]":                    {Type: "MatMul", Input: in{x, r.handle([][]float32{{1}})}},
		} {
			require.ErrorContains(t, r.finish(r.Execute(t.Context(), bad)), want)
			assert.Equal(t, []any{[]float32{-1, -2}}, r.values(r.run("Neg", nil, x)))
		}
	})
}

// countUp returns a function that counts to its argument, in effect for ever if that is endless.
func countUp(t *testing.T) *tf.Function {
	s := op.NewScopeWithGraph(newBuilder(t).Graph)
	f := op.NewFunction(s, "count_up", []op.Arg{{Type: tf.Int64}}, func(s *op.Scope, limit []tf.Output) []tf.Output {
		return op.WhileLoop(s, []tf.Output{op.Const(s, int64(0))},
			func(s *op.Scope, i []tf.Output) tf.Output { return op.Less(s, i[0], limit[0]) },
			func(s *op.Scope, i []tf.Output) []tf.Output {
				return []tf.Output{op.AddV2(s, i[0], op.Const(s, int64(1)))}
			})
	})
	require.NoError(t, s.Err())
	return f
}

func TestEagerCallsCanBeStopped(t *testing.T) {
	f := countUp(t)
	inBothModes(t, func(t *testing.T, r eagerRunner) {
		ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
		defer cancel()
		assert.Contains(t, []tf.Code{tf.DeadlineExceeded, tf.Canceled}, tf.CodeOf(r.finish(r.Call(ctx, f, r.handle(endless)))))

		results, err := r.Call(t.Context(), f, r.handle(int64(5)))
		require.NoError(t, err)
		defer results.Close()
		assert.Equal(t, []any{int64(5)}, r.values(results))

		requireError(t, r.finish(r.Call(t.Context(), f)), tf.InvalidArgument, "takes [int64]")
		requireError(t, r.finish(r.Call(t.Context(), f, r.handle("5"))), tf.InvalidArgument, "argument 0 is string")
		requireError(t, r.finish(r.Call(t.Context(), f, nil)), tf.InvalidArgument, "nil")
		requireError(t, r.finish(r.Call(t.Context(), nil)), tf.InvalidArgument, "nil")
	})
}

func TestClosingAContextCancelsItsOps(t *testing.T) {
	r := newEagerRunner(t, false)
	queue := r.run("FIFOQueueV2", map[string]any{"component_types": []tf.DataType{tf.Float}})[0]
	time.AfterFunc(100*time.Millisecond, func() { r.Close() })
	_, err := r.Execute(t.Context(), tf.EagerOp{
		Type: "QueueDequeueV2", Input: []tf.EagerInput{queue}, Attrs: map[string]any{"component_types": []tf.DataType{tf.Float}},
	})
	require.ErrorIs(t, err, tf.ErrClosed)
}

func TestFunctionsServeAsAttributesOfEagerOps(t *testing.T) {
	r := newEagerRunner(t, false)
	attrs := map[string]any{"f": countUp(t), "Tout": []tf.DataType{tf.Int64}}
	assert.Equal(t, []any{int64(3)}, r.values(r.run("PartitionedCall", attrs, tf.TensorHandles{r.handle(int64(3))})))
}
