package servingconfig

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/tflow-go/tflow/internal/codec/servingpb"
)

// TensorFlow Serving's values for what a file leaves out.
const (
	defaultBatchSize       = 1000
	defaultEnqueuedBatches = 10
)

// Batching holds the fields of serve.BatchOptions that a file can set.
type Batching struct {
	MaxBatchSize int
	MaxWait      time.Duration
	AllowedSizes []int
	MaxQueue     int
	Workers      int

	SplitLargeCalls, PadVariableLength bool
}

// ReadBatching reads a BatchingParameters.
func ReadBatching(path string) (batching Batching, warnings []string, err error) {
	return readFile(path, parseBatching)
}

func parseBatching(text []byte) (Batching, []string, error) {
	var file servingpb.BatchingParameters
	err := parse(text, &file, prototext.UnmarshalOptions{})
	if err != nil {
		return Batching{}, nil, err
	}
	number := func(name string, field *wrapperspb.Int64Value, least int64) int {
		value := field.GetValue()
		if field != nil && (value < least || value > math.MaxInt32) {
			err = cmp.Or(err, fmt.Errorf("%s is %d, and must be from %d to %d", name, value, least, math.MaxInt32))
		}
		return int(value)
	}
	// Files give huge values to mean that there is no limit.
	for _, field := range []*wrapperspb.Int64Value{file.GetBatchTimeoutMicros(), file.GetMaxEnqueuedBatches()} {
		if field.GetValue() > math.MaxInt32 {
			field.Value = math.MaxInt32
		}
	}
	b := Batching{
		MaxBatchSize: cmp.Or(number("max_batch_size", file.GetMaxBatchSize(), 1), defaultBatchSize),
		MaxWait:      time.Duration(number("batch_timeout_micros", file.GetBatchTimeoutMicros(), 0)) * time.Microsecond,
		Workers:      number("num_batch_threads", file.GetNumBatchThreads(), 1),
	}
	splits := file.GetEnableLargeBatchSplitting().GetValue()
	b.SplitLargeCalls, b.PadVariableLength = splits, file.GetPadVariableLengthInputs()
	limit, largestRequest := "max_batch_size", b.MaxBatchSize
	if size := number("max_execution_batch_size", file.GetMaxExecutionBatchSize(), 1); splits && size > 0 {
		b.MaxBatchSize, limit = size, "max_execution_batch_size"
	}
	b.MaxQueue = b.MaxBatchSize * cmp.Or(number("max_enqueued_batches", file.GetMaxEnqueuedBatches(), 1), defaultEnqueuedBatches)

	largest, rising := 0, true
	for _, value := range file.GetAllowedBatchSizes() {
		size := int(value)
		b.AllowedSizes, rising, largest = append(b.AllowedSizes, size), rising && size > largest, size
	}
	if rising && largest == largestRequest && largest > b.MaxBatchSize {
		// TensorFlow Serving wants the sizes to end at max_batch_size, though a batch
		// never needs more than the first of them that holds max_execution_batch_size rows.
		last, _ := slices.BinarySearch(b.AllowedSizes, b.MaxBatchSize)
		largest = b.AllowedSizes[last]
		b.AllowedSizes, b.MaxBatchSize, b.MaxQueue = b.AllowedSizes[:last+1], largest, max(b.MaxQueue, largest)
	}
	if b.AllowedSizes != nil && (!rising || largest != b.MaxBatchSize) {
		err = cmp.Or(err, fmt.Errorf("allowed_batch_sizes are %v, and must be positive and rise to %s, %d", b.AllowedSizes, limit, b.MaxBatchSize))
	}
	if err != nil {
		return Batching{}, nil, err
	}

	var warnings []string
	warnIf := func(applies bool, warning string) {
		if applies {
			warnings = append(warnings, warning)
		}
	}
	warnIf(proto.Size(&file) == 0, "nothing is set in the file, so TensorFlow Serving's defaults apply")
	warnIf(file.GetNumBatchThreads() != nil, "num_batch_threads applies to each signature, not to a pool that all models share")
	warnIf(file.GetThreadPoolName() != nil, "thread_pool_name has no effect: batches run on goroutines")
	warnIf(!splits && file.GetMaxExecutionBatchSize() != nil, "max_execution_batch_size has no effect without enable_large_batch_splitting")
	return b, warnings, nil
}
