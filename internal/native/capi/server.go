package capi

// #include "api.h"
// #include "loopback.h"
import "C"

import (
	"runtime"
	"unsafe"

	"github.com/tflow-go/tflow/internal/status"
)

// OnLoopback calls listen, and has any server that it creates listen on 127.0.0.1 alone.
func OnLoopback(listen func() error) error {
	if !C.tflow_can_confine() {
		return status.Errorf(status.Unimplemented, "only a Linux executable can keep TensorFlow's server on loopback; "+
			"to listen on every interface, give the task an address with this machine's name")
	}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	C.tflow_confine(true)
	defer C.tflow_confine(false)
	return listen()
}

// NewServer returns a server that listens already, given a serialized ServerDef.
func NewServer(def []byte) (Server, error) {
	defer blockSignals()()
	return checked(func(s *C.TF_Status) Server {
		return Server(unsafe.Pointer(C.TF_NewServer(bytesPointer(def), C.size_t(len(def)), s)))
	})
}

// Start makes the server answer. After it, Delete aborts the process.
func (server Server) Start() error {
	defer blockSignals()()
	return check(func(s *C.TF_Status) { C.TF_ServerStart(server.c(), s) })
}

// Target returns the address that a session connects to.
func (server Server) Target() string { return C.GoString(C.TF_ServerTarget(server.c())) }

// Delete frees a server that was never started.
func (server Server) Delete() { C.TF_DeleteServer(server.c()) }

// Join starts a server in the context, and connects it to the cluster in a serialized ServerDef.
func (c Context) Join(def []byte) error {
	defer blockSignals()()
	const keepAliveSeconds = 600
	return check(func(s *C.TF_Status) {
		C.TFE_ContextSetServerDef(c.c(), keepAliveSeconds, bytesPointer(def), C.size_t(len(def)), s)
	})
}

func (server Server) c() *C.TF_Server { return (*C.TF_Server)(pointer(uintptr(server))) }
