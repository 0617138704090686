package threads_test

import (
	"runtime"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/tflow-go/tflow/internal/native/threads"
)

func TestAwaitProgressLetsABusyThreadRun(t *testing.T) {
	var stop atomic.Bool
	var cpuTime atomic.Int64
	defer stop.Store(true)
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(4))
	go func() {
		for !stop.Load() {
			var usage syscall.Rusage
			assert.NoError(t, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
			cpuTime.Store(usage.Utime.Nano() + usage.Stime.Nano())
		}
	}()
	for cpuTime.Load() == 0 {
		time.Sleep(time.Millisecond)
	}
	before, deadline := cpuTime.Load(), time.Now().Add(time.Minute)
	threads.AwaitProgress(deadline)
	assert.Greater(t, time.Duration(cpuTime.Load()-before), 5*time.Millisecond)
	assert.True(t, time.Now().Before(deadline), "a thread that never sleeps must not make it wait to the end")
}
