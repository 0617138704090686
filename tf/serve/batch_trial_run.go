package serve

import (
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/tflow-go/tflow/internal/status"
	"github.com/tflow-go/tflow/tf"
)

// runUnproved is run for a Batcher that has a trial. Callers get merged answers only from a batch that the trial trusts.
func (b *Batcher) runUnproved(key string, calls []*batchedCall, rows, size int) {
	isMerged := len(calls) > 1 || size > rows
	trusted := isMerged && b.trial.trusts(key, rows, size)
	switch {
	case trusted && !b.trial.samplesNext():
		b.runMerged(key, calls, rows, size)
	case trusted || b.layout.couldShowMixing(calls):
		b.runBothWays(key, calls, rows, size)
	default:
		b.runApart(calls, func(c *batchedCall) {
			if c.err == nil {
				b.checkShapes(key, c.outputs, c.rows)
			}
		})
	}
}

// runBothWays runs the calls as one batch and then each alone. Callers get the answers from running alone.
func (b *Batcher) runBothWays(key string, calls []*batchedCall, rows, size int) {
	merged, err := b.executeInTurn(calls, rows, size)
	if err != nil || !b.checkShapes(key, merged, size) {
		// A batch that fails is no mismatch: it gives nobody a wrong answer, and one bad input may be the cause.
		b.runApart(calls, nil)
		return
	}
	firstRows, next := make(map[*batchedCall]int, len(calls)), 0
	for _, c := range calls {
		firstRows[c] = next
		next += c.rows
	}
	var mu sync.Mutex
	var agreed []*batchedCall
	b.runApart(calls, func(c *batchedCall) {
		if isPassingTrouble(c.err) {
			return
		}
		if err := b.compare(c, merged, firstRows[c]); err != nil {
			b.endBatching(fmt.Errorf("in a batch of %d rows, %w", size, err))
			return
		}
		mu.Lock()
		defer mu.Unlock()
		agreed = append(agreed, c)
	})
	if b.mayMerge() && b.layout.couldShowMixing(agreed) && b.trial.agree(key, rows, size) && b.onPass != nil {
		b.onPass()
	}
}

// compare returns an error if c's result from running alone differs from its rows of merged.
// The error holds no value of the call's, since it goes to the log.
func (b *Batcher) compare(c *batchedCall, merged []block, firstRow int) error {
	if c.err != nil {
		return fmt.Errorf("a call succeeded that fails alone with the code %s", tf.CodeOf(c.err).String())
	}
	for i, alone := range c.outputs {
		own := merged[i].rows(firstRow, c.rows)
		own.setRows(c.rows)
		if err := b.comparers[i].compare(own, alone); err != nil {
			return fmt.Errorf("output %q of a call %w", b.layout.outputs[i], err)
		}
	}
	return nil
}

// isPassingTrouble reports whether err comes from the moment of a run, and so says nothing about its inputs.
func isPassingTrouble(err error) bool {
	switch tf.CodeOf(err) {
	case tf.Canceled, tf.DeadlineExceeded, tf.ResourceExhausted, tf.Unavailable:
		return true
	}
	return errors.Is(err, tf.ErrClosed)
}

// checkShapes reports whether a run's outputs can be split by rows, and ends batching if not.
func (b *Batcher) checkShapes(key string, outputs []block, rows int) bool {
	err := b.trial.checkShapes(key, b.layout.outputs, outputs, rows)
	if err != nil {
		b.endBatching(err)
	}
	return err == nil
}

func (b *Batcher) endBatching(cause error) {
	err := status.Errorf(status.FailedPrecondition, "merging calls changes the answers of signature %q: %w", b.fn.Name(), cause)
	if b.mismatch.set(err) && b.onMismatch != nil {
		b.onMismatch(err)
	}
}

// couldShowMixing reports whether agreement on these calls is evidence. It is
// not if they are one call, or copies of one call or of one row, since most ways
// of mixing rows leave such a batch as it is.
func (l *layout) couldShowMixing(calls []*batchedCall) bool {
	if len(calls) < 2 {
		return false
	}
	callsDiffer, rowsDiffer := false, false
	for i := range l.inputs {
		first := calls[0].inputs[i]
		if !l.isMerged(i, &first) {
			continue
		}
		firstRow := first.rows(0, 1)
		for _, c := range calls {
			callsDiffer = callsDiffer || !c.inputs[i].hasElementsOf(first)
			for row := 0; row < c.rows && !rowsDiffer; row++ {
				rowsDiffer = !c.inputs[i].rows(row, 1).hasElementsOf(firstRow)
			}
		}
	}
	return callsDiffer && rowsDiffer
}

func (k block) hasElementsOf(other block) bool {
	return string(k.raw) == string(other.raw) && slices.Equal(k.text, other.text)
}
