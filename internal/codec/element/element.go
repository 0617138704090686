// Package element converts single values to and from a tensor's raw
// little-endian bytes. It is the one place that decides whether a number read
// from a file fits a dtype.
package element

import (
	"encoding/binary"
	"fmt"
	"math"
	"strings"

	"github.com/tflow-go/tflow/tf"
)

// Class groups the dtypes whose values are spelled alike.
type Class int

// The classes. Quantized dtypes are integers.
const (
	Bool Class = iota
	Int
	Uint
	Float
	Complex
	String
)

// Type describes the elements of one dtype.
type Type struct {
	DType tf.DataType
	Class Class
	// Size is the bytes one element takes, or 0 for strings.
	Size int

	bits    int     // of an integer
	largest float64 // finite float
}

var types = []Type{
	{tf.Bool, Bool, 1, 1, 0},
	{tf.Int4, Int, 1, 4, 0},
	{tf.Int8, Int, 1, 8, 0},
	{tf.Int16, Int, 2, 16, 0},
	{tf.Int32, Int, 4, 32, 0},
	{tf.Int64, Int, 8, 64, 0},
	{tf.Qint8, Int, 1, 8, 0},
	{tf.Qint16, Int, 2, 16, 0},
	{tf.Qint32, Int, 4, 32, 0},
	{tf.Uint4, Uint, 1, 4, 0},
	{tf.Uint8, Uint, 1, 8, 0},
	{tf.Uint16, Uint, 2, 16, 0},
	{tf.Uint32, Uint, 4, 32, 0},
	{tf.Uint64, Uint, 8, 64, 0},
	{tf.Quint8, Uint, 1, 8, 0},
	{tf.Quint16, Uint, 2, 16, 0},
	{tf.Float8e4m3fn, Float, 1, 0, 448},
	{tf.Float8e5m2, Float, 1, 0, 57344},
	{tf.Half, Float, 2, 0, 65504},
	{tf.Bfloat16, Float, 2, 0, 0x1.fep127},
	{tf.Float, Float, 4, 0, math.MaxFloat32},
	{tf.Double, Float, 8, 0, math.MaxFloat64},
	{tf.Complex64, Complex, 8, 0, math.MaxFloat32},
	{tf.Complex128, Complex, 16, 0, math.MaxFloat64},
	{tf.String, String, 0, 0, 0},
}

// Of describes dtype. It fails for dtypes with no host values, such as resources.
func Of(dtype tf.DataType) (*Type, error) {
	for i := range types {
		if types[i].DType == dtype {
			return &types[i], nil
		}
	}
	return nil, fmt.Errorf("dtype %v has no values that a file can hold", dtype)
}

// Part is the type of a complex number's two halves, and t itself for the other classes.
func (t *Type) Part() *Type {
	if t.Class != Complex {
		return t
	}
	dtype := tf.Float
	if t.DType == tf.Complex128 {
		dtype = tf.Double
	}
	part, _ := Of(dtype)
	return part
}

// Misfit returns the error for a value, as its file spells it, that t cannot hold.
func (t *Type) Misfit(value string) error {
	var accepted string
	switch t.Class {
	case Bool:
		accepted = "true or false"
	case Int:
		accepted = fmt.Sprintf("whole numbers from -%d to %d", t.maxMagnitude(true), t.maxMagnitude(false))
	case Uint:
		accepted = fmt.Sprintf("whole numbers from 0 to %d", t.maxMagnitude(false))
	case Float:
		accepted = fmt.Sprintf("real numbers up to ±%.5g", t.largest)
	case Complex:
		accepted = fmt.Sprintf("numbers whose parts are up to ±%.5g", t.largest)
	case String:
		accepted = "strings"
	}
	return fmt.Errorf("%s does not fit %v, which holds %s", value, t.DType, accepted)
}

func (t *Type) maxMagnitude(negative bool) uint64 {
	switch {
	case t.Class == Int && negative:
		return 1 << (t.bits - 1)
	case t.Class == Int:
		return 1<<(t.bits-1) - 1
	case negative:
		return 0
	}
	return math.MaxUint64 >> (64 - t.bits)
}

// AppendInteger appends a whole number to raw, and reports whether it fits.
// Floats take the nearest value. The class must not be Complex or String.
func (t *Type) AppendInteger(raw []byte, negative bool, magnitude uint64) ([]byte, bool) {
	if t.Class == Float {
		value := float64(magnitude)
		if negative {
			value = -value
		}
		return t.AppendFloat(raw, value)
	}
	if magnitude > t.maxMagnitude(negative) {
		return raw, false
	}
	if negative {
		magnitude = -magnitude
	}
	return t.appendBits(raw, magnitude&(math.MaxUint64>>(64-t.bits))), true
}

// AppendFloat appends value to raw, and reports whether it fits: floats may
// round but not overflow, and integers must be exact. The class must not be
// Complex or String.
func (t *Type) AppendFloat(raw []byte, value float64) ([]byte, bool) {
	var bits uint64
	var stored float32
	switch t.DType {
	case tf.Double:
		return t.appendBits(raw, math.Float64bits(value)), true
	case tf.Float:
		stored = float32(value)
		bits = uint64(math.Float32bits(stored))
	case tf.Half:
		narrow := tf.NewFloat16(roundToOdd(value))
		bits, stored = uint64(narrow), narrow.Float32()
	case tf.Bfloat16:
		narrow := tf.NewBFloat16(roundToOdd(value))
		bits, stored = uint64(narrow), narrow.Float32()
	case tf.Float8e5m2:
		narrow := tf.NewFloat8E5M2(roundToOdd(value))
		bits, stored = uint64(narrow), narrow.Float32()
	case tf.Float8e4m3fn:
		narrow := tf.NewFloat8E4M3FN(roundToOdd(value))
		bits, stored = uint64(narrow), narrow.Float32()
	default:
		if value != math.Trunc(value) || math.Abs(value) >= 0x1p64 {
			return raw, false
		}
		return t.AppendInteger(raw, value < 0, uint64(math.Abs(value)))
	}
	overflowed := !(math.Abs(float64(stored)) <= math.MaxFloat32) && float64(stored) != value && !math.IsNaN(value)
	if overflowed {
		return raw, false
	}
	return t.appendBits(raw, bits), true
}

// roundToOdd narrows value so that rounding it once more gives the same result
// as rounding the original would.
func roundToOdd(value float64) float32 {
	nearest := float32(value)
	if float64(nearest) == value || math.IsNaN(value) {
		return nearest
	}
	bits := math.Float32bits(nearest)
	if math.Abs(float64(nearest)) > math.Abs(value) {
		bits--
	}
	return math.Float32frombits(bits | 1)
}

func (t *Type) appendBits(raw []byte, bits uint64) []byte {
	switch t.Size {
	case 1:
		return append(raw, byte(bits))
	case 2:
		return binary.LittleEndian.AppendUint16(raw, uint16(bits))
	case 4:
		return binary.LittleEndian.AppendUint32(raw, uint32(bits))
	}
	return binary.LittleEndian.AppendUint64(raw, bits)
}

func (t *Type) readBits(raw []byte) uint64 {
	switch t.Size {
	case 1:
		return uint64(raw[0])
	case 2:
		return uint64(binary.LittleEndian.Uint16(raw))
	case 4:
		return uint64(binary.LittleEndian.Uint32(raw))
	}
	return binary.LittleEndian.Uint64(raw)
}

// Integer reads the Bool, Int or Uint element at the start of raw.
func (t *Type) Integer(raw []byte) (negative bool, magnitude uint64) {
	bits, unused := t.readBits(raw), 64-t.bits
	switch t.Class {
	case Bool:
		return false, min(bits, 1)
	case Int:
		if value := int64(bits<<unused) >> unused; value < 0 {
			return true, -uint64(value)
		}
	}
	return false, bits << unused >> unused
}

// Float reads the Float element at the start of raw.
func (t *Type) Float(raw []byte) float64 {
	bits := t.readBits(raw)
	switch t.DType {
	case tf.Float:
		return float64(math.Float32frombits(uint32(bits)))
	case tf.Half:
		return float64(tf.Float16(bits).Float32())
	case tf.Bfloat16:
		return float64(tf.BFloat16(bits).Float32())
	case tf.Float8e5m2:
		return float64(tf.Float8E5M2(bits).Float32())
	case tf.Float8e4m3fn:
		return float64(tf.Float8E4M3FN(bits).Float32())
	}
	return math.Float64frombits(bits)
}

// Position spells an element's place in a tensor, as in "[0][3]".
func Position(index []int64) string {
	var text strings.Builder
	for _, i := range index {
		fmt.Fprintf(&text, "[%d]", i)
	}
	return text.String()
}
