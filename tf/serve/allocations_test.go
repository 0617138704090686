//go:build !race

package serve

import (
	"context"
	"math"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tflow-go/tflow/tf"
)

// The race detector makes sync.Pool drop objects, so it would change these counts.

// A bareWriter is an http.ResponseWriter that allocates nothing itself.
type bareWriter struct {
	header http.Header
	body   []byte
}

func (w *bareWriter) Header() http.Header              { return w.header }
func (w *bareWriter) WriteHeader(int)                  {}
func (w *bareWriter) SetReadDeadline(time.Time) error  { return nil }
func (w *bareWriter) SetWriteDeadline(time.Time) error { return nil }

func (w *bareWriter) Write(p []byte) (int, error) {
	w.body = append(w.body[:0], p...)
	return len(p), nil
}

// fewestAllocations takes the least of many calls. One that happens to be slow makes the next ones start a goroutine.
func fewestAllocations(call func()) float64 {
	fewest := math.Inf(1)
	for range 200 {
		fewest = min(fewest, testing.AllocsPerRun(1, call))
	}
	return fewest
}

func TestAllocations(t *testing.T) {
	x, err := tf.FromSlice([]float32{1, 2}, 2)
	require.NoError(t, err)
	defer x.Close()
	inputs := tf.Tensors{"x": x}
	calling := func(caller tf.Caller) func() {
		return func() {
			outputs, err := caller.Call(context.Background(), inputs)
			if err != nil {
				t.Fatal(err)
			}
			outputs.Close()
		}
	}
	posting := func(s *testServer) func() {
		h, w, body := s.handler(HandlerOptions{}), &bareWriter{header: http.Header{}}, new(strings.Reader)
		const text = `{"instances": [1, 2]}`
		body.Reset(text)
		r := httptest.NewRequest(http.MethodPost, "/v1/models/m:predict", body)
		return func() {
			body.Reset(text)
			h.ServeHTTP(w, r)
			if string(w.body) != "{\"predictions\": [2.5, 3.0]}\n" {
				t.Fatal(string(w.body))
			}
		}
	}
	fn := fixtureFunc(t, "affine", "")
	plain, batched := serveFixture(t, "affine", ModelConfig{}), serveFixture(t, "affine", ModelConfig{Batching: &BatchOptions{}})
	unchosen := serveFixture(t, "affine", ModelConfig{Logging: LoggingConfig{FilenamePrefix: t.TempDir() + "/", SamplingRate: 1e-12}})
	for _, c := range []struct {
		name string
		call func()
		most float64
	}{
		{"Func.Call", calling(fn), 3},
		{"Endpoint.Call", calling(plain.Model("m")), 3},
		{"Endpoint.Call that is not sampled", calling(unchosen.Model("m")), 3},
		{"Batcher.Call", calling(newBatcher(t, fn, BatchOptions{})), 13},
		// These leave room for three more, since about a third are the standard library's.
		{"REST predict", posting(plain), 38},
		{"batched REST predict", posting(batched), 48},
	} {
		assert.LessOrEqual(t, fewestAllocations(c.call), c.most, c.name)
	}
}
