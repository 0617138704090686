// Package float8 rounds numbers to TensorFlow's 8-bit floating-point formats.
package float8

import "math"

// Round returns the bits of the 8-bit float nearest to f, with ties to even. The format has that many mantissa
// bits and that exponent bias. A magnitude too large for it gets the bits overflow, and NaN gets the bits nan.
func Round(f float32, mantissaBits, bias int, overflow, nan uint8) uint8 {
	sign := uint8(math.Float32bits(f)>>24) & 0x80
	magnitude := math.Abs(float64(f))
	switch {
	case math.IsNaN(magnitude):
		return sign | nan
	case math.IsInf(magnitude, 0):
		return sign | overflow
	}
	exponent := max(math.Ilogb(magnitude), 1-bias)
	// The mantissa keeps its leading one, which carries into the exponent field.
	mantissa := int(math.RoundToEven(math.Ldexp(magnitude, mantissaBits-exponent)))
	return sign | uint8(min((exponent+bias-1)<<mantissaBits+mantissa, int(overflow)))
}
