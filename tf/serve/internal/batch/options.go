package batch

import (
	"cmp"
	"runtime"
	"slices"
	"time"

	"github.com/tflow-go/tflow/tf/serve/internal/errs"
)

const (
	defaultMaxBatchSize = 128
	// defaultQueuedBatches is the default MaxQueue, in full batches.
	defaultQueuedBatches = 10
	// defaultMaxQueue is the default MaxQueue if no size is set. It is what TensorFlow Serving queues by default.
	defaultMaxQueue = 10_000
	// maxRows bounds every count of rows, far from overflow.
	maxRows = 1 << 24
)

// Options has the fields of serve.BatchOptions, which documents them.
type Options struct {
	MaxBatchSize          int
	MaxWait               time.Duration
	AllowedSizes          []int
	MaxQueue              int
	Workers               int
	AssumeIndependentRows bool
	SplitLargeCalls       bool
	PadVariableLength     bool
}

// WithDefaults checks the options, and fills in the defaults.
func (o Options) WithDefaults() (Options, error) {
	if min(o.MaxBatchSize, o.MaxQueue, o.Workers) < 0 || o.MaxWait < 0 {
		return o, errs.Invalidf("options cannot be negative, but are %+v", o)
	}
	largest := 0
	for _, size := range o.AllowedSizes {
		if size <= largest {
			return o, errs.Invalidf("AllowedSizes are %v, and must be positive and rising", o.AllowedSizes)
		}
		largest = size
	}
	o.AllowedSizes = slices.Clone(o.AllowedSizes)
	if o.MaxBatchSize == 0 && largest == 0 {
		o.MaxQueue = cmp.Or(o.MaxQueue, defaultMaxQueue)
	}
	o.MaxBatchSize = cmp.Or(o.MaxBatchSize, largest, defaultMaxBatchSize)
	switch {
	case largest != 0 && largest != o.MaxBatchSize:
		return o, errs.Invalidf("the last of AllowedSizes is %d, and must equal MaxBatchSize, %d", largest, o.MaxBatchSize)
	case o.MaxBatchSize > maxRows:
		return o, errs.Invalidf("MaxBatchSize is %d, and must be at most %d", o.MaxBatchSize, maxRows)
	}
	o.MaxQueue = cmp.Or(o.MaxQueue, defaultQueuedBatches*o.MaxBatchSize)
	o.Workers = cmp.Or(o.Workers, runtime.GOMAXPROCS(0))
	return o, nil
}

// queuedSize returns how many rows of the queue a call takes. The limit keeps
// one large call from filling the queue, and so turning all others away.
func (o *Options) queuedSize(rows int) int {
	return min(rows, max(o.MaxBatchSize, o.MaxQueue/defaultQueuedBatches))
}

// paddedSize returns the size at which that many rows run.
func (o *Options) paddedSize(rows int) int {
	if i, _ := slices.BinarySearch(o.AllowedSizes, rows); i < len(o.AllowedSizes) {
		return o.AllowedSizes[i]
	}
	return rows
}
