package capi

// #include "api.h"
import "C"

// ToFunction returns the serialized FunctionDef of the whole graph, under the
// name with a hash of the body appended. The controls run in every call.
func (g Graph) ToFunction(name string, inputs, outputs []Port, controls []Operation) ([]byte, error) {
	const appendHash, everyOperation = 1, -1
	return readBuffer(func(b *C.TF_Buffer, s *C.TF_Status) {
		function := C.TF_GraphToFunctionWithControlOutputs(g.c(), cstr(name), appendHash, everyOperation, nil,
			C.int(len(inputs)), first[C.TF_Output](inputs), C.int(len(outputs)), first[C.TF_Output](outputs), nil,
			C.int(len(controls)), first[*C.TF_Operation](controls), nil, nil, nil, s)
		if function != nil {
			C.TF_FunctionToFunctionDef(function, b, s)
			C.TF_DeleteFunction(function)
		}
	})
}

// AddFunction adds a serialized FunctionDef to the graph's library, unless the name is there.
func (g Graph) AddFunction(name string, def []byte) error {
	if _, err := g.OpDef(name); err == nil {
		return nil
	}
	return check(func(s *C.TF_Status) {
		if function := C.TF_FunctionImportFunctionDef(bytesPointer(def), C.size_t(len(def)), s); function != nil {
			C.TF_GraphCopyFunction(g.c(), function, nil, s)
			C.TF_DeleteFunction(function)
		}
	})
}

// SetShape merges dims into what is known of an output's shape.
func (g Graph) SetShape(output Port, dims []int64) error {
	return check(func(s *C.TF_Status) {
		C.TF_GraphSetTensorShape(g.c(), output.output(), first[C.int64_t](dims), C.int(len(dims)), s)
	})
}
