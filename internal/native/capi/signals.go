package capi

// #include "signals.h"
import "C"

import "runtime"

// blockSignals precedes a call in which TensorFlow may start threads; signals.h says why.
// The same goroutine must call restore.
func blockSignals() (restore func()) {
	runtime.LockOSThread()
	before := new(C.sigset_t)
	C.tflow_block_signals(before)
	return func() {
		C.tflow_restore_signals(before)
		runtime.UnlockOSThread()
	}
}
