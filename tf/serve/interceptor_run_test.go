package serve

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tflow-go/tflow/tf"
)

// A runCollector passes on each Run.
type runCollector chan Run

func (runCollector) Begin(ctx context.Context, _ Request) (context.Context, error) { return ctx, nil }
func (runCollector) BeforeRun(context.Context, Request) error                      { return nil }
func (runCollector) End(context.Context, Request, error)                           {}
func (c runCollector) AfterRun(_ context.Context, _ Request, run Run)              { c <- run }

func TestRunsTellQueueingFromRunning(t *testing.T) {
	runs := make(runCollector, 8)
	s := serveFixture(t, "affine", ModelConfig{Batching: &BatchOptions{Workers: 1, MaxBatchSize: 8}}, func(o *ServerOptions) { o.Interceptor = runs })
	b := s.batcher("")
	g := holdWorker(t, b, withX([]float32{1}))
	var calls sync.WaitGroup
	queue := func(ctx context.Context, rows int) {
		before := b.Stats().Queued
		calls.Go(func() { _, _ = callWith(ctx, s.Model("m"), "x", make([]float32, rows)) })
		eventually(t, func() bool { return b.Stats().Queued > before })
	}
	leaving, leave := context.WithCancel(t.Context())
	queue(leaving, 1)
	queue(t.Context(), 2)
	queue(t.Context(), 3)
	leave()
	left := <-runs
	assert.ErrorIs(t, left.Err, tf.Canceled)
	assert.NotZero(t, left.Queued)
	assert.Zero(t, left.Started)

	opened := time.Now()
	g.open()
	calls.Wait()
	for range 2 {
		run := <-runs
		require.NoError(t, run.Err)
		assert.Equal(t, 5, run.BatchSize)
		assert.NotZero(t, run.Queued)
		assert.IsNonDecreasing(t, []time.Time{run.Queued, opened, run.Started, run.Ended})
	}

	_, err := callWith(t.Context(), s.Model("m"), "x", make([]float32, 9))
	require.NoError(t, err)
	large := <-runs
	assert.NotZero(t, large.Started)
	assert.Zero(t, large.BatchSize, "it ran alone")
}
