package capi

// #include "api.h"
import "C"

// RegisteredOps returns the definition of every op, as a serialized OpList.
func RegisteredOps() []byte { return takeBuffer(C.TF_GetAllOpList()) }

// RegisteredKernels returns an op's kernels for every device, as a serialized KernelList.
func RegisteredKernels(opType string) ([]byte, error) {
	list, err := checked(func(s *C.TF_Status) *C.TF_Buffer { return C.TF_GetRegisteredKernelsForOp(cstr(opType), s) })
	if err != nil {
		return nil, err
	}
	return takeBuffer(list), nil
}
