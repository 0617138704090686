package profiler

import (
	"context"
	"math"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/tflow-go/tflow/config"
	"github.com/tflow-go/tflow/internal/dev/tftest"
	"github.com/tflow-go/tflow/tf"
	"github.com/tflow-go/tflow/tf/op"
	"github.com/tflow-go/tflow/third_party/tfpb"
)

func attachForTest[T Target](t testing.TB, target T, opts SampleOptions) *Sampler {
	t.Helper()
	s, err := Attach(target, opts)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, s.Close()) })
	return s
}

// callAffineAtOnce checks every result of that many calls from each of eight goroutines.
func callAffineAtOnce(t *testing.T, m *liveModel, calls int) (total int64) {
	const callers = 8
	var wg sync.WaitGroup
	for i := range callers {
		ctx := []context.Context{context.Background(), t.Context()}[i%2]
		wg.Go(func() {
			for range calls {
				outputs, err := m.fn.Call(ctx, m.inputs)
				if !assert.NoError(t, err) {
					return
				}
				assert.Equal(t, []float32{3, 4, 5, 6}, outputs["y"].Value())
				assert.NoError(t, outputs.Close())
			}
		})
	}
	wg.Wait()
	return int64(callers * calls)
}

func TestSamplerAccountsForEveryCall(t *testing.T) {
	for name, options := range liveConfigs(t) {
		t.Run(name, func(t *testing.T) {
			m := liveAffine(t, options)
			s := attachForTest(t, m.fn, SampleOptions{Share: 1})
			calls := callAffineAtOnce(t, m, 50)
			stats := s.Stats()
			assert.Equal(t, SampleStats{Added: stats.Added, Skipped: calls - stats.Added}, stats)
			requireAffine(t, s.Profile(), int(stats.Added))
		})
	}
}

func TestSamplerPicksItsShare(t *testing.T) {
	m := liveAffine(t, nil)
	s := attachForTest(t, m.fn, SampleOptions{Share: 0.1})
	calls := float64(callAffineAtOnce(t, m, 400))
	stats := s.Stats()
	assert.InDelta(t, 0.1*calls, stats.Added+stats.Skipped, 6*math.Sqrt(calls*0.1*0.9), "six standard deviations")
	requireAffine(t, s.Profile(), int(stats.Added))
}

func TestSamplerKeepsToItsRate(t *testing.T) {
	m := liveAffine(t, nil)
	s := attachForTest(t, m.fn, SampleOptions{Share: 1, MaxPerSecond: 5})
	start := time.Now()
	for s.Stats().Added < 3 {
		require.NoError(t, m.call(t.Context()))
	}
	assert.GreaterOrEqual(t, time.Since(start), 2*time.Second/5)
}

func TestSamplersHearOnlyTheirTargets(t *testing.T) {
	m := openLive(t, tftest.Fixture("counter"), "increment", nil, nil)
	get, err := m.Func("get")
	require.NoError(t, err)
	all := SampleOptions{Share: 1}
	increments, gets, session := attachForTest(t, m.fn, all), attachForTest(t, get, all), attachForTest(t, m.Session, all)
	for range 3 {
		require.NoError(t, m.call(t.Context()))
	}
	outputs, err := get.Call(t.Context(), nil)
	require.NoError(t, err)
	defer outputs.Close()
	assert.Equal(t, int64(3), outputs["count"].Value(), "a traced call runs once")
	assert.Equal(t, []int{3, 1, 4}, []int{increments.Profile().Steps(), gets.Profile().Steps(), session.Profile().Steps()})
}

func TestSamplerOnAGraphsSession(t *testing.T) {
	scope := op.NewScope()
	x := op.Placeholder(scope, tf.Float)
	product, sum := op.MatMul(scope, x, x), op.AddV2(scope, x, x)
	session := sessionOfScope(t, scope)
	value, err := tf.FromSlice(make([]float32, 9), 3, 3)
	require.NoError(t, err)
	defer value.Close()

	s := attachForTest(t, session, SampleOptions{Share: 1})
	for fetch, flops := range map[tf.Output]int64{product: 2 * 3 * 9, sum: 9} {
		results, err := session.Run(map[tf.Output]*tf.Tensor{x: value}, []tf.Output{fetch}, nil)
		require.NoError(t, err)
		require.NoError(t, results[0].Close())
		view, err := s.Reset().OpView(Options{})
		require.NoError(t, err)
		assert.Equal(t, flops, view.GetTotalFloatOps())
	}
}

func sessionOfScope(t testing.TB, scope *op.Scope) *tf.Session {
	graph, err := scope.Finalize()
	require.NoError(t, err)
	session, err := tf.NewSession(graph, nil)
	require.NoError(t, err)
	t.Cleanup(func() { _, _ = session.Close(), graph.Close() })
	return session
}

func TestResetLosesNoTrace(t *testing.T) {
	m := liveAffine(t, nil)
	s := attachForTest(t, m.fn, SampleOptions{Share: 1})
	stop, steps := keepCalling(t, m), 0
	for steps < 100 {
		steps += s.Reset().Steps()
	}
	stop()
	assert.EqualValues(t, s.Stats().Added, steps+s.Profile().Steps())
}

// keepCalling calls a model, whose every call must succeed, until stop or the end of the test.
func keepCalling(t *testing.T, m *liveModel) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var wg sync.WaitGroup
	wg.Go(func() {
		for ctx.Err() == nil && assert.NoError(t, m.call(context.Background())) {
			time.Sleep(time.Millisecond)
		}
	})
	stop = func() {
		cancel()
		wg.Wait()
	}
	t.Cleanup(stop)
	return stop
}

func TestCloseDetaches(t *testing.T) {
	m := liveAffine(t, nil)
	s := attachForTest(t, m.fn, SampleOptions{Share: 1})
	require.NoError(t, m.call(t.Context()))
	require.NoError(t, s.Close())
	require.NoError(t, m.call(t.Context()))
	assert.Empty(t, m.Session.Info().Observers)
	require.NoError(t, m.Close())
	requireAffine(t, s.Profile(), 1)
}

func TestCallsNeverWaitForTheProfile(t *testing.T) {
	m := liveAffine(t, nil)
	s := attachForTest(t, m.fn, SampleOptions{Share: 1})
	s.collector.profileMu.Lock()
	calls := callAffineAtOnce(t, m, 10)
	for range maxPendingTraces {
		assert.NoError(t, m.call(t.Context()))
	}
	s.collector.profileMu.Unlock()
	assert.Equal(t, SampleStats{Added: maxPendingTraces, Skipped: calls}, s.Stats())
}

func TestFailedCallsGiveUpTheirPlace(t *testing.T) {
	m := openLive(t, tftest.Fixture("two_inputs"), "", nil, map[string]any{"a": make([][4]float32, 3), "b": make([][2]float32, 2)})
	s := attachForTest(t, m.fn, SampleOptions{Share: 1})
	for range 2 * maxPendingTraces {
		require.ErrorContains(t, m.call(t.Context()), "shapes")
	}
	b, err := tf.NewTensor(make([][2]float32, 3))
	require.NoError(t, err)
	require.NoError(t, m.inputs["b"].Close())
	m.inputs["b"] = b
	require.NoError(t, m.call(t.Context()))
	assert.Equal(t, SampleStats{Added: 1}, s.Stats())
}

func TestBadTracesAreOnlyCounted(t *testing.T) {
	m := liveAffine(t, nil)
	s := attachForTest(t, m.fn, SampleOptions{Share: 1})
	huge := protowire.AppendBytes([]byte{1<<3 | byte(protowire.BytesType)}, make([]byte, maxTraceBytes))
	for cause, metadata := range map[string][]byte{"unreadable": {0xff}, "the limit for sampling is 64 MiB": huge} {
		request := s.collector.reserve(7)
		require.Equal(t, tf.TraceSteps|tf.TraceGraphs, request, "lost graphs are asked for again")
		s.collector.receive(runTrace{Plan: 7, Requested: request, Metadata: metadata})
		assert.ErrorContains(t, s.Stats().LastLoss, cause)
	}
	require.NoError(t, m.call(t.Context()))
	assert.EqualValues(t, 2, s.Stats().Lost)
	requireAffine(t, s.Profile(), 1)
}

func TestGraphsAreAskedForOncePerPlan(t *testing.T) {
	m := liveAffine(t, nil)
	c := attachForTest(t, m.fn, SampleOptions{Share: 1}).collector
	require.NoError(t, m.call(t.Context()))
	require.Len(t, c.plans, 1)
	for plan := range c.plans {
		assert.Equal(t, tf.TraceSteps, c.reserve(plan))
	}
	assert.Equal(t, tf.TraceSteps|tf.TraceGraphs, c.reserve(7))
	assert.Zero(t, c.reserve(7), "while the graphs are on their way")
}

func TestCallersKeepTheirOwnTraces(t *testing.T) {
	m := liveAffine(t, nil)
	s := attachForTest(t, m.fn, SampleOptions{Share: 1})
	var traced, plain tfpb.RunMetadata
	require.NoError(t, m.call(t.Context(), tf.WithTrace(&traced)))
	require.NoError(t, m.call(t.Context(), tf.WithMetadata(&plain)))
	assert.NotEmpty(t, traced.GetStepStats().GetDevStats())
	assert.Nil(t, plain.GetStepStats())
	assert.Zero(t, s.Stats())
}

// Unguarded, most of these calls fail with "Another profiling session active".
func TestHardwareTracesNeverFailACall(t *testing.T) {
	if isChild, _ := tftest.InGPUChild(t); !isChild {
		return
	}
	require.NoError(t, config.LoadDevicePlugin(tftest.GPUPlugin(t)))
	m := liveAffine(t, nil)
	s := attachForTest(t, m.fn, SampleOptions{Share: 1, GPU: true})
	var wg sync.WaitGroup
	for range 2 {
		wg.Go(func() {
			p, err := Run(t.Context(), m.fn, m.inputs, 20)
			assert.NoError(t, err)
			assert.Equal(t, 20, p.Steps())
		})
	}
	callAffineAtOnce(t, m, 40)
	wg.Wait()
	assert.Positive(t, s.Stats().Added)
	assert.Zero(t, s.Stats().Lost)
}

func TestAttachRefusals(t *testing.T) {
	m := liveAffine(t, nil)
	for want, opts := range map[string]SampleOptions{
		"share of calls is 2": {Share: 2}, "share of calls is -1": {Share: -1}, "share of calls is NaN": {Share: math.NaN()},
		"MaxPerSecond is -1": {MaxPerSecond: -1},
	} {
		_, err := Attach(m.fn, opts)
		assert.ErrorContains(t, err, want)
		assert.ErrorIs(t, err, tf.InvalidArgument)
	}
	if target, err := findTarget(m.fn); assert.NoError(t, err) && target.offers&tf.TraceHardware == 0 {
		_, err := Attach(m.fn, SampleOptions{GPU: true})
		assert.ErrorContains(t, err, "the session has no GPU")
	}
	for _, fn := range []*tf.Func{nil, {}} {
		_, err := Attach(fn, SampleOptions{})
		assert.ErrorIs(t, err, tf.InvalidArgument)
	}
	_, err := Attach(&tf.Session{}, SampleOptions{})
	assert.ErrorIs(t, err, tf.InvalidArgument)
	require.NoError(t, m.Close())
	_, err = Attach(m.fn, SampleOptions{})
	assert.ErrorIs(t, err, tf.ErrClosed)

	for _, s := range []*Sampler{nil, {}} {
		assert.Zero(t, s.Profile().Steps()+s.Reset().Steps())
		assert.Zero(t, s.Stats())
		assert.NoError(t, s.Close())
	}
}
