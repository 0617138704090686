package capi

// #include "api.h"
import "C"

import "unsafe"

// NewExecutor returns an executor that runs ops in their callers, or else in order on a thread of its own.
func NewExecutor(async bool) Executor {
	defer blockSignals()()
	const noQueueLimit = 0
	streaming := C.bool(async) // A stream would report a remote op's failure late.
	return Executor(unsafe.Pointer(C.TFE_NewExecutor(C.bool(async), streaming, noQueueLimit)))
}

// Delete frees an idle executor. It must go before the contexts that used it.
func (e Executor) Delete() { C.TFE_DeleteExecutor(e.c()) }

// Wait returns once the ops queued so far have run, with the first error since ClearError.
func (e Executor) Wait() error {
	return check(func(s *C.TF_Status) { C.TFE_ExecutorWaitForAllPendingNodes(e.c(), s) })
}

// ClearError lets an executor that failed take ops again.
func (e Executor) ClearError() { C.TFE_ExecutorClearError(e.c()) }

// SetExecutorForThread chooses the executor of the calling thread, which must be locked.
func (c Context) SetExecutorForThread(e Executor) { C.TFE_ContextSetExecutorForThread(c.c(), e.c()) }

// SetPlacementForThread chooses the policy of the calling thread, which must be locked.
func (c Context) SetPlacementForThread(policy PlacementPolicy) {
	C.TFE_ContextSetThreadLocalDevicePlacementPolicy(c.c(), C.TFE_ContextDevicePlacementPolicy(policy))
}

// NewCanceler returns a means to stop ops.
func NewCanceler() Canceler { return Canceler(unsafe.Pointer(C.TFE_NewCancellationManager())) }

// Cancel stops the ops that were given the canceler.
func (m Canceler) Cancel() { C.TFE_CancellationManagerStartCancel(m.c()) }

// Delete frees a canceler whose ops have ended.
func (m Canceler) Delete() { C.TFE_DeleteCancellationManager(m.c()) }

// AddFunction adds a serialized FunctionDef to the context's library, unless the name is there.
func (c Context) AddFunction(name string, def []byte) error {
	if C.TFE_ContextHasFunction(c.c(), cstr(name)) != 0 {
		return nil
	}
	return check(func(s *C.TF_Status) {
		C.TFE_ContextAddFunctionDef(c.c(), first[C.char](def), C.size_t(len(def)), s)
	})
}

// Execute runs an op or function on the calling thread's executor.
func (c Context) Execute(spec *EagerSpec, canceler Canceler) ([]TensorHandle, error) {
	defer blockSignals()()
	return checked(func(s *C.TF_Status) []TensorHandle {
		ok := func() bool { return C.TF_GetCode(s) == C.TF_OK }
		op := C.TFE_NewOp(c.c(), cstr(spec.Type), s)
		if op == nil {
			return nil
		}
		defer C.TFE_DeleteOp(op)
		C.TFE_OpSetCancellationManager(op, canceler.c(), s)
		if spec.Device != "" && ok() {
			C.TFE_OpSetDevice(op, cstr(spec.Device), s)
		}
		for name, value := range spec.Attrs {
			if ok() {
				C.TFE_OpSetAttrValueProto(op, cstr(name), bytesPointer(value), C.size_t(len(value)), s)
			}
		}
		for _, input := range spec.Inputs {
			if ok() {
				C.TFE_OpAddInput(op, input.c(), s)
			}
		}
		outputs, count := make([]TensorHandle, spec.NumOutputs), C.int(spec.NumOutputs)
		if ok() {
			C.TFE_Execute(op, first[*C.TFE_TensorHandle](outputs), &count, s)
		}
		if !ok() {
			return nil
		}
		return outputs[:count]
	})
}

func (e Executor) c() *C.TFE_Executor { return (*C.TFE_Executor)(pointer(uintptr(e))) }

func (m Canceler) c() *C.TFE_CancellationManager {
	return (*C.TFE_CancellationManager)(pointer(uintptr(m)))
}
