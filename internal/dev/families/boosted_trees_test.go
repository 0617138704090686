package families_test

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tflow-go/tflow/tf"
	"github.com/tflow-go/tflow/tf/op"
)

// envOldRuntime holds the version of the old runtime, when that is the one under test.
const envOldRuntime = "TFLOW_TEST_OLD_RUNTIME"

func needOldRuntime(t *testing.T) {
	version := os.Getenv(envOldRuntime)
	if version == "" {
		t.Skip("it needs an old runtime; run scripts/test old")
	}
	require.NoError(t, tf.Init())
	require.Equal(t, version, tf.Version())
}

func TestBoostedTreesHaveNoKernels(t *testing.T) {
	if os.Getenv(envOldRuntime) != "" {
		t.Skip("the old runtime has them")
	}
	count := 0
	for name := range allOps(t) {
		if strings.Contains(name, "BoostedTrees") {
			count++
			assert.Empty(t, native.kernels(t, name), name)
		}
	}
	assert.Equal(t, 29, count)

	const name = "BoostedTreesMakeStatsSummary"
	ids, gradients := decode[value](t, []byte(`"int32[1] 0"`)), decode[value](t, []byte(`"float32[1,1] 1"`))
	summarize := func(r *trial, s *op.Scope) []tf.Output {
		i, g := r.operand(s, ids), r.operand(s, gradients)
		return []tf.Output{op.BoostedTreesMakeStatsSummary(s, i, g, g, []tf.Output{i}, 1, 1)}
	}
	for way, run := range map[string]func(*trial) error{
		"session": func(r *trial) error {
			_, _, err := r.run(summarize(r, r.scope))
			return err
		},
		"function": func(r *trial) error {
			f := op.NewFunction(r.scope, "f", nil, func(s *op.Scope, _ []tf.Output) []tf.Output { return summarize(r, s) })
			_, _, err := r.run(op.Call(r.scope, f))
			return err
		},
		"partial run": func(r *trial) error {
			fetches := summarize(r, r.scope)
			session, err := tf.NewSession(r.scope.Graph(), nil)
			require.NoError(r.t, err)
			defer session.Close()
			_, err = session.NewPartialRun(nil, fetches, nil)
			return err
		},
		"eager": func(r *trial) error {
			e := newEager(r.t)
			i, g := e.handle(ids), e.handle(gradients)
			_, err := e.execute(name, map[string]any{"max_splits": 1, "num_buckets": 1}, i, g, g, tf.TensorHandles{i})
			return err
		},
	} {
		t.Run(way, func(t *testing.T) {
			err := run(newTrial(t))
			require.ErrorIs(t, err, errors.ErrUnsupported)
			assert.ErrorContains(t, err, fmt.Sprintf("TensorFlow %s defines the op %s but has no kernel for it", tf.Version(), name))
			assert.ErrorContains(t, err, "libtensorflow 2.8.0")
		})
	}

	t.Run("a wrong dtype is another matter", func(t *testing.T) {
		e := newEager(t)
		_, err := e.execute("Round", nil, e.handle(decode[value](t, []byte(`"complex64[] 1,1"`))))
		require.ErrorContains(t, err, "kernels registered")
		assert.NotErrorIs(t, err, errors.ErrUnsupported)
	})
}

// A forest is an ensemble over two features of two buckets, with one example for each pair of buckets.
// No current Python can run these ops, so the expected values are arithmetic.
type forest struct {
	*trial
	session  *tf.Session
	handle   tf.Output
	features []tf.Output
}

func newForest(t *testing.T) *forest {
	f := &forest{trial: newTrial(t)}
	s := f.scope
	f.handle = op.BoostedTreesEnsembleResourceHandleOp(s)
	f.features = []tf.Output{op.Const(s, []int32{0, 0, 1, 1}), op.Const(s, []int32{0, 1, 0, 1})}
	var err error
	f.session, err = tf.NewSession(s.Graph(), nil)
	require.NoError(t, err)
	t.Cleanup(func() { f.session.Close() })
	f.do(op.BoostedTreesCreateEnsemble(s, f.handle, op.Const(s, int64(0)), op.Const(s, "")))
	return f
}

func (f *forest) do(target *tf.Operation) {
	require.NoError(f.t, f.scope.Err())
	_, err := f.session.Run(nil, nil, []*tf.Operation{target})
	require.NoError(f.t, err)
}

func (f *forest) get(output tf.Output) any {
	require.NoError(f.t, f.scope.Err())
	results, err := f.session.Run(nil, []tf.Output{output}, nil)
	require.NoError(f.t, err)
	defer results[0].Close()
	return results[0].Value()
}

func (f *forest) number(x float32) tf.Output { return op.Const(f.scope, x) }

func (f *forest) logits() tf.Output { return op.BoostedTreesPredict(f.scope, f.handle, f.features, 1) }

func (f *forest) predicts(want ...float32) {
	f.t.Helper()
	assert.InDeltaSlice(f.t, want, f.get(op.Squeeze(f.scope, f.logits())), 1e-5)
}

// The ways to prune splits that lose more than they gain.
const (
	noPruning = iota
	prePruning
	postPruning
)

type boosting struct {
	labels               [][]float32
	depth                int32
	rate, l2, complexity float32
	pruning              int64
}

// grow returns the operation that adds a layer, to lessen the squared error.
func (f *forest) grow(b boosting, v2 bool) *tf.Operation {
	s := f.scope
	const splits, buckets = 7, 2
	roots := op.Const(s, []int32{0, 0, 0, 0})
	_, _, nodes := op.BoostedTreesTrainingPredict(s, f.handle, roots, op.Const(s, []int32{-1, -1, -1, -1}), f.features, 1)
	_, _, _, _, layer := op.BoostedTreesGetEnsembleStates(s, f.handle)
	gradients := op.Sub(s, f.logits(), op.Const(s, b.labels))
	hessians := op.OnesLike(s, gradients)
	zero, l2, complexity := f.number(0), f.number(b.l2), f.number(b.complexity)
	depth, rate, ids := op.Const(s, b.depth), f.number(b.rate), op.Const(s, []int32{0, 1})
	if !v2 {
		stats := op.Unpack(s, op.BoostedTreesMakeStatsSummary(s, nodes, gradients, hessians, f.features, splits, buckets), 2)
		nodes, gains, thresholds, left, right := op.BoostedTreesCalculateBestGainsPerFeature(s, layer, stats, zero, l2, complexity, zero, splits)
		return op.BoostedTreesUpdateEnsemble(s, f.handle, ids, nodes, gains, thresholds, left, right, depth, rate, b.pruning)
	}
	var stats []tf.Output
	for _, feature := range f.features {
		column := op.Reshape(s, feature, op.Const(s, []int32{4, 1}))
		stats = append(stats, op.BoostedTreesAggregateStats(s, nodes, gradients, hessians, column, splits, buckets))
	}
	kinds := op.Const(s, []string{"inequality", "inequality"})
	nodes, gains, ids, dimensions, thresholds, left, right, kinds := op.BoostedTreesCalculateBestFeatureSplitV2(s, layer, stats, kinds, ids, zero, l2, complexity, zero, 1)
	one := func(output tf.Output) []tf.Output { return []tf.Output{output} }
	return op.BoostedTreesUpdateEnsembleV2(s, f.handle, one(ids), one(dimensions), one(nodes), one(gains), one(thresholds),
		one(left), one(right), one(kinds), depth, rate, op.Const(s, int32(b.pruning)))
}

func TestOldRuntimeBoostsTrees(t *testing.T) {
	needOldRuntime(t)
	// A leaf adds rate * sum(residuals) / (examples + l2). Feature 0 explains more of these labels than feature 1.
	labels := [][]float32{{1}, {3}, {9}, {15}}
	for name, test := range map[string]struct {
		boosting
		// layers holds the predictions after each update.
		layers    [][]float32
		finalized int32
	}{
		"two layers":    {boosting{labels: labels, depth: 2, rate: 1}, [][]float32{{2, 2, 12, 12}, {1, 3, 9, 15}}, 1},
		"two stumps":    {boosting{labels: labels, depth: 1, rate: 1}, [][]float32{{2, 2, 12, 12}, {0, 4, 10, 14}}, 2},
		"learning rate": {boosting{labels: labels, depth: 2, rate: 0.5}, [][]float32{{1, 1, 6, 6}, {1, 2, 7.5, 10.5}}, 1},
		"l2":            {boosting{labels: labels, depth: 2, rate: 1, l2: 2}, [][]float32{{1, 1, 6, 6}}, 0},
		// The second layer's splits gain 2 and 18, and each costs 10.
		"pre-pruning": {
			boosting{labels: labels, depth: 2, rate: 1, complexity: 10, pruning: prePruning},
			[][]float32{{2, 2, 12, 12}, {2, 2, 9, 15}}, 1,
		},
		"post-pruning": {
			boosting{labels: labels, depth: 2, rate: 1, complexity: 10, pruning: postPruning},
			[][]float32{{2, 2, 12, 12}, {2, 2, 9, 15}}, 1,
		},
		"no pruning": {
			boosting{labels: labels, depth: 2, rate: 1, complexity: 10, pruning: noPruning},
			[][]float32{{2, 2, 12, 12}, {1, 3, 9, 15}}, 1,
		},
	} {
		for version, v2 := range map[string]bool{"v1": false, "v2": true} {
			t.Run(name+"/"+version, func(t *testing.T) {
				f := newForest(t)
				grow := f.grow(test.boosting, v2)
				for _, want := range test.layers {
					f.do(grow)
					f.predicts(want...)
				}
				stamp, _, finalized, attempted, _ := op.BoostedTreesGetEnsembleStates(f.scope, f.handle)
				assert.EqualValues(t, len(test.layers), f.get(stamp))
				assert.EqualValues(t, len(test.layers), f.get(attempted))
				assert.Equal(t, test.finalized, f.get(finalized))

				_, saved := op.BoostedTreesSerializeEnsemble(f.scope, f.handle)
				restored := newForest(t)
				s := restored.scope
				restored.do(op.BoostedTreesDeserializeEnsemble(s, restored.handle, op.Const(s, int64(1)), op.Const(s, f.get(saved))))
				restored.predicts(test.layers[len(test.layers)-1]...)
			})
		}
	}

	t.Run("centred bias", func(t *testing.T) {
		f := newForest(t)
		gradient, hessian := op.Const(f.scope, [][]float32{{-6}}), op.Const(f.scope, [][]float32{{2}})
		assert.Equal(t, true, f.get(op.BoostedTreesCenterBias(f.scope, f.handle, gradient, hessian, f.number(1), f.number(2))))
		f.predicts(1.25, 1.25, 1.25, 1.25) // (6 - l1) / (2 + l2)
	})
}
