package capi

// #include "plugin.h"
import "C"

import "unsafe"

// InspectDevicePlugin opens a plugin and asks what it would register.
func InspectDevicePlugin(path string) (platform, deviceType string, forcesGrowth bool, err error) {
	var name, kind *C.char
	var grows C.bool
	err = check(func(s *C.TF_Status) { C.tflow_inspect_plugin(cstr(path), &name, &kind, &grows, s) })
	defer C.free(unsafe.Pointer(name))
	defer C.free(unsafe.Pointer(kind))
	return C.GoString(name), C.GoString(kind), bool(grows), err
}

// LoadDevicePlugin registers a plugin. TensorFlow aborts if its platform or device type is taken.
func LoadDevicePlugin(path string) error {
	defer blockSignals()()
	return check(func(s *C.TF_Status) {
		if library := C.TF_LoadPluggableDeviceLibrary(cstr(path), s); library != nil {
			C.TF_DeletePluggableDeviceLibraryHandle(library)
		}
	})
}
