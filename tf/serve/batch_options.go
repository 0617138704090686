package serve

import (
	"cmp"
	"runtime"
	"slices"
	"time"
)

const (
	defaultMaxBatchSize = 128
	// defaultQueuedBatches is the default MaxQueue, in full batches.
	defaultQueuedBatches = 10
	// mostRows bounds every count of rows, far from overflow.
	mostRows = 1 << 24
)

// BatchOptions tune a [Batcher]. The zero value suits most models. Sizes count
// rows, the first dimension of the inputs.
type BatchOptions struct {
	// MaxBatchSize is the most rows in a batch. A larger call runs by itself.
	// Zero means the last of AllowedSizes, or else 128.
	MaxBatchSize int
	// MaxWait is how long a batch may wait to fill while a worker is free. With
	// zero, calls gather only while they must wait anyway. A call that overlaps
	// no other never waits, nor does one whose deadline is within twice MaxWait.
	MaxWait time.Duration
	// AllowedSizes, if set, are the only sizes of batches, in rising order. A
	// batch is padded to the next one with copies of one of its rows. This
	// bounds the shapes that XLA compiles.
	AllowedSizes []int
	// MaxQueue is the most rows that may wait. A call beyond that fails at once
	// with [ErrOverloaded]. Zero means ten full batches.
	MaxQueue int
	// Workers is how many batches, or calls that are not merged, may run at once. Zero means GOMAXPROCS.
	Workers int
	// AssumeIndependentRows merges calls whatever [tf.Func.AnalyzeRows] says, and
	// with no trial. If the model does mix rows, callers get wrong answers and
	// may see each other's data.
	AssumeIndependentRows bool
}

// resolve checks the options, and fills in the defaults.
func (o BatchOptions) resolve() (BatchOptions, error) {
	if min(o.MaxBatchSize, o.MaxQueue, o.Workers) < 0 || o.MaxWait < 0 {
		return o, invalidf("options cannot be negative, but are %+v", o)
	}
	largest := 0
	for _, size := range o.AllowedSizes {
		if size <= largest {
			return o, invalidf("AllowedSizes are %v, and must be positive and rising", o.AllowedSizes)
		}
		largest = size
	}
	o.AllowedSizes = slices.Clone(o.AllowedSizes)
	o.MaxBatchSize = cmp.Or(o.MaxBatchSize, largest, defaultMaxBatchSize)
	switch {
	case largest != 0 && largest != o.MaxBatchSize:
		return o, invalidf("the last of AllowedSizes is %d, and must equal MaxBatchSize, %d", largest, o.MaxBatchSize)
	case o.MaxBatchSize > mostRows:
		return o, invalidf("MaxBatchSize is %d, and must be at most %d", o.MaxBatchSize, mostRows)
	}
	o.MaxQueue = cmp.Or(o.MaxQueue, defaultQueuedBatches*o.MaxBatchSize)
	o.Workers = cmp.Or(o.Workers, runtime.GOMAXPROCS(0))
	return o, nil
}

// shapesBatches reports whether any size or the wait is set.
func (o *BatchOptions) shapesBatches() bool {
	return o.MaxBatchSize != 0 || o.MaxWait != 0 || len(o.AllowedSizes) > 0 || o.MaxQueue != 0
}

// padded returns the size at which that many rows run.
func (o *BatchOptions) padded(rows int) int {
	if i, _ := slices.BinarySearch(o.AllowedSizes, rows); i < len(o.AllowedSizes) {
		return o.AllowedSizes[i]
	}
	return rows
}
