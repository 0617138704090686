package serve

import (
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/tflow-go/tflow/internal/status"
)

// maxWarmUpPaths is how many version folders of a model keep their warm-up series.
const maxWarmUpPaths = 16

// stageMetrics are TensorFlow Serving's metrics of warm-up, queueing, batches and runs. They have just its labels.
type stageMetrics struct {
	runLatency, examples, warmUpLatency, waits, padding *prometheus.HistogramVec
	examplesTotal, warmUpRecords                        *prometheus.CounterVec
	batchSizes                                          prometheus.Histogram
	batchRuns                                           prometheus.Counter
	// wait is the one series of waits, and paddings holds those of padding by the batch's size.
	wait     prometheus.Observer
	paddings sync.Map

	mu sync.Mutex
	// warmUpPaths holds the folders that have series, by model and oldest first.
	warmUpPaths map[string][]string
}

func newStageMetrics() *stageMetrics {
	const prefix = ":tensorflow:serving:"
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return prometheus.NewCounterVec(prometheus.CounterOpts{Name: prefix + name, Help: help}, labels)
	}
	histogram := func(name, help string, buckets []float64, labels ...string) *prometheus.HistogramVec {
		return prometheus.NewHistogramVec(prometheus.HistogramOpts{Name: prefix + name, Help: help, Buckets: buckets}, labels)
	}
	times, sizes := prometheus.ExponentialBuckets(10, 1.8, 33), prometheus.ExponentialBuckets(1, 2, 14)
	m := &stageMetrics{
		runLatency:    histogram("runtime_latency", "Time of successful runs with their wait for a batch, in microseconds.", times, modelLabel, "API", "runtime"),
		examples:      histogram("request_example_counts", "Examples in each classification or regression.", prometheus.ExponentialBuckets(1, 2, 15), "model"),
		examplesTotal: counter("request_example_count_total", "Examples in all classifications and regressions.", "model"),
		warmUpLatency: histogram("model_warmup_latency", "Time to replay a warm-up file, in microseconds.", times, "model_path", "status"),
		warmUpRecords: counter("model_warmup_records_read", "Records read from warm-up files.", "model_path", "status"),
		waits: histogram("batching_session:queuing_latency", "Time that calls wait for a batch, in microseconds.",
			prometheus.ExponentialBuckets(100, 1.2, 52), "thread_pool_name"),
		padding: histogram("batching_session:padding_size", "Rows of padding in each batch.", sizes, "execution_batch_size"),
		batchSizes: prometheus.NewHistogram(prometheus.HistogramOpts{
			Name: prefix + "batching_session:processed_batch_size", Help: "Rows in each batch, with padding.", Buckets: sizes,
		}),
		batchRuns:   prometheus.NewCounter(prometheus.CounterOpts{Name: prefix + "batching_session:wrapped_run_count", Help: "Batches that have run."}),
		warmUpPaths: map[string][]string{},
	}
	m.wait = m.waits.WithLabelValues("")
	return m
}

func (m *stageMetrics) collectors() []prometheus.Collector {
	return []prometheus.Collector{m.runLatency, m.examples, m.examplesTotal, m.warmUpLatency, m.warmUpRecords, m.waits, m.padding, m.batchSizes, m.batchRuns}
}

func (m *stageMetrics) forget(model string) {
	m.runLatency.DeletePartialMatch(prometheus.Labels{modelLabel: model})
	m.examples.DeleteLabelValues(model)
	m.examplesTotal.DeleteLabelValues(model)
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, path := range m.warmUpPaths[model] {
		m.forgetWarmUp(path)
	}
	delete(m.warmUpPaths, model)
}

func (m *stageMetrics) forgetWarmUp(path string) {
	m.warmUpLatency.DeletePartialMatch(prometheus.Labels{"model_path": path})
	m.warmUpRecords.DeletePartialMatch(prometheus.Labels{"model_path": path})
}

func microseconds(d time.Duration) float64 { return float64(d) / float64(time.Microsecond) }

// apiName spells a kind of request as TensorFlow Serving's gRPC methods do.
func apiName(kind RequestKind) string { return strings.ToUpper(string(kind[:1])) + string(kind[1:]) }

func (m *modelMetrics) recordRun(kind RequestKind, took time.Duration) {
	observer, known := m.runLatencies.Load(kind)
	if !known {
		// TensorFlow Serving calls every runtime that uses a session "TF1".
		observer = m.all.stages.runLatency.WithLabelValues(m.name, apiName(kind), "TF1")
		m.runLatencies.Store(kind, observer)
	}
	observer.(prometheus.Observer).Observe(microseconds(took))
}

func (m *modelMetrics) recordExamples(count int) {
	m.all.stages.examples.WithLabelValues(m.name).Observe(float64(count))
	m.all.stages.examplesTotal.WithLabelValues(m.name).Add(float64(count))
}

func (m *modelMetrics) RecordWait(took time.Duration) { m.all.stages.wait.Observe(microseconds(took)) }

func (m *modelMetrics) RecordPadding(rows, size int, isLarge bool) {
	stages := m.all.stages
	stages.batchRuns.Inc()
	stages.batchSizes.Observe(float64(size))
	if isLarge { // Callers choose such sizes, and must not be able to add series.
		return
	}
	observer, known := stages.paddings.Load(size)
	if !known {
		observer = stages.padding.WithLabelValues(strconv.Itoa(size))
		stages.paddings.Store(size, observer)
	}
	observer.(prometheus.Observer).Observe(float64(size - rows))
}

func (m *modelMetrics) RecordWarmUp(dir string, records int, took time.Duration, err error) {
	stages := m.all.stages
	path, code := strings.ToValidUTF8(dir, "\uFFFD"), status.CodeOf(err).String() // A label must be UTF-8.
	stages.mu.Lock()
	defer stages.mu.Unlock()
	stages.warmUpLatency.WithLabelValues(path, code).Observe(microseconds(took))
	stages.warmUpRecords.WithLabelValues(path, code).Add(float64(records))
	paths := append(slices.DeleteFunc(stages.warmUpPaths[m.name], func(other string) bool { return other == path }), path)
	if len(paths) > maxWarmUpPaths {
		stages.forgetWarmUp(paths[0])
		paths = paths[1:]
	}
	stages.warmUpPaths[m.name] = paths
}
