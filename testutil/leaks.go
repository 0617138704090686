package testutil

import (
	"os"
	"runtime"
	"runtime/debug"
	"testing"
	"time"

	"github.com/tflow-go/tflow/internal/dev/harness"
	"github.com/tflow-go/tflow/internal/native/handle"
	"github.com/tflow-go/tflow/tf"
)

// Main runs a package's tests and exits. It keeps TensorFlow's log to errors unless
// TF_CPP_MIN_LOG_LEVEL is set, and fails if a native object that the collector cannot free outlives the tests.
//
// Call it from TestMain with the [testing.M], or with a wrapper whose Run also
// opens and closes what the tests share.
func Main(m interface{ Run() int }) {
	harness.QuietLog()
	os.Exit(harness.Audit(m.Run(), 0, 2*time.Second))
}

// CheckLeaks fails the test if it ends with more native objects open than there are now:
// tensors, graphs, sessions and the like. Call it first, so that it runs after the other cleanups.
//
// The collector would close lost objects and so hide them. It is paused until the test ends, or Go's
// heap has grown by a gigabyte. The counts are the process's, so as with t.Setenv the test cannot be parallel.
func CheckLeaks(t testing.TB) {
	t.Helper()
	t.Setenv("TFLOW_TEST_CHECKS_LEAKS", "1") // Only for its refusal of parallel tests.
	before := settledStats()
	resume := pauseCollector()
	t.Cleanup(func() {
		t.Helper()
		defer resume()
		// A run that its caller left frees its tensors when it ends.
		for end := time.Now().Add(time.Second); tf.MemoryStats().Objects > before.Objects && time.Now().Before(end); {
			time.Sleep(time.Millisecond)
		}
		if after := tf.MemoryStats(); after.Objects > before.Objects {
			t.Errorf("testutil: native objects were not closed: %d in all, of which tensors: %d, holding %d bytes",
				after.Objects-before.Objects, after.Tensors-before.Tensors, after.TensorBytes-before.TensorBytes)
		}
	})
}

// settledStats frees what earlier tests lost, which would otherwise offset a leak.
func settledStats() tf.NativeStats {
	for {
		before := tf.MemoryStats()
		handle.Collect()
		if after := tf.MemoryStats(); after.Objects >= before.Objects {
			return after
		}
	}
}

func pauseCollector() (resume func()) {
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	percent, limit := debug.SetGCPercent(-1), debug.SetMemoryLimit(-1)
	debug.SetMemoryLimit(min(limit, int64(memory.Sys-memory.HeapReleased)+1<<30))
	return func() {
		debug.SetGCPercent(percent)
		debug.SetMemoryLimit(limit)
	}
}
