package capi

// #include "cuda_driver.h"
import "C"

import (
	"errors"
	"unsafe"
)

func probeCUDADriver() (CUDADriver, error) {
	var probed C.tflow_cuda_driver
	if message := C.tflow_cuda_driver_open(&probed); message != nil {
		defer C.free(unsafe.Pointer(message))
		return CUDADriver{}, errors.New(C.GoString(message))
	}
	driver := CUDADriver{
		Version:    CUDAVersion(probed.version),
		Result:     int(probed.result),
		ResultName: C.GoString(probed.result_name),
	}
	for ordinal := range probed.devices {
		name := "unnamed GPU"
		var buffer [256]C.char
		if C.tflow_cuda_device_name(&probed, ordinal, &buffer[0], C.int(len(buffer)-1)) != 0 {
			name = C.GoString(&buffer[0])
		}
		driver.Devices = append(driver.Devices, name)
	}
	return driver, nil
}
