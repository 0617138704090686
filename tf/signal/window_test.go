package signal_test

import (
	"encoding/json"
	"fmt"
	"log"
	"math"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tflow-go/tflow/internal/dev/tftest"
	"github.com/tflow-go/tflow/tf"
	"github.com/tflow-go/tflow/tf/op"
	"github.com/tflow-go/tflow/tf/signal"
)

func TestMain(m *testing.M) { tftest.Main(m) }

type builder func(s *op.Scope, length int, dtype tf.DataType) tf.Output

func with[T any](window func(*op.Scope, int, T, tf.DataType) tf.Output, setting T) builder {
	return func(s *op.Scope, length int, dtype tf.DataType) tf.Output { return window(s, length, setting, dtype) }
}

// windows has the names of scripts/record_training.py.
var windows = map[string]builder{
	"hann periodic":    with(signal.HannWindow, true),
	"hann":             with(signal.HannWindow, false),
	"hamming periodic": with(signal.HammingWindow, true),
	"hamming":          with(signal.HammingWindow, false),
	"kaiser 0":         with(signal.KaiserWindow, 0),
	"kaiser 4.5":       with(signal.KaiserWindow, 4.5),
	"kaiser 1000":      with(signal.KaiserWindow, 1000),
	"derived 4.5":      with(signal.KaiserBesselDerivedWindow, 4.5),
	"vorbis":           signal.VorbisWindow,
}

func compute(t *testing.T, build builder, length int, dtype tf.DataType) []float64 {
	s := op.NewScope()
	defer s.Graph().Close()
	window := build(s, length, dtype)
	wide := op.Cast(s, window, tf.Double)
	require.NoError(t, s.Err())
	assert.Equal(t, dtype, window.DataType())
	assert.Equal(t, tf.MakeShape(int64(length)), window.Shape())
	session, err := tf.NewSession(s.Graph(), nil)
	require.NoError(t, err)
	defer session.Close()
	out, err := session.Run(nil, []tf.Output{wide}, nil)
	require.NoError(t, err)
	defer out[0].Close()
	return out[0].Value().([]float64)
}

func TestWindowsMatchPython(t *testing.T) {
	text, err := os.ReadFile("testdata/python_windows.json")
	require.NoError(t, err)
	var recorded map[string]map[string][]float64
	require.NoError(t, json.Unmarshal(text, &recorded))
	require.Len(t, recorded, 29)

	for name, want := range recorded {
		kind, digits, _ := strings.Cut(name, "/")
		length, err := strconv.Atoi(digits)
		require.NoError(t, err)
		for dtype, epsilon := range map[tf.DataType]float64{tf.Half: 0x1p-11, tf.Bfloat16: 0x1p-8, tf.Float: 0x1p-24, tf.Double: 0x1p-50} {
			got := compute(t, windows[kind], length, dtype)
			// Python rounds at every step, and so strays further from the exact window.
			assert.InDeltaSlice(t, want["float64"], got, epsilon, "%s in %v, against float64", name, dtype)
			if dtype == tf.Bfloat16 && (strings.HasPrefix(kind, "kaiser") || strings.HasPrefix(kind, "derived")) {
				continue // Python has no kernel for these.
			}
			assert.InDeltaSlice(t, want[dtype.String()], got, 8*epsilon, "%s in %v", name, dtype)
		}
	}
}

// The squares of the overlapping halves sum to 1, which is what lets an MDCT be inverted.
func TestTransformWindowsReconstruct(t *testing.T) {
	const length = 2048
	for _, name := range []string{"derived 4.5", "vorbis"} {
		w := compute(t, windows[name], length, tf.Double)
		for i := range length / 2 {
			require.InDelta(t, 1, w[i]*w[i]+w[i+length/2]*w[i+length/2], 1e-13, "%s at %d", name, i)
		}
	}
}

func TestBadArgumentsAreRefused(t *testing.T) {
	refused := func(message string, build builder, length int, dtype tf.DataType) {
		s := op.NewScope()
		defer s.Graph().Close()
		assert.Zero(t, build(s, length, dtype))
		assert.ErrorIs(t, s.Err(), tf.InvalidArgument)
		assert.ErrorContains(t, s.Err(), message)
	}
	for _, build := range windows {
		refused("the length is 0", build, 0, tf.Float)
		refused("must be from 1 to", build, 1<<40, tf.Float)
		refused("the dtype is int32", build, 4, tf.Int32)
		assert.Zero(t, build(nil, 4, tf.Float))
	}
	refused("must be even", windows["derived 4.5"], 5, tf.Float)
	refused("beta is -1", with(signal.KaiserWindow, -1), 4, tf.Float)
	refused("beta is NaN", with(signal.KaiserBesselDerivedWindow, math.NaN()), 4, tf.Float)
}

func ExampleHannWindow() {
	s := op.NewScope()
	defer s.Graph().Close()
	window := signal.HannWindow(s, 4, true, tf.Float)
	session, err := tf.NewSession(s.Graph(), nil)
	if err != nil {
		log.Panic(err)
	}
	defer session.Close()
	out, err := session.Run(nil, []tf.Output{window}, nil)
	if err != nil {
		log.Panic(err)
	}
	defer out[0].Close()
	fmt.Println(out[0].Value())
	// Output: [0 0.5 1 0.5]
}
