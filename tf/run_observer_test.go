package tf_test

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/tflow-go/tflow/internal/dev/tftest"
	"github.com/tflow-go/tflow/tf"
	"github.com/tflow-go/tflow/third_party/tfpb"
)

// observerFunc is not comparable, so it is added by its address.
type observerFunc func(tf.RunInfo) (tf.TraceParts, func(tf.RunResult))

func (f observerFunc) ObserveRun(run tf.RunInfo) (tf.TraceParts, func(tf.RunResult)) { return f(run) }

type observedRun struct {
	tf.RunInfo
	tf.RunResult
}

func recordRuns(t *testing.T, s *tf.Session, trace tf.TraceParts) (tf.RunObserver, *[]observedRun) {
	var runs []observedRun
	observer := observerFunc(func(run tf.RunInfo) (tf.TraceParts, func(tf.RunResult)) {
		return trace, func(result tf.RunResult) { runs = append(runs, observedRun{run, result}) }
	})
	require.NoError(t, s.AddObserver(&observer))
	return &observer, &runs
}

func decodeMetadata(t *testing.T, run observedRun) *tfpb.RunMetadata {
	metadata := &tfpb.RunMetadata{}
	require.NoError(t, proto.Unmarshal(run.Metadata, metadata))
	return metadata
}

func TestObserversSeeEveryRun(t *testing.T) {
	model := load(t, "affine")
	fn, inputs := prepare(t, model, ""), tf.Tensors{"x": vector[float32](t, 2)}
	observer, runs := recordRuns(t, model.Session, tf.TraceGraphs)
	call(t, fn, inputs)
	var own tfpb.RunMetadata
	out, err := fn.CallWith(t.Context(), inputs, tf.WithTrace(&own))
	require.NoError(t, err)
	require.NoError(t, out.Close())
	x := model.Graph.Operation("serving_default_x").Output(0)
	_, err = model.Session.Run(nil, []tf.Output{x}, nil)
	require.Error(t, err, "x is not fed")
	model.Session.RemoveObserver(observer)
	call(t, fn, inputs)

	require.Len(t, *runs, 3)
	traced, untraceable, failed := (*runs)[0], (*runs)[1], (*runs)[2]
	assert.Equal(t, "serving_default", traced.Signature)
	assert.NotEmpty(t, decodeMetadata(t, traced).GetStepStats().GetDevStats())
	assert.NotEmpty(t, decodeMetadata(t, traced).GetPartitionGraphs())
	assert.False(t, untraceable.Traceable)
	assert.Zero(t, untraceable.RunResult)
	assert.NotEmpty(t, own.GetStepStats().GetDevStats(), "the caller keeps its own trace")
	assert.Empty(t, failed.Signature)
	assert.Nil(t, failed.Metadata)
	assert.ErrorIs(t, failed.Err, tf.InvalidArgument)
	assert.Equal(t, traced.Key(), untraceable.Key())
	assert.NotEqual(t, traced.Key(), failed.Key())
}

func TestAskingForGraphsNeverFailsARun(t *testing.T) {
	config := &tfpb.ConfigProto{Experimental: &tfpb.ConfigProto_Experimental{DisableOutputPartitionGraphs: true}}
	model := loadDir(t, tftest.Fixture("affine"), &tf.SessionOptions{Config: marshal(t, config)})
	_, runs := recordRuns(t, model.Session, tf.TraceGraphs)
	requireAffine(t, model)
	assert.Empty(t, decodeMetadata(t, (*runs)[0]).GetPartitionGraphs())

	info := model.Session.Info()
	assert.True(t, info.Config.GetExperimental().GetDisableOutputPartitionGraphs())
	assert.Equal(t, tftest.Fixture("affine"), info.ModelDir)
	assert.Equal(t, []string{"serve"}, info.ModelTags)
	assert.False(t, info.Closed)
}

func TestAnIgnoredRunAllocatesNothingMore(t *testing.T) {
	model := loadDir(t, tftest.Fixture("affine"), &tf.SessionOptions{InterOpThreads: -1})
	fn, inputs := prepare(t, model, ""), tf.Tensors{"x": vector[float32](t, 2)}
	// The least of many counts is steady even under the race detector, which empties pools at random.
	allocations := func() float64 {
		least := 1e9
		for range 50 {
			least = min(least, testing.AllocsPerRun(1, func() {
				out, _ := fn.Call(context.Background(), inputs)
				_ = out.Close()
			}))
		}
		return least
	}
	unobserved := allocations()
	ignore := observerFunc(func(tf.RunInfo) (tf.TraceParts, func(tf.RunResult)) { return tf.TraceSteps, nil })
	require.NoError(t, model.Session.AddObserver(&ignore))
	assert.Equal(t, unobserved, allocations())
}

func TestAPanickingObserverFailsOnlyTheRun(t *testing.T) {
	model := load(t, "affine")
	fn, inputs := prepare(t, model, ""), tf.Tensors{"x": vector[float32](t, 2)}
	_, runs := recordRuns(t, model.Session, 0)
	for i, observer := range []observerFunc{
		func(tf.RunInfo) (tf.TraceParts, func(tf.RunResult)) { panic("oops") },
		func(tf.RunInfo) (tf.TraceParts, func(tf.RunResult)) { return 0, func(tf.RunResult) { panic("oops") } },
	} {
		require.NoError(t, model.Session.AddObserver(&observer))
		_, err := fn.Call(t.Context(), inputs)
		requireError(t, err, tf.Internal, "observer panicked: oops")
		assert.Len(t, *runs, i+1, "other observers still hear the end")
		model.Session.RemoveObserver(&observer)
	}
	requireAffine(t, model)
}

func TestAddObserverRefusals(t *testing.T) {
	model, observer := load(t, "affine"), new(observerFunc)
	requireError(t, model.Session.AddObserver(nil), tf.InvalidArgument, "nil")
	requireError(t, model.Session.AddObserver(*observer), tf.InvalidArgument, "pass a pointer")
	requireError(t, (*tf.Session)(nil).AddObserver(observer), tf.InvalidArgument, "session is nil")
	require.NoError(t, model.Close())
	assert.ErrorIs(t, model.Session.AddObserver(observer), tf.ErrClosed)
	assert.True(t, model.Session.Info().Closed)
}

func TestStartProfiler(t *testing.T) {
	model := load(t, "affine")
	stop, err := tf.StartProfiler(nil)
	if errors.Is(err, errors.ErrUnsupported) {
		tftest.RuntimeLacks(t, "%v", err)
	}
	require.NoError(t, err)
	_, err = tf.StartProfiler(nil)
	assert.ErrorIs(t, err, tf.Unavailable)
	requireAffine(t, model)
	for range 2 {
		xspace, err := stop()
		require.NoError(t, err)
		assert.Contains(t, string(xspace), "SessionRun")
	}
	_, err = tf.StartProfiler([]byte{0xff})
	require.Error(t, err)
	assert.NotErrorIs(t, err, tf.Unavailable)
}
