package capi

// #include "api.h"
// #include "loopback.h"
import "C"

import (
	"runtime"
	"sync"
	"unsafe"

	"github.com/tflow-go/tflow/internal/status"
)

// redirectBind changes TensorFlow's libraries only in a process that starts a loopback server.
var redirectBind = sync.OnceValue(func() bool { return bool(C.tflow_redirect_bind()) })

// OnLoopback calls listen, which must create a server, and makes that server listen on 127.0.0.1 alone.
func OnLoopback(listen func() error) error {
	if !redirectBind() {
		return status.Errorf(status.Unimplemented, "TensorFlow's server cannot be kept on loopback with this platform or library; "+
			"to listen on every interface, give the task an address with this machine's name")
	}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	C.tflow_begin_loopback()
	err := listen()
	narrowed := bool(C.tflow_end_loopback())
	if err == nil && !narrowed {
		return status.Errorf(status.Internal, "this build of TensorFlow opened its port in an unknown way, "+
			"so the server may be listening on every interface until the process ends")
	}
	return err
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
