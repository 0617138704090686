package serve

import (
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/tflow-go/tflow/internal/status"
	"github.com/tflow-go/tflow/tf/serve/internal/lifecycle"
)

// versionMetrics belong to one load of a version. They are collected only
// while it is available, so a server that sees many versions gathers no series.
type versionMetrics struct {
	model, version string
	seconds        *prometheus.HistogramVec
	succeeded      prometheus.Observer
}

func newVersionHistogram() *prometheus.HistogramVec {
	return prometheus.NewHistogramVec(prometheus.HistogramOpts{
		Name: "tflow_serve_request_seconds", Help: "Time of the requests that reached a version, by status code.",
		Buckets: prometheus.ExponentialBuckets(50e-6, 2, 20),
	}, []string{modelLabel, "version", "status"})
}

func (m *modelMetrics) ForVersion(number int64) lifecycle.VersionMetrics {
	v := &versionMetrics{model: m.name, version: strconv.FormatInt(number, 10), seconds: newVersionHistogram()}
	v.succeeded = v.seconds.WithLabelValues(v.model, v.version, status.OK.String())
	return v
}

func (v *versionMetrics) RecordRequest(took time.Duration, err error) {
	observer := v.succeeded
	if err != nil {
		observer = v.seconds.WithLabelValues(v.model, v.version, status.CodeOf(err).String())
	}
	observer.Observe(took.Seconds())
}
