package bench

import (
	"context"
	"errors"
	"math"
	"runtime"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tflow-go/tflow/internal/dev/tftest"
	"github.com/tflow-go/tflow/internal/native/handle"
	"github.com/tflow-go/tflow/profiler"
)

// busyRunner keeps every core calling, so that the work of adding traces has no idle core to hide on.
func (w *workload) busyRunner(name string) runner {
	return requestRunner(name, runtime.GOMAXPROCS(0), func(int) error {
		outputs, err := w.fn.Call(context.Background(), w.inputs)
		_ = outputs.Close()
		return err
	})
}

// sampledRunner is busyRunner with a sampler that listens only during its rounds, so that all
// runners share one session. A round lasts until its traces are in the profile.
func (w *workload) sampledRunner(b *testing.B, name string, share float64) (runner, *profiler.Sampler) {
	sampler, err := profiler.Attach(w.fn, profiler.SampleOptions{Share: share})
	require.NoError(b, err)
	b.Cleanup(func() { _ = sampler.Close() })
	session, busy := w.fn.Session(), w.busyRunner(name)
	observer := session.Info().Observers[0]
	session.RemoveObserver(observer)
	return runner{name: name, run: func(calls int) (time.Duration, error) {
		require.NoError(b, session.AddObserver(observer))
		defer session.RemoveObserver(observer)
		start := time.Now()
		_, err := busy.run(calls)
		sampler.Stats()
		return time.Since(start), err
	}}, sampler
}

// byCPUTime times a runner by the CPU time of the whole process, which other work on the machine disturbs far less.
func byCPUTime(r runner) runner {
	return runner{name: r.name, fewest: r.fewest, run: func(calls int) (time.Duration, error) {
		var before, after syscall.Rusage
		err := syscall.Getrusage(syscall.RUSAGE_SELF, &before)
		_, runErr := r.run(calls)
		err = errors.Join(err, runErr, syscall.Getrusage(syscall.RUSAGE_SELF, &after))
		return time.Duration(after.Utime.Nano() + after.Stime.Nano() - before.Utime.Nano() - before.Stime.Nano()), err
	}}
}

// BenchmarkSampling compares mlp's throughput with and without a sampler. The goals for sampled/plain are 1.01
// when idle and 1.03 at 1in1000. again/plain shows the noise, above which 1in20 lifts the cost of a trace.
func BenchmarkSampling(b *testing.B) {
	for _, c := range []struct {
		name  string
		share float64
		// fewest makes the rounds equal, and puts traces in most, or the median would be a round with none.
		fewest int
	}{{"idle", math.SmallestNonzeroFloat64, 400}, {"1in1000", 0.001, 2000}, {"1in20", 0.05, 200}} {
		for _, clock := range []string{"wall", "cpu"} {
			b.Run(c.name+"/"+clock, func(b *testing.B) {
				w := loadWorkload(b, "mlp", defaultConfig)
				sampled, sampler := w.sampledRunner(b, "sampled", c.share)
				runners := []runner{w.busyRunner("plain"), w.busyRunner("again"), sampled}
				for i := range runners {
					if runners[i].fewest = c.fewest; clock == "cpu" {
						runners[i] = byCPUTime(runners[i])
					}
				}
				reportAgainstFirst(b, runners, interleave(b, runners))
				stats := sampler.Stats()
				require.Zero(b, stats.Lost, stats.LastLoss)
				b.ReportMetric(float64(stats.Added), "traces")
				b.ReportMetric(float64(stats.Skipped), "skipped")
			})
		}
	}
}

// BenchmarkManyTraces watches memory while a sampler adds 100,000 traces. It fails if Go's live heap
// grows by 4 bytes a trace, or RSS, which swings with the collector, by 160.
func BenchmarkManyTraces(b *testing.B) {
	const (
		traces, warmUpTraces = 100_000, 10_000
		kibibyte, mebibyte   = 1 << 10, 1 << 20
	)
	w := loadWorkload(b, "mlp", defaultConfig)
	r, sampler := w.sampledRunner(b, "all", 1)
	measureAt := func(added int64) (heap, rss int64) {
		for stats := sampler.Stats(); stats.Added < added; stats = sampler.Stats() {
			require.Zero(b, stats.Lost, stats.LastLoss)
			timeCalls(b, r, 8)
		}
		rss = tftest.RSS(b)
		runtime.GC()
		runtime.GC() // The second empties the pools.
		var memory runtime.MemStats
		runtime.ReadMemStats(&memory)
		return int64(memory.HeapAlloc), rss
	}
	startHeap, startRSS := measureAt(warmUpTraces)
	objects, endHeap, endRSS := handle.LiveObjects(), startHeap, startRSS
	for b.Loop() {
		endHeap, endRSS = measureAt(sampler.Stats().Added + traces)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(startHeap)/kibibyte, "start-heap-KiB")
	b.ReportMetric(float64(endHeap)/kibibyte, "end-heap-KiB")
	b.ReportMetric(float64(startRSS)/mebibyte, "start-MiB")
	b.ReportMetric(float64(endRSS)/mebibyte, "end-MiB")
	require.Equal(b, objects, handle.LiveObjects(), "live native objects")
	require.Less(b, endHeap-startHeap, int64(4*traces), "growth of the heap in bytes")
	require.Less(b, endRSS-startRSS, int64(160*traces), "growth of RSS in bytes")
}
