// Package harness runs tests under a leak audit or in a process of their own.
// Package testutil offers that to users, and package tftest to tflow's own tests.
package harness

import (
	"fmt"
	"os"
	"time"

	"github.com/tflow-go/tflow/internal/native/handle"
)

// QuietLog keeps TensorFlow's log to errors, unless a level was chosen. It has
// no effect once the library is open.
func QuietLog() {
	if _, set := os.LookupEnv("TF_CPP_MIN_LOG_LEVEL"); !set && os.Getenv(childVariable) == "" {
		_ = os.Setenv("TF_CPP_MIN_LOG_LEVEL", "2")
	}
}

// Audit returns the exit code for tests that ended with code: a failure if more
// than the allowed number of native objects outlive them by longer than patience.
func Audit(code int, allowed int64, patience time.Duration) int {
	if code != 0 {
		return code
	}
	if live := Settle(allowed, patience); live > allowed {
		fmt.Fprintf(os.Stderr, "FAIL: %d native objects are still live\n", live)
		return 1
	}
	return 0
}

// Settle collects garbage until at most want native objects are live, or
// patience runs out, and returns how many are.
func Settle(want int64, patience time.Duration) int64 {
	for end := time.Now().Add(patience); handle.LiveObjects() > want && time.Now().Before(end); {
		handle.Collect()
	}
	return handle.LiveObjects()
}
