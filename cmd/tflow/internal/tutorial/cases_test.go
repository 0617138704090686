package tutorial

import (
	"encoding/json"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tflow-go/tflow/cmd/tflow/internal/npy"
	"github.com/tflow-go/tflow/internal/dev/tftest"
	"github.com/tflow-go/tflow/tf"
)

// tolerance is for logits, which reach about 5. Fused and compiled kernels round differently from eager ones.
const tolerance = 1e-4

func TestMain(m *testing.M) { tftest.Main(m) }

// exported returns a path in the folder that scripts/export_distilbert.py wrote.
func exported(t *testing.T, name string) string {
	folder := os.Getenv("TFLOW_TEST_TUTORIAL")
	if folder == "" {
		t.Skip("needs a pretrained model of 260 MB: run scripts/tutorial")
	}
	return filepath.Join(folder, name)
}

// A request is a batch of sentences, with the logits that Python gave.
type request struct {
	// stem is the path of its files, without their extensions.
	stem         string
	body         []byte
	inputs       tf.Tensors
	rows, length int64
	logits       []float32
}

func readRequest(t *testing.T, stem string) request {
	body, err := os.ReadFile(stem + ".json")
	require.NoError(t, err)
	var parsed struct{ Inputs map[string][][]int32 }
	require.NoError(t, json.Unmarshal(body, &parsed))
	r := request{stem: stem, body: body, inputs: tf.Tensors{}}
	t.Cleanup(func() { r.inputs.Close() })
	for name, values := range parsed.Inputs {
		r.rows, r.length = int64(len(values)), int64(len(values[0]))
		r.inputs[name], err = tf.NewTensor(values)
		require.NoError(t, err)
	}

	data, err := os.ReadFile(stem + ".logits.npy")
	require.NoError(t, err)
	logits, err := npy.Decode(data, tf.Float)
	require.NoError(t, err)
	defer logits.Close()
	r.logits, err = tf.ToSlice[float32](logits)
	require.NoError(t, err)
	return r
}

func readRequests(t *testing.T) (requests []request) {
	folder := exported(t, "cases")
	files, err := os.ReadDir(folder)
	require.NoError(t, err)
	for _, file := range files {
		if name, ok := strings.CutSuffix(file.Name(), ".json"); ok {
			requests = append(requests, readRequest(t, filepath.Join(folder, name)))
		}
	}
	require.NotEmpty(t, requests)
	return requests
}

// A caller sends a request by some path, and returns each row's logits.
type caller func(request) ([][]float32, error)

// compare sends all the requests at once, and logs the largest difference from Python.
func compare(t *testing.T, path string, requests []request, call caller) {
	t.Helper()
	differences := make(chan float64)
	for _, r := range requests {
		go func() { differences <- r.difference(t, path, call) }()
	}
	var largest float64
	for range requests {
		largest = max(largest, <-differences)
	}
	t.Logf("%s: largest difference %.1e", path, largest)
}

func (r request) difference(t *testing.T, path string, call caller) (largest float64) {
	what := path + ", " + filepath.Base(r.stem)
	rows, err := call(r)
	got := slices.Concat(rows...)
	if !assert.NoError(t, err, what) || !assert.Len(t, rows, int(r.rows), what) || !assert.Len(t, got, len(r.logits), what) {
		return math.Inf(1)
	}
	for i, want := range r.logits {
		largest = max(largest, math.Abs(float64(got[i]-want)))
	}
	assert.InDelta(t, 0, largest, tolerance, what)
	return largest
}
