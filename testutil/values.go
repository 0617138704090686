package testutil

import (
	"errors"
	"fmt"
	"strconv"
	"testing"

	"github.com/tflow-go/tflow/internal/codec/element"
	"github.com/tflow-go/tflow/tf"
)

// NewTensor returns a tensor of the given dtype that closes with the test. The
// value is a dense tensor, or anything that [tf.NewTensor] takes. Numbers may
// round to a floating-point dtype, and must otherwise fit exactly.
func NewTensor(t testing.TB, dtype tf.DataType, value any) *tf.Tensor {
	t.Helper()
	tensor, err := convert(dtype, value)
	stopOn(t, "new tensor", err)
	t.Cleanup(func() { tensor.Close() })
	return tensor
}

// convert returns value as a new dense tensor of the given dtype.
func convert(dtype tf.DataType, value any) (*tf.Tensor, error) {
	a, err := arrayOf(value)
	if err != nil {
		return nil, err
	}
	if a, err = a.as(dtype); err != nil {
		return nil, err
	}
	if a.layout != tf.Dense {
		return nil, fmt.Errorf("the tensor is %v, and must be dense", a.layout)
	}
	return a.Tensor(a.shape)
}

// An array is a copy of a tensor in Go memory.
type array struct {
	element.Values
	layout tf.Layout
	shape  []int64
	// structure holds a sparse tensor's indices, or a ragged one's row splits.
	structure [][]int64
}

// arrayOf copies a tensor, or anything that tf.NewTensor takes.
func arrayOf(value any) (a array, err error) {
	tensor, isTensor := value.(*tf.Tensor)
	if !isTensor {
		if tensor, err = tf.NewTensor(value); err != nil {
			return a, err
		}
		defer tensor.Close()
	}
	if tensor == nil {
		return a, errors.New("the tensor is nil")
	}
	a = array{layout: tensor.Layout(), shape: tensor.Shape(), structure: append(tensor.SparseIndices(), tensor.RowSplits()...)}
	a.Values, err = element.ValuesOf(tensor)
	return a, err
}

func (a array) len() int {
	if a.Class == element.String {
		return len(a.Strings)
	}
	return len(a.Raw) / a.Size
}

func (a array) isInteger() bool {
	return a.Class == element.Bool || a.Class == element.Int || a.Class == element.Uint
}

func (a array) integer(i int) (negative bool, magnitude uint64) { return a.Integer(a.Raw[i*a.Size:]) }

// number reads an element of any class but String.
func (a array) number(i int) complex128 {
	switch raw, part := a.Raw[i*a.Size:], a.Part(); a.Class {
	case element.Complex:
		return complex(part.Float(raw), part.Float(raw[part.Size:]))
	case element.Float:
		return complex(a.Float(raw), 0)
	}
	negative, magnitude := a.integer(i)
	if negative {
		return complex(-float64(magnitude), 0)
	}
	return complex(float64(magnitude), 0)
}

// text spells an element with as many digits as tell it from its neighbours.
func (a array) text(i int) string {
	switch a.Class {
	case element.String:
		return fmt.Sprintf("%.200q", a.Strings[i])
	case element.Complex:
		return strconv.FormatComplex(a.number(i), 'g', -1, 8*a.Size)
	case element.Float:
		return strconv.FormatFloat(real(a.number(i)), 'g', -1, max(32, 8*a.Size))
	}
	negative, magnitude := a.integer(i)
	switch {
	case a.Class == element.Bool:
		return strconv.FormatBool(magnitude != 0)
	case negative:
		return "-" + strconv.FormatUint(magnitude, 10)
	}
	return strconv.FormatUint(magnitude, 10)
}

// position spells the place of stored element i.
func (a array) position(i int) string {
	switch {
	case a.layout == tf.Sparse:
		return element.Position(a.structure[i])
	case a.layout == tf.Ragged:
		return fmt.Sprint("stored value ", i)
	case len(a.shape) == 0:
		return "the scalar"
	}
	index, rest := make([]int64, len(a.shape)), int64(i)
	for d := len(index) - 1; d >= 0; d-- {
		index[d], rest = rest%a.shape[d], rest/a.shape[d]
	}
	return element.Position(index)
}

// as converts the elements to another dtype.
func (a array) as(dtype tf.DataType) (array, error) {
	if dtype == a.DType {
		return a, nil
	}
	kind, err := element.Of(dtype)
	if err != nil {
		return a, err
	}
	converted := a
	converted.Values = element.Values{Type: kind}
	for i := range a.len() {
		var fits bool
		if converted.Raw, fits = a.appendAs(kind, converted.Raw, i); !fits {
			return a, fmt.Errorf("at %s: %w", a.position(i), kind.Misfit(a.text(i)))
		}
	}
	return converted, nil
}

func (a array) appendAs(kind *element.Type, raw []byte, i int) (_ []byte, fits bool) {
	switch {
	case a.Class == element.String || kind.Class == element.String:
		return raw, false
	case kind.Class == element.Complex:
		raw, realFits := kind.Part().AppendFloat(raw, real(a.number(i)))
		raw, imagFits := kind.Part().AppendFloat(raw, imag(a.number(i)))
		return raw, realFits && imagFits
	case a.isInteger():
		negative, magnitude := a.integer(i)
		return kind.AppendInteger(raw, negative, magnitude)
	}
	raw, fits = kind.AppendFloat(raw, real(a.number(i)))
	return raw, fits && imag(a.number(i)) == 0
}

// parts counts the real numbers in an array of floats or complex numbers.
func (a array) parts() int { return len(a.Raw) / a.Part().Size }

func (a array) part(i int) float64 { return a.Part().Float(a.Raw[i*a.Part().Size:]) }

func (a array) setPart(i int, value float64) (fits bool) {
	raw, fits := a.Part().AppendFloat(nil, value)
	copy(a.Raw[i*a.Part().Size:], raw)
	return fits
}
