package optimize

import (
	"bytes"
	"cmp"
	"maps"
	"math"
	"reflect"
	"slices"

	"github.com/tflow-go/tflow/internal/status"
	"github.com/tflow-go/tflow/tf"
)

func differf(format string, args ...any) error {
	return status.Errorf(status.DataLoss, format, args...)
}

func compareOutputs(got, want tf.Tensors, tolerance float64) error {
	for _, name := range slices.Sorted(maps.Keys(want)) {
		if err := compareTensors(got[name], want[name], tolerance); err != nil {
			return status.Wrapf(err, "output %q", name)
		}
	}
	return nil
}

func compareTensors(got, want *tf.Tensor, tolerance float64) error {
	structure := func(t *tf.Tensor) []any {
		return []any{t.DataType(), t.Layout(), t.Shape(), t.ValuesShape(), t.RowSplits(), t.SparseIndices()}
	}
	if !reflect.DeepEqual(structure(got), structure(want)) {
		return differf("it is %v, and the original's is %v, or has other indices", got, want)
	}
	switch want.DataType() {
	case tf.Float, tf.Half, tf.Bfloat16:
		return compareAs(got, want, tolerance, func(x float32) []float64 { return []float64{float64(x)} })
	case tf.Double:
		return compareAs(got, want, tolerance, func(x float64) []float64 { return []float64{x} })
	case tf.Complex64:
		return compareAs(got, want, tolerance, func(x complex64) []float64 { return []float64{float64(real(x)), float64(imag(x))} })
	case tf.Complex128:
		return compareAs(got, want, tolerance, func(x complex128) []float64 { return []float64{real(x), imag(x)} })
	default:
		equal, err := areEqual(got, want)
		if err == nil && !equal {
			return differf("its values are not the original's")
		}
		return err
	}
}

func areEqual(got, want *tf.Tensor) (bool, error) {
	if want.DataType() == tf.String {
		a, errA := tf.ToSlice[string](got)
		b, errB := tf.ToSlice[string](want)
		return slices.Equal(a, b), cmp.Or(errA, errB)
	}
	var a, b bytes.Buffer
	_, errA := got.WriteContentsTo(&a)
	_, errB := want.WriteContentsTo(&b)
	return bytes.Equal(a.Bytes(), b.Bytes()), cmp.Or(errA, errB)
}

func compareAs[T tf.Element](got, want *tf.Tensor, tolerance float64, parts func(T) []float64) error {
	var numbers [2][]float64
	for i, tensor := range []*tf.Tensor{got, want} {
		values, err := tf.ToSlice[T](tensor)
		if err != nil {
			return err
		}
		for _, value := range values {
			numbers[i] = append(numbers[i], parts(value)...)
		}
	}
	return compareNumbers(numbers[0], numbers[1], tolerance)
}

// compareNumbers lets each number be off by a share of its own magnitude, or of the typical one if that is larger.
func compareNumbers(got, want []float64, tolerance float64) error {
	floor := typicalMagnitude(want)
	for i, x := range want {
		y, allowed := got[i], tolerance*max(math.Abs(x), floor)
		if tolerance > 0 {
			allowed = max(allowed, smallestNormal)
		}
		switch {
		case x == y, math.IsNaN(x) && math.IsNaN(y):
		case !isFinite(x), !isFinite(y):
			return differf("it has %.7g where the original has %.7g", y, x)
		case math.Abs(x-y) > allowed:
			return differf("it has %.7g where the original has %.7g, and may be off by %.3g", y, x, allowed)
		}
	}
	return nil
}

// smallestNormal is where float32 results are flushed to zero, so rounding can move one by that much.
const smallestNormal = 0x1p-126

func isFinite(x float64) bool { return math.Abs(x) <= math.MaxFloat64 }

// typicalMagnitude returns the median magnitude, leaving out zeros and outliers.
// A sum that nearly cancels keeps the rounding error of its terms, and this stands for their size.
//
// Outliers, such as masks of -1e9, may be most of the numbers, so they are
// found by a gap: they begin at the first large magnitude that is far above the one before it.
// A mask that is nearer to the rest gives itself away by repeating, so equal magnitudes may count as one.
func typicalMagnitude(numbers []float64) float64 {
	const large, gap = 1e3, 100
	var magnitudes []float64
	for _, x := range numbers {
		if isFinite(x) {
			magnitudes = append(magnitudes, math.Abs(x))
		}
	}
	slices.Sort(magnitudes)
	for i := 1; i < len(magnitudes); i++ {
		if magnitudes[i] >= large && magnitudes[i] > gap*magnitudes[i-1] {
			magnitudes = magnitudes[:i]
		}
	}
	magnitudes = slices.DeleteFunc(magnitudes, func(x float64) bool { return x == 0 })
	if len(magnitudes) == 0 {
		return 0
	}
	median := magnitudes[(len(magnitudes)-1)/2]
	distinct := slices.Compact(magnitudes)
	return min(median, distinct[(len(distinct)-1)/2])
}
