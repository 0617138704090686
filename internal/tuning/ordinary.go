package tuning

import (
	"encoding/binary"

	"github.com/tflow-go/tflow/third_party/tfpb"
)

// IsOrdinary reports whether a tensor's contents are free of NaN, infinities,
// and floats so large that a sum of their products could overflow. Whether such
// a sum overflows depends on the order of its terms, which a shortcut changes.
func IsOrdinary(dtype tfpb.DataType, contents []byte) bool {
	// Without its sign, a float's bits are ordered as its magnitude is, with NaN last.
	const (
		halfLimit   = 0x1f << 10         // infinity
		floatLimit  = (127 + 50) << 23   // 2**50
		doubleLimit = (1023 + 500) << 52 // 2**500
	)
	switch dtype {
	case tfpb.DataType_DT_HALF:
		return allBelow16(contents, halfLimit)
	case tfpb.DataType_DT_BFLOAT16:
		return allBelow16(contents, floatLimit>>16)
	case tfpb.DataType_DT_FLOAT, tfpb.DataType_DT_COMPLEX64:
		for ; len(contents) >= 4; contents = contents[4:] {
			if binary.NativeEndian.Uint32(contents)&^(1<<31) >= floatLimit {
				return false
			}
		}
	case tfpb.DataType_DT_DOUBLE, tfpb.DataType_DT_COMPLEX128:
		for ; len(contents) >= 8; contents = contents[8:] {
			if binary.NativeEndian.Uint64(contents)&^(1<<63) >= doubleLimit {
				return false
			}
		}
	default:
	}
	return true
}

func allBelow16(contents []byte, limit uint16) bool {
	for ; len(contents) >= 2; contents = contents[2:] {
		if binary.NativeEndian.Uint16(contents)&^(1<<15) >= limit {
			return false
		}
	}
	return true
}
