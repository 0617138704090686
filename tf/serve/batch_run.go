package serve

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/tflow-go/tflow/tf"
)

// run stores the result of each call of a batch, in whichever way is safe. A
// call that is left with no result is run again by its caller, alone.
func (b *Batcher) run(key string, calls []*batchedCall) {
	calls = slices.DeleteFunc(slices.Clone(calls), func(c *batchedCall) bool { return c.ctx.Err() != nil })
	if len(calls) == 0 {
		return
	}
	rows := 0
	for _, c := range calls {
		rows += c.rows
	}
	switch size := b.options.padded(rows); {
	case !b.mayMergeWith(calls[0]):
		b.runApart(calls, nil)
	case b.trial != nil:
		b.runUnproved(key, calls, rows, size)
	default:
		b.runMerged(key, calls, rows, size)
	}
}

// mayMergeWith is mayMerge for the batch of c. The calls of a batch all leave out the same inputs.
func (b *Batcher) mayMergeWith(c *batchedCall) bool { return b.mayMerge() && !c.usesDefaultRows }

// runMerged executes calls as one batch of size rows, and stores each call's rows of the outputs.
// If the batch fails, it retries each half, so that one bad input fails only its own call.
func (b *Batcher) runMerged(key string, calls []*batchedCall, rows, size int) {
	outputs, err := b.executeInTurn(calls, rows, size)
	if err == nil && b.trial != nil {
		b.checkShapes(key, outputs, size)
	}
	switch {
	case len(calls) == 1 && size == rows:
		calls[0].outputs, calls[0].firstRow, calls[0].err = outputs, wholeOutputs, err
	case !b.mayMerge(): // A mismatch was found in this run, or during it.
		b.runApart(calls, nil)
	case err == nil && allHaveRows(outputs, size):
		next := 0
		for _, c := range calls {
			c.outputs, c.firstRow = outputs, next
			next += c.rows
		}
	case err != nil && len(calls) > 1 && !errors.Is(err, tf.DeadlineExceeded) && !errors.Is(err, tf.ErrClosed):
		b.run(key, calls[:len(calls)/2])
		b.run(key, calls[len(calls)/2:])
	}
}

// runApart runs each call alone and unpadded, as many at once as there are free
// turns, and answers each as it ends. If inspect is not nil, it first sees each call that ran.
func (b *Batcher) runApart(calls []*batchedCall, inspect func(*batchedCall)) {
	runOne := func(c *batchedCall) {
		if c.ctx.Err() != nil {
			<-b.turns
			return
		}
		b.count(c.rows)
		c.outputs, c.err = b.execute([]*batchedCall{c}, c.rows)
		c.firstRow = wholeOutputs
		<-b.turns
		if inspect != nil {
			inspect(c)
		}
		if c.answered != nil {
			close(c.answered)
		}
	}
	var running sync.WaitGroup
	for i, c := range calls {
		b.turns <- struct{}{}
		if i < len(calls)-1 {
			running.Go(func() { runOne(c) })
		} else {
			runOne(c)
		}
	}
	running.Wait()
}

// executeInTurn is execute, once fewer than Workers runs are going on.
func (b *Batcher) executeInTurn(calls []*batchedCall, rows, size int) ([]block, error) {
	b.turns <- struct{}{}
	defer func() { <-b.turns }()
	b.count(rows)
	return b.execute(calls, size)
}

// execute runs the model once, on the calls' inputs joined and padded to size rows.
func (b *Batcher) execute(calls []*batchedCall, size int) ([]block, error) {
	inputs, err := b.layout.merge(calls, size)
	if err != nil {
		return nil, fail("call "+b.fn.Name(), err)
	}
	defer inputs.Close()
	ctx, began := context.Background(), time.Now()
	if len(calls) == 1 {
		ctx = calls[0].ctx
	} else if earliest, ok := earliestDeadline(calls); ok {
		// One input may make the model loop for ever. Stopping halfway leaves the other calls time to run alone.
		const slack = 4
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, max(earliest.Sub(began)/2, slack*time.Duration(b.usualTime.Load())))
		defer cancel()
	}
	outputs, err := b.fn.Call(ctx, inputs)
	if err != nil {
		return nil, err
	}
	defer outputs.Close()
	// The first run builds the executor, and says nothing of the others.
	if took := int64(time.Since(began)); b.batches.Load() > 1 {
		b.usualTime.Store(max(took, b.usualTime.Load()/8*7))
	}
	blocks, err := b.layout.collect(outputs)
	return blocks, fail("call "+b.fn.Name(), err)
}

func allHaveRows(outputs []block, rows int) bool {
	return !slices.ContainsFunc(outputs, func(o block) bool { return len(o.shape) == 0 || o.shape[0] != int64(rows) })
}

func earliestDeadline(calls []*batchedCall) (earliest time.Time, ok bool) {
	for _, c := range calls {
		if deadline, has := c.ctx.Deadline(); has && (!ok || deadline.Before(earliest)) {
			earliest, ok = deadline, true
		}
	}
	return earliest, ok
}
