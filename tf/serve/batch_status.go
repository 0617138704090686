package serve

import (
	"sync/atomic"

	"github.com/tflow-go/tflow/tf"
)

// A BatchState says whether a signature's calls are merged, and on what grounds.
type BatchState string

const (
	// BatchProved merges calls, since the graph shows that rows are independent.
	BatchProved BatchState = "proved"
	// BatchOnTrial runs calls both merged and alone, and gives callers the answers
	// from running alone. It is the first state of a graph that shows nothing either way.
	BatchOnTrial BatchState = "on trial"
	// BatchPassed merges calls, since both ways agreed in the trial. Some batches are still compared.
	BatchPassed BatchState = "passed"
	// BatchEnded runs calls one by one, since merging was seen to change an answer.
	BatchEnded BatchState = "ended by a mismatch"
	// BatchNotMerged runs calls one by one, since the graph mixes rows or the signature has no [Batcher].
	BatchNotMerged BatchState = "not merged"
	// BatchOverridden merges calls unchecked, because of [BatchOptions.AssumeIndependentRows].
	BatchOverridden BatchState = "overridden"
)

// BatchStatus describes how a signature's calls are run.
type BatchStatus struct {
	State BatchState
	// Analysis is the verdict on the graph, with the node that decided it.
	Analysis tf.RowAnalysis
	// Err is the mismatch if State is BatchEnded. For a signature of a
	// [Server] that has no Batcher, it says why not.
	Err error
}

// Status says whether b merges calls now, and why.
func (b *Batcher) Status() BatchStatus {
	if b == nil || b.fn == nil {
		return BatchStatus{State: BatchNotMerged, Err: invalidf("the Batcher is nil")}
	}
	status := BatchStatus{State: b.state(), Analysis: b.analysis}
	if status.State == BatchEnded {
		status.Err = b.mismatch.get()
	}
	return status
}

func (b *Batcher) state() BatchState {
	switch {
	case b.options.AssumeIndependentRows:
		return BatchOverridden
	case b.analysis.Verdict == tf.RowsMixed:
		return BatchNotMerged
	case b.mismatch.get() != nil:
		return BatchEnded
	case b.trial == nil:
		return BatchProved
	case b.trial.passed.Load():
		return BatchPassed
	}
	return BatchOnTrial
}

// mayMerge reports whether calls may run together, if only to be compared.
func (b *Batcher) mayMerge() bool {
	return b.options.AssumeIndependentRows || b.analysis.Verdict != tf.RowsMixed && b.mismatch.get() == nil
}

// A firstMismatch holds the error that ended batching. The batchers of a
// version share one, so that a mismatch in any signature stops them all.
type firstMismatch struct{ err atomic.Pointer[error] }

// set stores err unless there is one already, and reports whether it did.
func (m *firstMismatch) set(err error) bool { return m.err.CompareAndSwap(nil, &err) }

func (m *firstMismatch) get() error {
	if err := m.err.Load(); err != nil {
		return *err
	}
	return nil
}
