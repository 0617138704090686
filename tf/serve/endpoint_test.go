package serve

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tflow-go/tflow/tf"
)

// BenchmarkEndpoint times an Endpoint and the Func behind it in turns.
func BenchmarkEndpoint(b *testing.B) {
	const calls = 200
	s := serveFixture(b, "affine", ModelConfig{})
	e := s.Model("m")
	signature, err := e.findSignature()
	require.NoError(b, err)
	x, err := tf.FromSlice([]float32{1}, 1)
	require.NoError(b, err)
	defer x.Close()
	inputs := tf.Tensors{"x": x}
	timeCalls := func(call func(context.Context, tf.Tensors) (tf.Tensors, error)) float64 {
		began := time.Now()
		for range calls {
			outputs, err := call(context.Background(), inputs)
			if err != nil {
				b.Fatal(err)
			}
			outputs.Close()
		}
		return float64(time.Since(began)) / calls
	}
	var direct, extra []float64
	for b.Loop() {
		took := timeCalls(signature.Func.Call)
		direct, extra = append(direct, took), append(extra, timeCalls(s.Model("m").Call)-took)
	}
	slices.Sort(direct)
	slices.Sort(extra)
	b.ReportMetric(direct[len(direct)/2], "ns/Func.Call")
	b.ReportMetric(extra[len(extra)/2], "ns-extra/call")
}
