package element

import (
	"fmt"
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tflow-go/tflow/tf"
)

func TestIntegerRanges(t *testing.T) {
	for dtype, limits := range map[tf.DataType][2]uint64{ // magnitudes of the least and the greatest
		tf.Bool: {0, 1}, tf.Int4: {8, 7}, tf.Uint4: {0, 15}, tf.Qint8: {128, 127}, tf.Uint16: {0, 65535},
		tf.Int32: {1 << 31, math.MaxInt32}, tf.Int64: {1 << 63, math.MaxInt64},
	} {
		kind, err := Of(dtype)
		require.NoError(t, err)
		for i, limit := range limits {
			raw, fits := kind.AppendInteger(nil, i == 0, limit)
			require.True(t, fits, dtype)
			negative, magnitude := kind.Integer(raw)
			assert.Equal(t, limit, magnitude, dtype)
			assert.Equal(t, i == 0 && limit > 0, negative, dtype)
			_, fits = kind.AppendInteger(nil, i == 0, limit+1)
			assert.False(t, fits, dtype)
		}
	}
}

func TestFloatsRoundOnceAndNeverOverflow(t *testing.T) {
	const refused = -1.0
	for _, c := range []struct {
		dtype       tf.DataType
		value, want float64
	}{
		{tf.Half, 65519.9999999, 65504},
		{tf.Half, 65520, refused},
		{tf.Half, 1e300, refused},
		{tf.Half, 1 + 0x1p-11 + 0x1p-40, 1 + 0x1p-10}, // By way of float32 this is a tie, and goes down.
		{tf.Half, math.Inf(-1), math.Inf(-1)},
		{tf.Bfloat16, 1 + 0x1p-8 + 0x1p-40, 1 + 0x1p-7},
		{tf.Bfloat16, 1e300, refused},
		{tf.Float8e5m2, 1e5, refused},
		{tf.Float8e4m3fn, 450, 448},
		{tf.Float8e4m3fn, 500, refused},
		{tf.Float8e4m3fn, math.Inf(1), refused},
		{tf.Float, 1e39, refused},
		{tf.Float, 1e-60, 0},
	} {
		kind, err := Of(c.dtype)
		require.NoError(t, err)
		got := refused
		if raw, fits := kind.AppendFloat(nil, c.value); fits {
			got = kind.Float(raw)
		}
		assert.Equal(t, c.want, got, "%v as %v", c.value, c.dtype)
	}
}

func ExampleType_AppendFloat() {
	kind, _ := Of(tf.Uint8)
	if _, fits := kind.AppendFloat(nil, 300); !fits {
		fmt.Println(kind.Misfit("300"))
	}
	// Output: 300 does not fit uint8, which holds whole numbers from 0 to 255
}
