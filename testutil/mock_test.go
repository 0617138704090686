package testutil_test

import (
	"context"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tflow-go/tflow/internal/dev/tftest"
	"github.com/tflow-go/tflow/testutil"
	"github.com/tflow-go/tflow/tf"
)

var vectorToVector = tf.Signature{
	Inputs:  map[string]tf.TensorInfo{"x": {DType: tf.Float, Shape: tf.MakeShape(-1)}},
	Outputs: map[string]tf.TensorInfo{"y": {DType: tf.Float, Shape: tf.MakeShape(-1)}},
}

func vector(t testing.TB, values ...float32) tf.Tensors {
	return tf.Tensors{"x": testutil.NewTensor(t, tf.Float, values)}
}

func TestMockFollowsItsScript(t *testing.T) {
	testutil.CheckLeaks(t)
	mock := testutil.NewMockFunc(t, vectorToVector).
		ReturnError(tf.Unavailable).
		Do(func(ctx context.Context, _ tf.Tensors) (tf.Tensors, error) {
			<-ctx.Done()
			return nil, ctx.Err()
		}).
		Return(map[string]any{"y": []int{4, 5}}).Repeat()
	assert.Equal(t, vectorToVector, mock.Signature())

	first := vector(t, 1)
	_, err := mock.Call(t.Context(), first)
	require.ErrorIs(t, err, tf.Unavailable)
	require.NoError(t, tf.Fill(first["x"], []float32{9}))

	ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	for range 2 { // The second call is refused, and uses no step.
		_, err = mock.Call(ctx, first)
		testutil.AssertErrorCode(t, tf.DeadlineExceeded, err)
	}
	var callers sync.WaitGroup
	for range 8 {
		callers.Go(func() {
			outputs := must(mock.Call(t.Context(), first))
			defer outputs.Close()
			testutil.AssertAllEqual(t, []int{4, 5}, outputs["y"])
		})
	}
	callers.Wait()
	require.Len(t, mock.Calls(), 10)
	testutil.AssertAllEqual(t, []int{1}, mock.Calls()[0]["x"])
}

func TestMockRefusesWhatAFuncDoes(t *testing.T) {
	one, closed := testutil.NewTensor(t, tf.Float, []int{1}), testutil.NewTensor(t, tf.Float, []int{1})
	closed.Close()
	cases := []tf.Tensors{nil, {"z": one}, {"x": one, "z": one}}
	for _, x := range []*tf.Tensor{
		one, nil, {}, closed, testutil.NewTensor(t, tf.Double, []int{1}), testutil.NewTensor(t, tf.Float, 1),
		must(tf.NewRagged(one, []int64{0, 1})), must(tf.NewRagged(one, []int64{0, 1}, []int64{0, 1})),
		must(tf.NewSparse([][]int64{{0, 0}}, one, []int64{1, 1})), must(tf.NewSparse([][]int64{{0}}, one, []int64{1})),
	} {
		cases = append(cases, tf.Tensors{"x": x})
	}
	for _, source := range [][2]string{{"defaults", "serving_default"}, {"composite", "ragged"}, {"composite", "sparse"}} {
		model := must(tf.LoadSavedModel(tftest.Fixture(source[0]), nil, nil))
		defer model.Close()
		f := must(model.Func(source[1]))
		mock := testutil.NewMockFunc(t, f.Signature()).Do(f.Call).Repeat()
		accepted := 0
		for _, inputs := range cases {
			_, want := f.Call(t.Context(), inputs)
			_, got := mock.Call(t.Context(), inputs)
			if want == nil {
				accepted++
				require.NoError(t, got)
				continue
			}
			testutil.AssertErrorCode(t, tf.CodeOf(want), got, "testutil: call mock: ")
			if tf.CodeOf(want) == tf.InvalidArgument {
				require.ErrorContains(t, got, strings.TrimPrefix(want.Error(), "tf: call "+source[1]))
			}
		}
		assert.Len(t, mock.Calls(), accepted)
	}
}

func TestMockFailsTheTest(t *testing.T) {
	answer := map[string]any{"y": []int{1}}
	for want, test := range map[string]func(testing.TB, *testutil.MockFunc){
		"has 1 steps, but only 0 were used": func(_ testing.TB, m *testutil.MockFunc) { m.Return(answer) },
		"call 1 is unexpected": func(t testing.TB, m *testutil.MockFunc) {
			_, err := m.Call(t.Context(), vector(t, 1))
			assert.ErrorIs(t, err, tf.FailedPrecondition)
		},
		`answer is wrong: output "y" is missing`: func(t testing.TB, m *testutil.MockFunc) {
			_, _ = m.Do(func(context.Context, tf.Tensors) (tf.Tensors, error) { return nil, nil }).Call(t.Context(), vector(t, 1))
		},
		`there is no output "z"; the outputs are ["y"]`: func(_ testing.TB, m *testutil.MockFunc) { m.Return(map[string]any{"z": 1}) },
		`output "y": got shape []`:                      func(_ testing.TB, m *testutil.MockFunc) { m.Return(map[string]any{"y": 1}) },
		`script output "y": at the scalar`:              func(_ testing.TB, m *testutil.MockFunc) { m.Return(map[string]any{"y": "a"}) },
		"the script is empty":                           func(_ testing.TB, m *testutil.MockFunc) { m.Repeat() },
		"comes after Repeat":                            func(_ testing.TB, m *testutil.MockFunc) { m.Return(answer).Repeat().Return(answer) },
		"the error is nil":                              func(_ testing.TB, m *testutil.MockFunc) { m.ReturnError(nil) },
		`entry "x" has no DType`: func(t testing.TB, _ *testutil.MockFunc) {
			testutil.NewMockFunc(t, tf.Signature{Inputs: map[string]tf.TensorInfo{"x": {}}})
		},
	} {
		assert.Contains(t, outcome(t, func(t testing.TB) { test(t, testutil.NewMockFunc(t, vectorToVector)) }), want)
	}
}

func TestMockIsClosedAfterItsTest(t *testing.T) {
	var mock *testutil.MockFunc
	assert.Empty(t, outcome(t, func(t testing.TB) { mock = testutil.NewMockFunc(t, vectorToVector) }))
	_, err := mock.Call(t.Context(), vector(t, 1))
	assert.ErrorIs(t, err, tf.ErrClosed)
}
