package batch

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tflow-go/tflow/tf"
)

func TestOutputsMustKeepTheirShape(t *testing.T) {
	trial := newTrial()
	check := func(key string, rows int, shape ...int64) error {
		return trial.checkShapes(key, []string{"y"}, [][]int64{shape}, rows)
	}
	require.NoError(t, check("a", 2, 2, 3))
	require.NoError(t, check("a", 1, 1, 3))
	require.NoError(t, check("b", 1, 1, 5))
	require.ErrorContains(t, check("a", 1, 1, 5), "depend on the inputs' values")
	require.ErrorContains(t, check("a", 1, 2, 3), "[2 3] for 1 input rows")
	require.Error(t, check("a", 1))
	for i := range 2 * maxInputKinds {
		require.NoError(t, check(fmt.Sprint(i), 1, 1))
	}
	assert.Len(t, trial.kinds, maxInputKinds)
}

func TestComparingOutputs(t *testing.T) {
	of := func(value any) values {
		tensor, err := tf.NewTensor(value)
		require.NoError(t, err)
		defer tensor.Close()
		k, err := valuesOf(tensor)
		require.NoError(t, err)
		return k
	}
	nan, inf := float32(math.NaN()), float32(math.Inf(1))
	masked := func(x float32) []float32 { return append(slices.Repeat([]float32{-1e9}, 9), x) }
	for name, c := range map[string]struct {
		merged, alone any
		agree         bool
	}{
		"rounding":           {[]float32{1.000001, nan, inf}, []float32{1, -nan, inf}, true},
		"rounding near zero": {[]float32{300.0001, 200.0001, 1e-4}, []float32{300, 200, 0}, true},
		"complex rounding":   {[]complex64{1 + 2.000001i}, []complex64{1 + 2i}, true},
		"underflow":          {[]float32{0}, []float32{1e-39}, true},
		"masks":              {masked(0.501), masked(0.5), false},
		"a rounded outlier":  {[]float32{1.0000001e9, 0.501}, []float32{1e9, 0.5}, false},
		"small values":       {[]float32{2e-9}, []float32{1e-9}, false},
		"doubles":            {[]float64{1.000001}, []float64{1}, false},
		"NaN":                {[]float32{nan}, []float32{1}, false},
		"infinity":           {[]float32{1}, []float32{inf}, false},
		"integers":           {[]int64{1<<60 + 1}, []int64{1 << 60}, false},
		"strings":            {[]string{"a", "bc"}, []string{"ab", "c"}, false},
		"shapes":             {[][]float32{{1, 2}}, [][]float32{{1}, {2}}, false},
	} {
		err := new(outputComparer).compare(of(c.merged), of(c.alone))
		assert.Equal(t, c.agree, err == nil, "%s: %v", name, err)
	}

	var o outputComparer
	for range 2 * keptMagnitudes {
		require.NoError(t, o.compare(of([]float32{2.000001}), of([]float32{2})))
	}
	assert.NoError(t, o.compare(of([]float32{1e-6}), of([]float32{0})), "earlier calls give the scale of a lone value")
	assert.Len(t, o.magnitudes, keptMagnitudes)
}
