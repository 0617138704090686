package handle_test

import (
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tflow-go/tflow/internal/native/handle"
)

func TestFreedOnceAfterItsLastUser(t *testing.T) {
	var frees atomic.Int32
	kind := handle.NewKind(func(uintptr) { frees.Add(1) })
	for range 200 {
		frees.Store(0)
		h := &handle.Handle[uintptr]{}
		h.Init(kind, 7, 10, nil)
		var all sync.WaitGroup
		for range 4 {
			all.Go(func() {
				if _, ok := h.Acquire(); ok {
					h.Close()
					runtime.Gosched()
					assert.Zero(t, frees.Load())
					h.Release()
				}
			})
		}
		all.Wait()
		assert.False(t, h.Close())
		assert.EqualValues(t, 1, frees.Load())
	}
	count, bytes := kind.Live()
	assert.Zero(t, count)
	assert.Zero(t, bytes)
}

func TestCollectorFreesOnlyUnreachableHandlesThatAreNotKept(t *testing.T) {
	freed := make(chan uintptr, 10)
	kind := handle.NewKind(func(object uintptr) { freed <- object })
	open := func(object uintptr) *handle.Handle[uintptr] {
		h := &handle.Handle[uintptr]{}
		h.Init(kind, object, 0, nil)
		return h
	}
	open(1).Close()
	kept := open(2)
	open(3).KeepUntilClose()
	open(4)
	require.Eventually(t, func() bool {
		handle.Collect()
		return len(freed) >= 2
	}, time.Minute, time.Millisecond)
	handle.Collect()
	kept.Close()
	assert.Equal(t, []uintptr{1, 4, 2}, []uintptr{<-freed, <-freed, <-freed})
	assert.Empty(t, freed)
}
