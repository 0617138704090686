package batch

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"

	"github.com/tflow-go/tflow/internal/codec/element"
	"github.com/tflow-go/tflow/tf"
)

// tolerances are the relative differences that count as rounding. Other dtypes must match exactly.
var tolerances = map[tf.DataType]float64{tf.Double: 1e-9, tf.Float: 1e-4, tf.Half: 1e-2, tf.Bfloat16: 4e-2}

const (
	// keptMagnitudes is how many magnitudes the floor is taken from, and magnitudesPerCall how many one call may add.
	keptMagnitudes    = 256
	magnitudesPerCall = 32
	// smallestNormal is the float32 below which some kernels round to zero and others do not.
	smallestNormal = 0x1p-126
)

// An outputComparer compares the values of one output from merged runs with
// those from running alone. It is safe for concurrent use.
//
// A float may differ by a share of its own magnitude. One near zero is often the
// sum of larger terms and carries their rounding error, so magnitudes have a floor:
// the median magnitude of the recent elements that differed at all. An outlier does
// not move a median, and mask values such as -1e9 are the same both ways, however many there are.
type outputComparer struct {
	mu sync.Mutex
	// magnitudes are those of the recent elements that differed, oldest first.
	magnitudes []float64
}

// compare returns nil if the values differ by rounding at most. Its error continues a sentence about the output.
func (o *outputComparer) compare(merged, alone values) error {
	if merged.dtype != alone.dtype || !slices.Equal(merged.shape, alone.shape) {
		return fmt.Errorf("is %v %v, and %v %v when the call runs alone", merged.dtype, merged.shape, alone.dtype, alone.shape)
	}
	if merged.hasElementsOf(alone) {
		return nil
	}
	kind, err := element.Of(alone.dtype)
	if err != nil || kind.Part().Class != element.Float {
		return errors.New("has other values than when the call runs alone")
	}
	part := kind.Part()

	var magnitudes, gaps []float64
	for at := 0; at < len(alone.raw); at += part.Size {
		got, want := part.Float(merged.raw[at:]), part.Float(alone.raw[at:])
		if got == want || math.IsNaN(got) && math.IsNaN(want) {
			continue
		}
		gap := math.Abs(got - want)
		if math.IsNaN(gap) || math.IsInf(gap, 0) {
			return errors.New("has a NaN or an infinity in other places than when the call runs alone")
		}
		magnitudes, gaps = append(magnitudes, math.Abs(want)), append(gaps, gap)
	}
	if len(gaps) == 0 {
		return nil
	}
	floor, tolerance := o.floor(magnitudes), tolerances[part.DType]
	for i, gap := range gaps {
		if allowed := max(tolerance*max(magnitudes[i], floor), smallestNormal); gap > allowed {
			return fmt.Errorf("is off by %.3g from when the call runs alone, where rounding explains %.3g", gap, allowed)
		}
	}
	return nil
}

// floor adds an even spread of a call's magnitudes to the recent ones, and returns their median.
func (o *outputComparer) floor(magnitudes []float64) float64 {
	o.mu.Lock()
	defer o.mu.Unlock()
	count := min(len(magnitudes), magnitudesPerCall)
	for i := range count {
		o.magnitudes = append(o.magnitudes, magnitudes[i*len(magnitudes)/count])
	}
	o.magnitudes = slices.Delete(o.magnitudes, 0, max(len(o.magnitudes)-keptMagnitudes, 0))
	sorted := slices.Sorted(slices.Values(o.magnitudes))
	return sorted[(len(sorted)-1)/2]
}
