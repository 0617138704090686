package capi

// #include "cxx_memory.h"
import "C"

import (
	"sync"
	"unsafe"

	"github.com/tflow-go/tflow/internal/status"
)

const memoryStatistics = "reading memory statistics"

var registerProbe = sync.OnceValue(func() error {
	found, err := checked(func(s *C.TF_Status) bool { return bool(C.tflow_register_probe(s)) })
	if !found {
		return errNoCxx(memoryStatistics)
	}
	return err
})

// probing guards the one place in which the probe leaves its result.
var probing sync.Mutex

// allocator needs a context that runs ops synchronously, and the full name of one of its devices.
func (c Context) allocator(device string) (unsafe.Pointer, error) {
	if err := registerProbe(); err != nil {
		return nil, err
	}
	probing.Lock()
	defer probing.Unlock()
	canceler := NewCanceler()
	defer canceler.Delete()
	_, err := c.Execute(&EagerSpec{Type: C.TFLOW_PROBE_OP, Device: device}, canceler)
	allocator := C.tflow_take_probed()
	if allocator == nil && err == nil {
		err = errNoStatistics()
	}
	return allocator, err
}

func errNoStatistics() error {
	return status.Errorf(status.Unimplemented,
		"the device's allocator keeps no statistics; for a CPU, start the process with TF_CPU_ALLOCATOR_USE_BFC=true")
}

// MemoryStats returns the bytes in use on a device, given by its full name, and
// their peak. The context must run ops synchronously.
func (c Context) MemoryStats(device string) (current, peak int64, err error) {
	allocator, err := c.allocator(device)
	if err != nil {
		return 0, 0, err
	}
	switch C.tflow_allocator_stats(allocator, (*C.int64_t)(&current), (*C.int64_t)(&peak)) {
	case C.TFLOW_STATS_OK:
		return current, peak, nil
	case C.TFLOW_STATS_NONE:
		return 0, 0, errNoStatistics()
	}
	return 0, 0, errNoCxx(memoryStatistics)
}

// ResetMemoryStats lowers the peak that MemoryStats reports to the bytes in use.
func (c Context) ResetMemoryStats(device string) error {
	allocator, err := c.allocator(device)
	if err == nil && !C.tflow_allocator_reset(allocator) {
		return errNoStatistics()
	}
	return err
}

// SetTF32 sets the loaded library's TensorFloat-32 flag.
func SetTF32(enabled bool) error {
	if !C.tflow_set_tf32(C.bool(enabled)) {
		return errNoCxx("TensorFloat-32")
	}
	return nil
}

// TF32 reads the loaded library's TensorFloat-32 flag.
func TF32() (bool, error) {
	enabled := C.tflow_tf32()
	if enabled < 0 {
		return false, errNoCxx("TensorFloat-32")
	}
	return enabled == 1, nil
}

// HasMLIRGraphOptimization reports whether the loaded library has that pass.
func HasMLIRGraphOptimization() bool { return bool(C.tflow_has_mlir_graph_optimization()) }
