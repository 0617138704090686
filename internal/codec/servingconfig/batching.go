package servingconfig

import (
	"cmp"
	"fmt"
	"math"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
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
}

// ReadBatching reads a BatchingParameters.
func ReadBatching(path string) (batching Batching, warnings []string, err error) {
	return readFile(path, parseBatching)
}

func parseBatching(text []byte) (Batching, []string, error) {
	file, err := parse("BatchingParameters", text)
	if err != nil {
		return Batching{}, nil, err
	}
	number := func(name protoreflect.Name, least int64) int {
		value := file.child(name).get("value").Int()
		if file.has(name) && (value < least || value > math.MaxInt32) {
			err = cmp.Or(err, fmt.Errorf("%s is %d, and must be from %d to %d", name, value, least, math.MaxInt32))
		}
		return int(value)
	}
	b := Batching{
		MaxBatchSize: cmp.Or(number("max_batch_size", 1), defaultBatchSize),
		MaxWait:      time.Duration(number("batch_timeout_micros", 0)) * time.Microsecond,
		Workers:      number("num_batch_threads", 1),
	}
	splits := file.child("enable_large_batch_splitting").get("value").Bool()
	limit := "max_batch_size"
	if size := number("max_execution_batch_size", 1); splits && size > 0 {
		b.MaxBatchSize, limit = size, "max_execution_batch_size"
	}
	b.MaxQueue = b.MaxBatchSize * cmp.Or(number("max_enqueued_batches", 1), defaultEnqueuedBatches)

	largest, rising := 0, true
	for _, value := range file.list("allowed_batch_sizes") {
		size := int(value.Int())
		b.AllowedSizes, rising, largest = append(b.AllowedSizes, size), rising && size > largest, size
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
	warnIf(proto.Size(file.fields.Interface()) == 0, "nothing is set in the file, so TensorFlow Serving's defaults apply")
	warnIf(file.has("num_batch_threads"), "num_batch_threads applies to each signature, not to a pool that all models share")
	warnIf(file.has("thread_pool_name"), "thread_pool_name has no effect: batches run on goroutines")
	warnIf(file.get("pad_variable_length_inputs").Bool(), "pad_variable_length_inputs has no effect: requests of different shapes go in different batches")
	warnIf(splits, "enable_large_batch_splitting splits nothing: a request larger than a batch runs by itself, whole")
	warnIf(!splits && file.has("max_execution_batch_size"), "max_execution_batch_size has no effect without enable_large_batch_splitting")
	return b, warnings, nil
}
