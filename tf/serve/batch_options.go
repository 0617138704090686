package serve

import "time"

// BatchOptions tune a [Batcher]. The zero value suits most models. Sizes count
// rows, the first dimension of the inputs.
type BatchOptions struct {
	// MaxBatchSize is the most rows in a batch. A larger call runs by itself.
	// Zero means the last of AllowedSizes, or else 128.
	MaxBatchSize int
	// MaxWait is how long a batch may wait to fill while a worker is free. With
	// zero, calls are merged only if they must wait anyway. A call that overlaps
	// no other never waits, nor does one whose deadline is within twice MaxWait.
	MaxWait time.Duration
	// AllowedSizes, if set, are the only sizes of batches, in rising order. A
	// batch is padded to the next one with copies of one of its rows. This
	// bounds the shapes that XLA compiles.
	AllowedSizes []int
	// MaxQueue is the most rows that may wait. A call beyond that fails at once
	// with [ErrOverloaded]. Zero means ten full batches.
	MaxQueue int
	// Workers is how many batches may run at once, or calls if the signature is not merged.
	// A call that fits no batch is bounded by MaxQueue alone. Zero means GOMAXPROCS.
	Workers int
	// AssumeIndependentRows merges calls whatever [tf.Func.AnalyzeRows] says, and
	// with no trial. If the model does mix rows, callers get wrong answers and
	// may see each other's data.
	AssumeIndependentRows bool
}

// setsSizesOrWait reports whether any size or the wait is set.
func (o *BatchOptions) setsSizesOrWait() bool {
	return o.MaxBatchSize != 0 || o.MaxWait != 0 || len(o.AllowedSizes) > 0 || o.MaxQueue != 0
}
