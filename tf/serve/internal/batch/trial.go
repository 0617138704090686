package batch

import (
	"encoding/binary"
	"fmt"
	"hash/maphash"
	"sync"
	"sync/atomic"
)

const (
	// trialAgreements is how many batches must agree with their calls run alone before a trial is passed.
	trialAgreements = 16
	// samplePeriod says that one batch in this many is compared after the trial.
	samplePeriod = 64
	// sizeGrowth is how many times larger than any compared batch another may be, and still be trusted.
	sizeGrowth = 2
	// maxInputKinds bounds a trial's memory. A kind that was forgotten is compared again.
	maxInputKinds = 1024
)

// A trial decides which batches may be merged, for a graph that does not show
// whether its rows are independent. It remembers what has been compared so far.
// It is safe for concurrent use.
type trial struct {
	passed atomic.Bool
	seed   maphash.Seed

	mu         sync.Mutex
	agreements int
	// trusted counts the batches that needed no comparison, in order to sample them.
	trusted int
	// kinds is indexed by the hash of a batch's key.
	kinds map[uint64]*inputKind
}

// An inputKind is what a trial knows of the calls that can share a batch: those
// with the same dimensions after the first, and the same values of unmerged inputs.
// Agreement on one kind says little of another, since a scalar may choose a branch.
type inputKind struct {
	// outputDims is the hash of the outputs' dimensions after the first.
	outputDims uint64
	// largest is the size of the largest batch that agreed, and padded is whether any had padding.
	largest int
	padded  bool
}

func newTrial() *trial { return &trial{seed: maphash.MakeSeed(), kinds: map[uint64]*inputKind{}} }

// trusts reports whether the trial is passed, and a batch like this one has agreed.
func (t *trial) trusts(key string, rows, size int) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	kind := t.kinds[maphash.String(t.seed, key)]
	return t.passed.Load() && kind != nil && size <= sizeGrowth*kind.largest && (size == rows || kind.padded)
}

// hasAgreedOn reports whether a batch of any size with this key has agreed.
func (t *trial) hasAgreedOn(key string) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	kind := t.kinds[maphash.String(t.seed, key)]
	return kind != nil && kind.largest > 0
}

// samplesNext reports whether it is the turn of a trusted batch to be compared anyway.
func (t *trial) samplesNext() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.trusted++
	return t.trusted%samplePeriod == 0
}

// agree records a batch that matched its calls run alone, and reports whether that passed the trial.
func (t *trial) agree(key string, rows, size int) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if kind := t.kinds[maphash.String(t.seed, key)]; kind != nil {
		kind.largest, kind.padded = max(kind.largest, size), kind.padded || size > rows
	}
	t.agreements++
	return t.agreements >= trialAgreements && t.passed.CompareAndSwap(false, true)
}

// checkShapes returns an error if the outputs of a run, merged or alone, cannot be split by rows. Each
// needs a row for each input row, and the same other dimensions as in earlier runs on inputs of this kind.
// If those dimensions depend on values, merging would stretch one caller's rows to fit another's.
func (t *trial) checkShapes(key string, names []string, shapes [][]int64, rows int) error {
	var dims []byte
	for i, shape := range shapes {
		if len(shape) == 0 || shape[0] != int64(rows) {
			return fmt.Errorf("output %q has shape %v for %d input rows", names[i], shape, rows)
		}
		dims = append(dims, byte(len(shape)))
		for _, size := range shape[1:] {
			dims = binary.AppendVarint(dims, size)
		}
	}
	id, outputDims := maphash.String(t.seed, key), maphash.Bytes(t.seed, dims)

	t.mu.Lock()
	defer t.mu.Unlock()
	kind := t.kinds[id]
	if kind == nil {
		t.makeRoom()
		t.kinds[id] = &inputKind{outputDims: outputDims}
	} else if kind.outputDims != outputDims {
		return fmt.Errorf("the dimensions after the first of the outputs %q depend on the inputs' values or on the batch's size", names)
	}
	return nil
}

// makeRoom forgets an arbitrary kind if there are too many.
func (t *trial) makeRoom() {
	for id := range t.kinds {
		if len(t.kinds) < maxInputKinds {
			return
		}
		delete(t.kinds, id)
	}
}
