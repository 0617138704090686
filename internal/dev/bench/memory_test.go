package bench

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tflow-go/tflow/internal/dev/tftest"
	"github.com/tflow-go/tflow/internal/native/handle"
)

// BenchmarkMillionCalls watches RSS over a million calls, with no forced collection. It fails if RSS
// grows by a quarter of what one lost malloc a call would add.
func BenchmarkMillionCalls(b *testing.B) {
	const (
		calls, samples = 1_000_000, 20
		warmUpCalls    = 100_000 // Go's heap reaches its steady size.
		smallestMalloc = 32
		mebibyte       = 1 << 20
	)
	for _, c := range []struct {
		model   string
		config  sessionConfig
		context string
	}{
		{"tiny", defaultConfig, "call"},
		{"tiny", inlineConfig, "call"},
		{"tiny", inlineConfig, "cancel"},
		{"text", inlineConfig, "call"},
	} {
		b.Run(c.model+"/"+c.config.name+"/"+c.context, func(b *testing.B) {
			byName := map[string]context.Context{}
			for _, kind := range contexts(b) {
				byName[kind.name] = kind.ctx
			}
			r := loadWorkload(b, c.model, c.config).callRunner(byName[c.context], c.context)
			timeCalls(b, r, warmUpCalls)
			objects, start := handle.LiveObjects(), tftest.RSS(b)
			end, peak := start, start
			for b.Loop() {
				for range samples {
					timeCalls(b, r, calls/samples)
					end = tftest.RSS(b)
					peak = max(peak, end)
				}
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(start)/mebibyte, "start-MiB")
			b.ReportMetric(float64(peak)/mebibyte, "peak-MiB")
			b.ReportMetric(float64(end)/mebibyte, "end-MiB")
			require.Equal(b, objects, handle.LiveObjects(), "live native objects")
			require.Less(b, peak-start, int64(calls*smallestMalloc/4), "growth of RSS in bytes")
		})
	}
}
