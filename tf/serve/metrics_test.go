package serve

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tflow-go/tflow/config"
	"github.com/tflow-go/tflow/internal/dev/tftest"
)

func scrape(t *testing.T, s *Server) string {
	registry := prometheus.NewPedanticRegistry()
	require.NoError(t, registry.Register(s.Collector()))
	code, page := send(promhttp.HandlerFor(registry, promhttp.HandlerOpts{}), httptest.NewRequest(http.MethodGet, "/", nil))
	require.Equal(t, http.StatusOK, code, page)
	return page
}

func TestMetrics(t *testing.T) {
	s := newTestServer(t)
	s.publish(1)
	breakages["empty"](s, 2)
	s.serve(ModelConfig{Batching: &BatchOptions{}})
	_, err := callWith(t.Context(), s.Model("m"), "x", []float32{1, 2, 3})
	require.NoError(t, err)
	_, err = callWith(t.Context(), s.Model("m").Version(5), "x", []float32{1})
	require.Error(t, err)
	h := s.handler(HandlerOptions{})
	post(h, "m:predict", `{"inputs": [1, 2]}`)
	post(h, "m:predict", `{`)
	post(h, "made-up:predict", `{}`)

	page := scrape(t, s.Server)
	for _, line := range []string{
		`:tensorflow:serving:request_count{model_name="m",status="OK"} 2`,
		`:tensorflow:serving:request_count{model_name="m",status="NOT_FOUND"} 1`,
		`:tensorflow:serving:request_count{model_name="m",status="INVALID_ARGUMENT"} 1`,
		`:tensorflow:serving:request_count{model_name="",status="NOT_FOUND"} 1`,
		`:tensorflow:serving:request_latency_count{API="Predict",entrypoint="Go",model_name="m"} 1`,
		`:tensorflow:serving:request_latency_count{API="predict",entrypoint="REST",model_name="m"} 1`,
		`:tensorflow:serving:batching_session:input_batch_size_sum{model_name="m"} 5`,
		`tflow_serve_loads_total{model_name="m",status="OK"} 1`,
		`tflow_serve_loads_total{model_name="m",status="NOT_FOUND"} 1`,
		`tflow_serve_load_seconds_count{model_name="m"} 1`,
		`tflow_serve_version_available{model_name="m",version="1"} 1`,
		`tflow_serve_calls_in_flight{model_name="m"} 0`,
	} {
		assert.Contains(t, page, line+"\n")
	}
	assert.Regexp(t, `\ntflow_native_objects [1-9]`, page)
	require.NoError(t, s.Configure())
	assert.NotContains(t, scrape(t, s.Server), `model_name="m"`)
}

func TestQueueDepth(t *testing.T) {
	s := serveFixture(t, "affine", ModelConfig{Batching: &BatchOptions{Workers: 1}})
	batcher, running, gate := s.batcher("").batcher, make(chan bool, 2), make(chan bool)
	batcher.OnRun = func(int) { running <- true; <-gate }
	results := make(chan error)
	call := func() {
		_, err := callWith(t.Context(), s.Model("m"), "x", []float32{1, 2, 3})
		results <- err
	}
	go call()
	<-running
	go call()
	eventually(t, func() bool { return batcher.Stats().Queued > 0 })
	page := scrape(t, s.Server)
	assert.Contains(t, page, `tflow_serve_queued_rows{model_name="m"} 3`)
	assert.Contains(t, page, `tflow_serve_calls_in_flight{model_name="m"} 2`)
	close(gate)
	require.NoError(t, <-results)
	require.NoError(t, <-results)
}

func TestDeviceMemory(t *testing.T) {
	t.Parallel()
	if isChild, _ := tftest.InGPUChild(t); !isChild {
		return
	}
	require.NoError(t, config.LoadDevicePlugin(tftest.GPUPlugin(t)))
	page := scrape(t, serveFixture(t, "affine", ModelConfig{}).Server)
	// The model's variables are there.
	assert.Regexp(t, `\ntflow_device_memory_bytes\{device=".*GPU:0"\} [1-9]`, page)
	assert.Regexp(t, `\ntflow_device_memory_peak_bytes\{device=".*GPU:0"\} [1-9]`, page)
}

func TestMetricsOfStagesAndVersions(t *testing.T) {
	s := newTestServer(t)
	s.publish(1)
	s.write(1, warmUpFile, pythonWarmUp(t))
	s.serve(ModelConfig{Batching: &BatchOptions{AllowedSizes: []int{4}, AssumeIndependentRows: true}})
	h := s.handler(HandlerOptions{})
	post(h, "m:predict", `{"inputs": [1]}`)
	post(h, "m:predict", `{"inputs": [1, 2, 3, 4, 5]}`)
	post(h, "m:regress", `{"signature_name": "regress", "examples": [{"x": 1.0}, {"x": 2.0}]}`)
	post(h, "m:predict", `{`)

	page, warmUp := scrape(t, s.Server), `{model_path="`+s.path(1)+`",status="OK"}`
	for _, line := range []string{
		`:runtime_latency_count{API="Predict",model_name="m",runtime="TF1"} 2`,
		`:runtime_latency_count{API="Regress",model_name="m",runtime="TF1"} 1`,
		`:request_example_counts_sum{model="m"} 2`,
		`:request_example_count_total{model="m"} 2`,
		`:model_warmup_latency_count` + warmUp + ` 1`,
		`:model_warmup_records_read` + warmUp + ` 5`,
		`:batching_session:queuing_latency_count{thread_pool_name=""} 3`,
		`:batching_session:wrapped_run_count 3`,
		`:batching_session:processed_batch_size_sum 13`,
		`:batching_session:padding_size_sum{execution_batch_size="4"} 5`,
		`tflow_serve_request_seconds_count{model_name="m",status="OK",version="1"} 3`,
		`tflow_serve_request_seconds_count{model_name="m",status="INVALID_ARGUMENT",version="1"} 1`,
	} {
		assert.Contains(t, page, line+"\n")
	}
	assert.NotContains(t, page, `execution_batch_size="5"`)

	s.publish(2)
	s.expect(2)
	assert.NotContains(t, scrape(t, s.Server), `version="1"`)
	require.NoError(t, s.Configure())
	assert.NotRegexp(t, `model(_name|_path)?=`, scrape(t, s.Server))
}
