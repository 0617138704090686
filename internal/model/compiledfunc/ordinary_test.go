package compiledfunc

import (
	"encoding/binary"
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/x448/float16"

	"github.com/tflow-go/tflow/third_party/tfpb"
)

func TestIsOrdinary(t *testing.T) {
	// For each value, whether it is ordinary as a float16, as a bfloat16 or float32, and as a float64.
	for value, want := range map[float64][3]bool{
		0: {true, true, true}, -65504: {true, true, true}, -1e9: {false, true, true}, 0x1p49: {false, true, true},
		1e-7: {true, true, true}, -1e-39: {true, false, true}, 1e-310: {true, true, false},
		0x1p50: {false, false, true}, -1e200: {}, math.Inf(1): {}, math.Inf(-1): {}, math.NaN(): {},
	} {
		isOrdinary := func(dtype tfpb.DataType, values any) bool {
			contents, err := binary.Append(nil, binary.NativeEndian, values)
			require.NoError(t, err)
			return IsOrdinary(dtype, contents)
		}
		single := float32(value)
		assert.Equal(t, want[0], isOrdinary(tfpb.DataType_DT_HALF, []uint16{0, float16.Fromfloat32(single).Bits()}), value)
		assert.Equal(t, want[1], isOrdinary(tfpb.DataType_DT_BFLOAT16, []uint16{0, uint16(math.Float32bits(single) >> 16)}), value)
		assert.Equal(t, want[1], isOrdinary(tfpb.DataType_DT_FLOAT, []float32{1, single}), value)
		assert.Equal(t, want[1], isOrdinary(tfpb.DataType_DT_COMPLEX64, []complex64{complex(1, single)}), value)
		assert.Equal(t, want[2], isOrdinary(tfpb.DataType_DT_DOUBLE, []float64{1, value}), value)
		assert.True(t, isOrdinary(tfpb.DataType_DT_INT64, []float64{value}), value)
	}
}
