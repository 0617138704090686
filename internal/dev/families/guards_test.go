package families_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tflow-go/tflow/tf"
	"github.com/tflow-go/tflow/tf/op"
)

func TestXLARefusesFourBitIntegers(t *testing.T) {
	for _, dt := range []tf.DataType{tf.Int4, tf.Uint4} {
		for _, cast := range [][2]tf.DataType{{dt, tf.Int8}, {tf.Int8, dt}} {
			s := newTrial(t).scope
			f := op.NewFunction(s, "cast", []op.Arg{{Type: cast[0]}}, func(s *op.Scope, x []tf.Output) []tf.Output {
				return []tf.Output{op.Cast(s, x[0], cast[1])}
			})
			assert.Len(t, op.CallXLA(s, f, op.Placeholder(s, cast[0])), 1)
			require.ErrorIs(t, s.Err(), tf.InvalidArgument)
			assert.ErrorContains(t, s.Err(), "takes or returns "+dt.String())
		}
	}
}

func TestSplitVRefusesInt8Sizes(t *testing.T) {
	s := newTrial(t).scope
	op.SplitV(s, op.Const(s, []float32{1, 2, 3}), op.Const(s, []int8{1, 2}), op.Const(s, int32(0)), 2)
	require.ErrorIs(t, s.Err(), tf.InvalidArgument)
	assert.ErrorContains(t, s.Err(), "use int32 or int64")
}
