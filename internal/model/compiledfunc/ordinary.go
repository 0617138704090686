package compiledfunc

import (
	"encoding/binary"

	"github.com/tflow-go/tflow/third_party/tfpb"
)

// IsOrdinary reports whether a tensor's contents are free of NaN, infinities, subnormal
// numbers, and floats so large that a sum of their products could overflow. Whether such
// a sum overflows depends on the order of its terms, which a compiled function changes.
// A kernel flushes a subnormal number to zero even in x * 1, which a compiler leaves out.
func IsOrdinary(dtype tfpb.DataType, contents []byte) bool {
	// Without its sign, a float's bits are ordered as its magnitude is, with NaN last.
	const (
		halfLimit              = 0x1f << 10                  // infinity
		floatLow, floatLimit   = 1 << 23, (127 + 50) << 23   // 2**-126 and 2**50
		doubleLow, doubleLimit = 1 << 52, (1023 + 500) << 52 // 2**-1022 and 2**500
	)
	switch dtype {
	case tfpb.DataType_DT_HALF:
		return allWithin16(contents, 1, halfLimit) // Kernels widen these to float32, where none is subnormal.
	case tfpb.DataType_DT_BFLOAT16:
		return allWithin16(contents, floatLow>>16, floatLimit>>16)
	case tfpb.DataType_DT_FLOAT, tfpb.DataType_DT_COMPLEX64:
		for ; len(contents) >= 4; contents = contents[4:] {
			if !isWithin(binary.NativeEndian.Uint32(contents)&^(1<<31), floatLow, floatLimit) {
				return false
			}
		}
	case tfpb.DataType_DT_DOUBLE, tfpb.DataType_DT_COMPLEX128:
		for ; len(contents) >= 8; contents = contents[8:] {
			if !isWithin(binary.NativeEndian.Uint64(contents)&^(1<<63), doubleLow, doubleLimit) {
				return false
			}
		}
	default:
	}
	return true
}

// isWithin is true of zero too. Subtracting 1 wraps it around, so that ordinary numbers all take the same branch.
func isWithin[T uint16 | uint32 | uint64](magnitude, low, limit T) bool {
	return magnitude < limit && magnitude-1 >= low-1
}

func allWithin16(contents []byte, low, limit uint16) bool {
	for ; len(contents) >= 2; contents = contents[2:] {
		if !isWithin(binary.NativeEndian.Uint16(contents)&^(1<<15), low, limit) {
			return false
		}
	}
	return true
}
