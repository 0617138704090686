package bench

import (
	"runtime"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Call may take as long as C, and this much more.
const (
	allowedMicroseconds = 1
	allowedShare        = 0.05
)

// BenchmarkCall times Call on prebuilt inputs against the C loop. The goal is met where call/limit is at most 1.
func BenchmarkCall(b *testing.B) {
	program := compileCLoop(b)
	for _, name := range models {
		for _, config := range configs {
			b.Run(name+"/"+config.name, func(b *testing.B) {
				w := loadWorkload(b, name, config)
				c, _ := w.cRunner(b, program, 1)
				runners := []runner{c}
				for _, kind := range contexts(b) {
					runners = append(runners, w.callRunner(kind.ctx, kind.name))
				}
				all := interleave(b, runners)
				reportAgainstFirst(b, runners, all)
				b.ReportMetric(all[1].over(limit(all[0])), "call/limit")
			})
		}
	}
}

// BenchmarkNoise times two copies of the C loop. How far c2/c strays from 1 is the error of the method.
func BenchmarkNoise(b *testing.B) {
	program := compileCLoop(b)
	for _, name := range []string{"tiny", "mlp", "ranker"} {
		for _, config := range configs {
			b.Run(name+"/"+config.name, func(b *testing.B) {
				w := loadWorkload(b, name, config)
				first, _ := w.cRunner(b, program, 1)
				second, _ := w.cRunner(b, program, 1)
				second.name += "2"
				runners := []runner{first, second}
				reportAgainstFirst(b, runners, interleave(b, runners))
			})
		}
	}
}

func reportAgainstFirst(b *testing.B, runners []runner, all []series) {
	for i, r := range runners {
		b.ReportMetric(all[i].median(), r.name+"-µs")
		if i > 0 {
			b.ReportMetric(all[i].over(all[0]), r.name+"/"+runners[0].name)
		}
	}
}

func limit(c series) series {
	allowed := make(series, len(c))
	for i, microseconds := range c {
		allowed[i] = microseconds*(1+allowedShare) + allowedMicroseconds
	}
	return allowed
}

func TestCallCrossesIntoCOnce(t *testing.T) {
	for _, name := range []string{"tiny", "text", "ranker"} {
		for _, config := range configs {
			t.Run(name+"/"+config.name, func(t *testing.T) {
				w := loadWorkload(t, name, config)
				for _, kind := range contexts(t) {
					// The count is the whole process's, and cleanups add to it, so the least of several tries counts.
					var toCall, toClose []int64
					for range 8 {
						start := runtime.NumCgoCall()
						outputs, err := w.fn.Call(kind.ctx, w.inputs)
						called := runtime.NumCgoCall()
						require.NoError(t, err)
						require.NoError(t, outputs.Close())
						toCall, toClose = append(toCall, called-start), append(toClose, runtime.NumCgoCall()-called)
					}
					assert.EqualValues(t, 1, slices.Min(toCall), "crossings of %s", kind.name)
					assert.EqualValues(t, len(w.fn.Signature().Outputs), slices.Min(toClose), "crossings to free the outputs of %s", kind.name)
				}
			})
		}
	}
}
