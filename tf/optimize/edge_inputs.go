package optimize

import (
	"math"
	"slices"

	"github.com/tflow-go/tflow/tf"
)

// An edgeCase puts values into the sample at which two ways to compute an op tend to differ.
type edgeCase struct {
	name string
	// integers says that it changes the integer inputs, and not the floating-point ones.
	// An index out of range fails the whole call, which would hide what the floats do.
	integers bool
	// value returns the new element, given its index, the number of elements, and the sample's.
	value func(i, count int, x float64) float64
}

// everywhere repeats the values through the whole tensor.
func everywhere(values ...float64) func(int, int, float64) float64 {
	return func(i, _ int, _ float64) float64 { return values[i%len(values)] }
}

// inTheMiddle replaces one element.
func inTheMiddle(value float64) func(int, int, float64) float64 {
	return func(i, count int, x float64) float64 {
		if i == count/2 {
			return value
		}
		return x
	}
}

var (
	negativeZero = math.Copysign(0, -1)
	allOnes      = everywhere(1)
)

var edgeCases = []edgeCase{
	{name: "one NaN", value: inTheMiddle(math.NaN())},
	{name: "only NaN", value: everywhere(math.NaN())},
	{name: "an infinity", value: inTheMiddle(math.Inf(1))},
	{name: "a negative infinity", value: inTheMiddle(math.Inf(-1))},
	{name: "a huge number", value: inTheMiddle(1e30)},
	{name: "a number too large for a byte", value: inTheMiddle(300)},
	{name: "zeros of both signs", value: everywhere(0, negativeZero)},
	{name: "equal numbers", value: allOnes},
	{name: "its signs reversed", value: func(_, _ int, x float64) float64 { return -x }},
	{name: "whole numbers", value: func(_, _ int, x float64) float64 { return math.Round(x) }},
	{name: "halves", value: func(_, _ int, x float64) float64 { return math.Floor(x) + 0.5 }},

	{name: "zeros for integers", integers: true, value: everywhere(0)},
	{name: "equal integers", integers: true, value: allOnes},
	{name: "a negative integer", integers: true, value: inTheMiddle(-1)},
	{name: "a large integer", integers: true, value: inTheMiddle(math.MaxInt32)},
}

// apply returns a copy of the sample with the inputs of those keys changed, or nil if the case changes none.
func (c edgeCase) apply(sample tf.Tensors, keys []string) (tf.Tensors, error) {
	keys = slices.DeleteFunc(slices.Clone(keys), func(key string) bool {
		isInteger, isNumber := editableTypes[sample[key].DataType()]
		return !isNumber || isInteger != c.integers || sample[key].NumElements() == 0
	})
	if len(keys) == 0 {
		return nil, nil
	}
	edited, err := cloneTensors(sample)
	for i := 0; i < len(keys) && err == nil; i++ {
		err = edit(edited[keys[i]], c.value)
	}
	if err != nil {
		_ = edited.Close()
		return nil, err
	}
	return edited, nil
}

// editableTypes says of each type that [edit] takes whether it is an integer type.
var editableTypes = map[tf.DataType]bool{
	tf.Float: false, tf.Double: false, tf.Half: false, tf.Bfloat16: false,
	tf.Int8: true, tf.Int16: true, tf.Int32: true, tf.Int64: true, tf.Uint8: true,
}

// edit changes a tensor's elements in place. It leaves a tensor of any other type as it is.
func edit(t *tf.Tensor, value func(i, count int, x float64) float64) error {
	switch t.DataType() {
	case tf.Float, tf.Half, tf.Bfloat16:
		return editAs[float32](t, value)
	case tf.Double:
		return editAs[float64](t, value)
	case tf.Int8:
		return editAs[int8](t, value)
	case tf.Int16:
		return editAs[int16](t, value)
	case tf.Int32:
		return editAs[int32](t, value)
	case tf.Int64:
		return editAs[int64](t, value)
	case tf.Uint8:
		return editAs[uint8](t, value)
	default:
		return nil
	}
}

func editAs[T float32 | float64 | int8 | int16 | int32 | int64 | uint8](t *tf.Tensor, value func(i, count int, x float64) float64) error {
	elements, err := tf.ToSlice[T](t)
	if err != nil {
		return err
	}
	for i, x := range elements {
		if y := value(i, len(elements), float64(x)); editableTypes[t.DataType()] {
			elements[i] = T(int64(y))
		} else {
			elements[i] = T(y)
		}
	}
	return tf.Fill(t, elements)
}
