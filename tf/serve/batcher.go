package serve

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tflow-go/tflow/internal/status"
	"github.com/tflow-go/tflow/tf"
)

// A Batcher merges concurrent calls of a [tf.Func] along the first dimension,
// which spreads the fixed cost of a run over many callers. It is safe for
// concurrent use.
//
// Merging is safe only if each output row depends on its own input row alone,
// so a Batcher asks [tf.Func.AnalyzeRows]. If the graph mixes rows, calls run one
// by one. If it shows nothing either way, calls run both merged and alone until
// the two have agreed often enough. [Batcher.Status] says which applies.
//
// A batch that fails or is compared runs again in parts, so the model should have no side effects.
type Batcher struct {
	fn      *tf.Func
	layout  layout
	options BatchOptions
	// observe, if set before the first call, gets the rows of each run, without padding.
	observe func(rows int)

	analysis tf.RowAnalysis
	mismatch *firstMismatch
	// trial is nil unless the graph is unproved. With it comes a comparer for each output.
	trial     *trial
	comparers []outputComparer
	// onPass and onMismatch, if set before the first call, are each called at most once.
	onPass     func()
	onMismatch func(error)
	// turns holds a token for each run in progress. It keeps their number within
	// Workers when a worker runs the calls of its batch side by side.
	turns chan struct{}

	spareCalls sync.Pool

	mu     sync.Mutex
	closed bool
	// waiting holds the batches that no worker has taken, oldest first, and open those that can still grow.
	waiting []*batch
	open    map[string]*batch
	queued  int
	workers int
	// crowdedAt is when a batch of several calls last ended.
	crowdedAt time.Time
	busy      sync.WaitGroup

	// usualTime is that of the slowest recent batch.
	usualTime     atomic.Int64
	batches, rows atomic.Int64
}

// NewBatcher returns a Batcher for fn, whose inputs and outputs must be dense
// and whose outputs must have a first dimension of any size. An input that is a
// scalar, or has a fixed first dimension, is not merged: only calls that agree
// on its value share a batch. A graph that mixes rows is no error.
func NewBatcher(fn *tf.Func, options BatchOptions) (*Batcher, error) {
	if fn == nil {
		return nil, fail("new batcher", invalidf("the Func is nil"))
	}
	b := &Batcher{fn: fn, open: map[string]*batch{}, mismatch: new(firstMismatch)}
	var err error
	if b.options, err = options.resolve(); err != nil {
		return nil, fail("new batcher", err)
	}
	if b.layout, err = layoutOf(fn.Signature()); err != nil {
		return nil, fail("new batcher for "+fn.Name(), err)
	}
	b.turns, b.analysis = make(chan struct{}, b.options.Workers), fn.AnalyzeRows()
	if b.analysis.Verdict == tf.RowsUnproved && !options.AssumeIndependentRows {
		b.trial, b.comparers = newTrial(), make([]outputComparer, len(b.layout.outputs))
	}
	return b, nil
}

// Call is [tf.Func.Call], in a batch with the calls whose inputs differ only in
// their first dimension. It returns as soon as ctx ends, and fails with
// [ErrOverloaded] if the queue is full. Another caller's bad input does not fail it.
func (b *Batcher) Call(ctx context.Context, inputs tf.Tensors) (tf.Tensors, error) {
	if b == nil || b.fn == nil {
		return nil, fail("call", invalidf("the Batcher is nil"))
	}
	if ctx == nil || ctx.Err() != nil {
		return b.fn.Call(ctx, inputs) // It says what is wrong with the context.
	}
	var space [256]byte
	c := b.newCall(ctx)
	key, ok := b.layout.capture(c, inputs, space[:0], b.options.MaxBatchSize)
	if !ok {
		return b.callAlone(ctx, inputs, c.rows, true)
	}
	if b.trial != nil || !b.mayMergeWith(c) {
		c.answered = make(chan struct{})
	}
	batch, err := b.enqueue(c, key)
	if err != nil {
		return nil, fail("call "+b.fn.Name(), err)
	}
	select {
	case <-batch.done:
		defer b.recycle(c)
	case <-c.answered: // The worker may still read c, so it is not recycled.
	case <-ctx.Done():
		return nil, fail("call "+b.fn.Name(), status.OfContext(ctx))
	}
	switch {
	case c.err != nil:
		return nil, c.err
	case c.outputs == nil:
		return b.callAlone(ctx, inputs, c.rows, false)
	}
	outputs, err := b.layout.deliver(c)
	return outputs, fail("call "+b.fn.Name(), err)
}

// callAlone runs a call on its own goroutine. It counts as queued meanwhile, so that such calls are bounded too.
func (b *Batcher) callAlone(ctx context.Context, inputs tf.Tensors, rows int, isNew bool) (tf.Tensors, error) {
	rows = min(max(rows, 1), mostRows)
	b.mu.Lock()
	var err error
	if isNew {
		err = b.admit(rows)
	} else {
		b.queued += rows
	}
	b.mu.Unlock()
	if err != nil {
		return nil, fail("call "+b.fn.Name(), err)
	}
	defer func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.queued -= rows
	}()
	b.count(rows)
	return b.fn.Call(ctx, inputs)
}

func (b *Batcher) count(rows int) {
	b.batches.Add(1)
	b.rows.Add(int64(rows))
	if b.observe != nil {
		b.observe(rows)
	}
}

// BatchStats describe the work of a [Batcher].
type BatchStats struct {
	// Queued is the number of rows that now count against [BatchOptions.MaxQueue].
	Queued int
	// Batches counts the runs of the model so far, and Rows their rows without
	// padding. A batch that is compared counts both merged and as its calls alone.
	Batches, Rows int64
}

// Stats returns the current figures.
func (b *Batcher) Stats() BatchStats {
	if b == nil {
		return BatchStats{}
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	return BatchStats{Queued: b.queued, Batches: b.batches.Load(), Rows: b.rows.Load()}
}

// Close refuses new calls, and waits for the queued batches to run. To cancel
// those instead, close the model first. Close may be called again.
func (b *Batcher) Close() error {
	if b != nil {
		b.mu.Lock()
		b.closed = true
		for _, batch := range b.open {
			b.seal(batch)
		}
		b.mu.Unlock()
		b.busy.Wait()
	}
	return nil
}
