package capi

// #include "api.h"
import "C"

import "unsafe"

// NewContext returns an eager context, given a serialized ConfigProto.
func NewContext(config []byte) (Context, error) {
	defer blockSignals()()
	options := C.TFE_NewContextOptions()
	defer C.TFE_DeleteContextOptions(options)
	err := check(func(s *C.TF_Status) {
		C.TFE_ContextOptionsSetConfig(options, bytesPointer(config), C.size_t(len(config)), s)
	})
	if err != nil {
		return 0, err
	}
	return checked(func(s *C.TF_Status) Context { return Context(unsafe.Pointer(C.TFE_NewContext(options, s))) })
}

// Delete frees a context that has no handles left.
func (c Context) Delete() { C.TFE_DeleteContext(c.c()) }

// Devices lists the context's devices.
func (c Context) Devices() ([]Device, error) {
	return listDevices(func(s *C.TF_Status) *C.TF_DeviceList { return C.TFE_ContextListDevices(c.c(), s) })
}

// NewTensorHandle returns a handle that shares t's buffer.
func NewTensorHandle(t Tensor) (TensorHandle, error) {
	return checked(func(s *C.TF_Status) TensorHandle {
		return TensorHandle(unsafe.Pointer(C.TFE_NewTensorHandle(t.c(), s)))
	})
}

// Delete frees the handle.
func (h TensorHandle) Delete() { C.TFE_DeleteTensorHandle(h.c()) }

// DType returns the handle's dtype.
func (h TensorHandle) DType() int32 { return int32(C.TFE_TensorHandleDataType(h.c())) }

// Shape waits for the handle's dimensions.
func (h TensorHandle) Shape() ([]int64, error) {
	return checked(func(s *C.TF_Status) []int64 {
		rank := C.TFE_TensorHandleNumDims(h.c(), s)
		if C.TF_GetCode(s) != C.TF_OK {
			return nil
		}
		dims := make([]int64, rank)
		for i := range dims {
			dims[i] = int64(C.TFE_TensorHandleDim(h.c(), C.int(i), s))
		}
		return dims
	})
}

// DeviceName returns the device of the op that made the handle.
func (h TensorHandle) DeviceName() (string, error) {
	return checked(func(s *C.TF_Status) string { return C.GoString(C.TFE_TensorHandleDeviceName(h.c(), s)) })
}

// BackingDeviceName returns the device whose memory holds the value.
func (h TensorHandle) BackingDeviceName() (string, error) {
	return checked(func(s *C.TF_Status) string { return C.GoString(C.TFE_TensorHandleBackingDeviceName(h.c(), s)) })
}

// Resolve waits for the value and returns it in host memory.
func (h TensorHandle) Resolve() (TensorInfo, error) {
	return checked(func(s *C.TF_Status) TensorInfo {
		if t := C.TFE_TensorHandleResolve(h.c(), s); t != nil {
			return describe(t)
		}
		return TensorInfo{}
	})
}

// CopyToDevice returns a handle to a copy on another device.
func (h TensorHandle) CopyToDevice(c Context, device string) (TensorHandle, error) {
	return checked(func(s *C.TF_Status) TensorHandle {
		return TensorHandle(unsafe.Pointer(C.TFE_TensorHandleCopyToDevice(h.c(), c.c(), cstr(device), s)))
	})
}
