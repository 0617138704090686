package element

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tflow-go/tflow/tf"
)

func TestConvert(t *testing.T) {
	for _, c := range []struct {
		value any
		dtype tf.DataType
		want  any
	}{
		{math.MaxInt64, tf.Uint64, uint64(math.MaxInt64)},
		{1, tf.Bool, true},
		{[][]float64{{1, -2}}, tf.Int8, [][]int8{{1, -2}}},
		{[]int32{3, 4}, tf.Complex64, []complex64{3, 4}},
		{1 + 2i, tf.Complex64, complex64(1 + 2i)},
		{"text", tf.String, "text"},
	} {
		got, err := Convert(c.value, c.dtype)
		require.NoError(t, err)
		assert.Equal(t, c.want, got.Value())
		got.Close()
	}
	for message, value := range map[string]any{
		"1.5 does not fit uint8": 1.5, "-1 does not fit uint8": -1, "256 does not fit uint8": 256,
		"string values do not convert": "1", "complex128 values do not convert": 1i, "the tensor is nil": (*tf.Tensor)(nil),
	} {
		_, err := Convert(value, tf.Uint8)
		assert.ErrorIs(t, err, tf.InvalidArgument)
		assert.ErrorContains(t, err, message)
	}
}
