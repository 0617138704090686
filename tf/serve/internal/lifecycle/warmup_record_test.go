package lifecycle

import (
	"bytes"
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tflow-go/tflow/tf"
	"github.com/tflow-go/tflow/tf/example"
)

func FuzzParsePredictionLog(f *testing.F) {
	require.NoError(f, tf.Init()) // Opening the library must not count against an input's time.
	file, err := os.ReadFile("../../testdata/warmup_requests")
	require.NoError(f, err)
	for record, err := range example.NewReader(bytes.NewReader(file)).All() {
		require.NoError(f, err)
		f.Add(record)
	}
	f.Fuzz(func(t *testing.T, record []byte) {
		before := tf.MemoryStats().Tensors
		requests, inputs, err := parsePredictionLog(record)
		if err != nil {
			require.Empty(t, inputs)
		} else if len(requests) > 0 {
			require.NotNil(t, inputs)
		}
		inputs.Close()
		require.LessOrEqual(t, tf.MemoryStats().Tensors, before)
	})
}
