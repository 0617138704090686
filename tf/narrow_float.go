package tf

import (
	"math"
	"strconv"

	"github.com/x448/float16"

	"github.com/tflow-go/tflow/tf/internal/float8"
)

// Float16 is an element of a [Half] tensor: an IEEE 754 half-precision number.
// Its Float32 method gives its value.
type Float16 = float16.Float16

// NewFloat16 rounds f to the nearest Float16.
func NewFloat16(f float32) Float16 { return float16.Fromfloat32(f) }

// BFloat16 is an element of a [Bfloat16] tensor: the upper half of a float32's bits.
type BFloat16 uint16

// NewBFloat16 rounds f to the nearest BFloat16.
func NewBFloat16(f float32) BFloat16 {
	const quietBit = 0x40
	bits := math.Float32bits(f)
	if math.IsNaN(float64(f)) {
		return BFloat16(bits>>16 | quietBit)
	}
	return BFloat16((bits + 0x7fff + bits>>16&1) >> 16)
}

// Float32 returns f's exact value.
func (f BFloat16) Float32() float32 { return math.Float32frombits(uint32(f) << 16) }

// String formats f's value.
func (f BFloat16) String() string { return formatFloat(f.Float32()) }

// Float8E5M2 is an element of a [Float8e5m2] tensor, as its bits.
type Float8E5M2 uint8

// NewFloat8E5M2 rounds f to the nearest Float8E5M2; overflow gives an infinity.
func NewFloat8E5M2(f float32) Float8E5M2 {
	const infinity, nan = 0x7c, 0x7e
	return Float8E5M2(float8.Round(f, 2, 15, infinity, nan))
}

// Float32 returns f's exact value.
func (f Float8E5M2) Float32() float32 { return float16.Frombits(uint16(f) << 8).Float32() }

// String formats f's value.
func (f Float8E5M2) String() string { return formatFloat(f.Float32()) }

// Float8E4M3FN is an element of a [Float8e4m3fn] tensor, as its bits.
type Float8E4M3FN uint8

const e4m3NaN = 0x7f

// NewFloat8E4M3FN rounds f to the nearest Float8E4M3FN. The type has no
// infinity, so overflow gives NaN.
func NewFloat8E4M3FN(f float32) Float8E4M3FN {
	return Float8E4M3FN(float8.Round(f, 3, 7, e4m3NaN, e4m3NaN))
}

// Float32 returns f's exact value.
func (f Float8E4M3FN) Float32() float32 {
	if f&0x7f == e4m3NaN {
		return float32(math.NaN())
	}
	// As a Float16, the same exponent and mantissa have a bias of 15, not 7.
	return float16.Frombits(uint16(f&0x80)<<8|uint16(f&0x7f)<<7).Float32() * (1 << 8)
}

// String formats f's value.
func (f Float8E4M3FN) String() string { return formatFloat(f.Float32()) }

func formatFloat(f float32) string { return strconv.FormatFloat(float64(f), 'g', -1, 32) }

// A narrowFloat converts a dtype's raw elements to and from float32.
type narrowFloat struct {
	widen  func(raw []byte) []float32
	narrow func(values []float32) []byte
}

var narrowFloats = map[DataType]narrowFloat{
	Half:         newNarrowFloat(NewFloat16),
	Bfloat16:     newNarrowFloat(NewBFloat16),
	Float8e5m2:   newNarrowFloat(NewFloat8E5M2),
	Float8e4m3fn: newNarrowFloat(NewFloat8E4M3FN),
}

func newNarrowFloat[T interface{ Float32() float32 }](round func(float32) T) narrowFloat {
	return narrowFloat{
		widen:  func(raw []byte) []float32 { return mapSlice(castSlice[T](raw), T.Float32) },
		narrow: func(values []float32) []byte { return castSlice[byte](mapSlice(values, round)) },
	}
}
