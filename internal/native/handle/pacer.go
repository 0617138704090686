package handle

import (
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tflow-go/tflow/internal/native/capi"
)

// minGrowth is how far native bytes may grow before the collector is first asked to run.
const minGrowth = 32 << 20

var (
	liveBytes atomic.Int64
	// survivors is what was live after the last collection that we asked for.
	survivors atomic.Int64
	// collecting is held during such a collection.
	collecting sync.Mutex
)

// pace makes up for the collector not seeing native memory. As GOGC=100 does,
// it collects when the bytes have doubled. That runs in the background, and an
// allocator waits for it only after outrunning it by as much again.
func pace(live int64) {
	base := survivors.Load()
	growth := max(base, minGrowth)
	if live < base+growth {
		return
	}
	if collecting.TryLock() {
		go func() {
			defer collecting.Unlock()
			Collect()
			// glibc rarely reuses freed aligned blocks, so their pages would pile up.
			capi.TrimHeap()
			survivors.Store(liveBytes.Load())
		}()
	}
	if live >= base+2*growth {
		collecting.Lock()
		defer collecting.Unlock()
	}
}

// Collect runs the collector, and gives the cleanups of lost handles time to finish.
func Collect() {
	const pause, mostPauses = time.Millisecond, 50
	runtime.GC()
	for range mostPauses {
		before := LiveObjects()
		time.Sleep(pause)
		if LiveObjects() >= before {
			return
		}
	}
}
