package capi

// #include "api.h"
import "C"

import "unsafe"

// Name returns the node's name.
func (o Operation) Name() string { return C.GoString(C.TF_OperationName(o.c())) }

// Type returns the node's op type.
func (o Operation) Type() string { return C.GoString(C.TF_OperationOpType(o.c())) }

// Device returns the node's requested device.
func (o Operation) Device() string { return C.GoString(C.TF_OperationDevice(o.c())) }

// NumInputs counts the node's data inputs.
func (o Operation) NumInputs() int { return int(C.TF_OperationNumInputs(o.c())) }

// NumOutputs counts the node's outputs.
func (o Operation) NumOutputs() int { return int(C.TF_OperationNumOutputs(o.c())) }

// ControlInputs returns the nodes that this one waits for.
func (o Operation) ControlInputs() []Operation {
	ops := make([]Operation, C.TF_OperationNumControlInputs(o.c()))
	C.TF_OperationGetControlInputs(o.c(), first[*C.TF_Operation](ops), C.int(len(ops)))
	return ops
}

// OutputListLength counts the outputs of one named result.
func (o Operation) OutputListLength(name string) (int, error) {
	return checked(func(s *C.TF_Status) int { return int(C.TF_OperationOutputListLength(o.c(), cstr(name), s)) })
}

// Attr returns a serialized AttrValue.
func (o Operation) Attr(name string) ([]byte, error) {
	return readBuffer(func(b *C.TF_Buffer, s *C.TF_Status) { C.TF_OperationGetAttrValueProto(o.c(), cstr(name), b, s) })
}

// OutputType returns the dtype of the output p.
func (p Port) OutputType() int32 { return int32(C.TF_OperationOutputType(p.output())) }

// InputType returns the dtype of the input p.
func (p Port) InputType() int32 { return int32(C.TF_OperationInputType(p.input())) }

// Producer returns the output that feeds the input p.
func (p Port) Producer() Port {
	output := C.TF_OperationInput(p.input())
	return Port{Operation(unsafe.Pointer(output.oper)), int32(output.index)}
}

// Consumers returns the inputs that the output p feeds.
func (p Port) Consumers() []Port {
	inputs := make([]Port, C.TF_OperationOutputNumConsumers(p.output()))
	C.TF_OperationOutputConsumers(p.output(), first[C.TF_Input](inputs), C.int(len(inputs)))
	return inputs
}
