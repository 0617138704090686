package serve

import (
	"context"
	"runtime"
	"time"

	"github.com/tflow-go/tflow/internal/status"
)

// A batchedCall has its own copy of its inputs, since its caller may leave at any time.
type batchedCall struct {
	ctx    context.Context
	rows   int
	inputs []block
	// space holds the elements of small inputs.
	space []byte
	// usesDefaultRows is set if the call leaves out an input that has rows. The
	// input's default would not grow with a batch, so the call must run alone.
	usesDefaultRows bool
	// answered, if not nil, is closed once the call has run alone, so that its caller need not wait for the rest of the batch.
	answered chan struct{}

	// A worker sets these before it closes answered or the batch's done. With neither err nor outputs, the call is to run alone.
	err     error
	outputs []block
	// firstRow is where the call's rows begin in outputs, or wholeOutputs.
	firstRow int
}

const wholeOutputs = -1

func (b *Batcher) newCall(ctx context.Context) *batchedCall {
	c, _ := b.spareCalls.Get().(*batchedCall)
	if c == nil {
		const smallInput = 8
		c = &batchedCall{inputs: make([]block, len(b.layout.inputs)), space: make([]byte, smallInput*len(b.layout.inputs))}
	}
	c.ctx = ctx
	return c
}

// recycle takes a call whose batch is done.
func (b *Batcher) recycle(c *batchedCall) {
	clear(c.inputs)
	*c = batchedCall{inputs: c.inputs, space: c.space}
	b.spareCalls.Put(c)
}

// A batch is calls with one key. Until it is sealed, the Batcher's lock guards it.
type batch struct {
	key      string
	calls    []*batchedCall
	rows     int
	openedAt time.Time
	isReady  bool
	// ready is closed when the batch should wait no longer, and done when all its calls have their results.
	ready, done chan struct{}
}

func (batch *batch) hurry() {
	if !batch.isReady {
		batch.isReady = true
		close(batch.ready)
	}
}

// admit takes room in the queue, under the lock. An empty queue takes a call of any size.
func (b *Batcher) admit(rows int) error {
	switch {
	case b.closed:
		return status.Wrapf(status.ErrClosed, "batcher")
	case b.queued > 0 && rows > b.options.MaxQueue-b.queued:
		return status.Errorf(status.Unavailable, "%w: %d rows are waiting, of at most %d", ErrOverloaded, b.queued, b.options.MaxQueue)
	}
	b.queued += rows
	return nil
}

func (b *Batcher) enqueue(c *batchedCall, key []byte) (*batch, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if err := b.admit(c.rows); err != nil {
		return nil, err
	}
	joined := b.open[string(key)]
	if joined != nil && joined.rows+c.rows > b.options.MaxBatchSize {
		b.seal(joined)
		joined = nil
	}
	if joined == nil {
		joined = &batch{key: string(key), openedAt: time.Now(), ready: make(chan struct{}), done: make(chan struct{})}
		b.open[joined.key], b.waiting = joined, append(b.waiting, joined)
		if b.workers < b.options.Workers {
			b.workers++
			b.busy.Go(b.work)
		}
	}
	joined.calls, joined.rows = append(joined.calls, c), joined.rows+c.rows
	if joined.rows == b.options.MaxBatchSize {
		b.seal(joined)
	} else if wait := b.options.MaxWait; wait > 0 {
		if deadline, ok := c.ctx.Deadline(); ok && time.Until(deadline)/2 < wait {
			joined.hurry()
		}
	}
	return joined, nil
}

// seal is called under the lock, any number of times.
func (b *Batcher) seal(batch *batch) {
	if b.open[batch.key] == batch {
		delete(b.open, batch.key)
		batch.hurry()
	}
}

// work runs batches until none waits, so an idle Batcher has no goroutine.
func (b *Batcher) work() {
	b.mu.Lock()
	defer b.mu.Unlock()
	for len(b.waiting) > 0 {
		batch := b.waiting[0]
		b.waiting[0], b.waiting = nil, b.waiting[1:]
		b.gather(batch)
		b.seal(batch)
		b.queued -= batch.rows
		b.mu.Unlock()
		b.run(batch.key, batch.calls)
		b.mu.Lock()
		if len(batch.calls) > 1 {
			b.crowdedAt = time.Now()
		}
		close(batch.done)
	}
	b.workers--
}

// gather lets more calls join a batch, and lets go of the lock meanwhile.
func (b *Batcher) gather(batch *batch) {
	// Callers that are ready to run would otherwise find the batch gone, each in turn.
	for seen := 0; seen < len(batch.calls) && b.open[batch.key] == batch; {
		seen = len(batch.calls)
		b.mu.Unlock()
		runtime.Gosched()
		b.mu.Lock()
	}
	wait := b.options.MaxWait
	if wait == 0 || batch.isReady || !b.mayMergeWith(batch.calls[0]) {
		return
	}
	if len(batch.calls) == 1 && b.workers == 1 && batch.openedAt.Sub(b.crowdedAt) > min(wait, crowdMemory) {
		return
	}
	b.mu.Unlock()
	defer b.mu.Lock()
	timer := time.NewTimer(wait - time.Since(batch.openedAt))
	defer timer.Stop()
	select {
	case <-batch.ready:
	case <-timer.C:
	}
}

// crowdMemory is how long the callers of a batch are expected to come back.
const crowdMemory = 10 * time.Millisecond
