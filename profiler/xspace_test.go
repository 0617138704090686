package profiler

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/tflow-go/tflow/internal/dev/tftest"
	"github.com/tflow-go/tflow/tf"
	"github.com/tflow-go/tflow/tf/op"
	"github.com/tflow-go/tflow/third_party/tfpb"
	"github.com/tflow-go/tflow/third_party/xplanepb"
)

// xspaceEvents counts the events whose names match a pattern from their start.
func xspaceEvents(t *testing.T, data []byte, pattern string) (count int) {
	var space xplanepb.XSpace
	require.NoError(t, proto.Unmarshal(data, &space))
	filter, err := newViewFilter(Options{ShowNames: []string{pattern + ".*"}})
	require.NoError(t, err)
	for _, plane := range space.GetPlanes() {
		for _, line := range plane.GetLines() {
			for _, event := range line.GetEvents() {
				if filter.show.match(plane.GetEventMetadata()[event.GetMetadataId()].GetName()) {
					count++
				}
			}
		}
	}
	return count
}

func TestXSpaceSeesInsideXLA(t *testing.T) {
	scope := op.NewScope()
	square := op.NewFunction(scope, "square", []op.Arg{{Type: tf.Float}}, func(s *op.Scope, x []tf.Output) []tf.Output {
		return []tf.Output{op.Tanh(s, op.MatMul(s, x[0], x[0]))}
	})
	x := op.Placeholder(scope, tf.Float)
	y := op.CallXLA(scope, square, x)
	session := sessionOfScope(t, scope)
	value, err := tf.FromSlice(make([]float32, 256*256), 256, 256)
	require.NoError(t, err)
	defer value.Close()
	run := func() error {
		results, err := session.Run(map[tf.Output]*tf.Tensor{x: value}, y, nil)
		if err != nil {
			return err
		}
		return results[0].Close()
	}
	require.NoError(t, run())

	logDir := t.TempDir()
	path, err := SaveXSpace(logDir, run)
	require.NoError(t, err)
	found, err := filepath.Glob(filepath.Join(logDir, "plugins", "profile", "*", "*.xplane.pb"))
	require.NoError(t, err)
	assert.Equal(t, []string{path}, found)
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	assert.Zero(t, xspaceEvents(t, data, `.*:Tanh`), "TensorFlow's kernel")
	inside := xspaceEvents(t, data, `(wrapped_)?tanh`)
	if inside == 0 && tftest.RuntimeBefore(t, 2, 18) {
		tftest.RuntimeLacks(t, "events for the ops inside an XLA cluster on the CPU")
	}
	assert.Positive(t, inside, "XLA's names for the op")
}

func TestXSpaceHasOnlyTheWorksCalls(t *testing.T) {
	for name, options := range liveConfigs(t) {
		t.Run(name, func(t *testing.T) {
			m := liveAffine(t, options)
			require.NoError(t, m.call(t.Context()))
			var out bytes.Buffer
			require.NoError(t, CaptureXSpace(&out, func() error { return errors.Join(m.call(t.Context()), m.call(t.Context())) }))
			assert.Equal(t, 2, xspaceEvents(t, out.Bytes(), `.*/mul:`))
		})
	}
}

func TestXSpaceFailsNoCall(t *testing.T) {
	m := liveAffine(t, nil)
	s := attachForTest(t, m.fn, SampleOptions{Share: 1})
	var metadata tfpb.RunMetadata
	require.NoError(t, CaptureXSpace(io.Discard, func() error {
		assert.ErrorIs(t, CaptureXSpace(io.Discard, func() error { panic("the second work ran") }), tf.Unavailable)
		full := tf.WithRunOptions(&tfpb.RunOptions{TraceLevel: tfpb.RunOptions_FULL_TRACE})
		return errors.Join(m.call(t.Context()), m.call(t.Context(), full, tf.WithMetadata(&metadata)))
	}))
	assert.NotEmpty(t, metadata.GetStepStats().GetDevStats())
	requireAffine(t, s.Profile(), 1)
}

func TestXSpaceEndsWhateverTheWorkDoes(t *testing.T) {
	var out bytes.Buffer
	assert.ErrorIs(t, CaptureXSpace(&out, func() error { return io.EOF }), io.EOF)
	assert.Panics(t, func() { _ = CaptureXSpace(&out, func() error { panic("work") }) })
	assert.Zero(t, out.Len())
	assert.NoError(t, CaptureXSpace(&out, func() error { return nil }))
}

func TestXSpaceRefusals(t *testing.T) {
	work := func() error { panic("the work ran") }
	assert.ErrorIs(t, CaptureXSpace(nil, work), tf.InvalidArgument)
	assert.ErrorIs(t, CaptureXSpace(io.Discard, nil), tf.InvalidArgument)
	_, err := SaveXSpace("", work)
	assert.ErrorIs(t, err, tf.InvalidArgument)
	_, err = SaveXSpace("xspace.go", work)
	assert.ErrorContains(t, err, "not a directory")
}
