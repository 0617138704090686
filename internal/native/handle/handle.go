// Package handle gives every native object one owner, and keeps it alive for
// as long as anything uses it.
package handle

import (
	"runtime"
	"sync"
	"sync/atomic"
)

// A Kind is a type of native object.
type Kind struct {
	tallies [shards]tally
	free    func(uintptr)
}

var (
	kindsMu sync.Mutex
	kinds   []*Kind
)

// NewKind registers a type of object with the function that frees one.
func NewKind[T ~uintptr](free func(T)) *Kind {
	kind := &Kind{free: func(object uintptr) { free(T(object)) }}
	kindsMu.Lock()
	defer kindsMu.Unlock()
	kinds = append(kinds, kind)
	return kind
}

// A Handle's state is the open bit plus oneUser for each user.
const (
	open    = 1
	oneUser = 2
)

// Handle owns a native object. The object is freed when the handle is closed
// and its last user has left, or else when the handle is collected. The zero
// Handle is closed.
type Handle[T ~uintptr] struct {
	state    atomic.Int64
	object   T
	backstop *backstop
}

// Init takes ownership of an object that holds about the given bytes. The
// optional after runs once the object is freed, and must not refer to h.
func (h *Handle[T]) Init(kind *Kind, object T, bytes int64, after func()) {
	h.object = object
	h.backstop = backstops.Get().(*backstop)
	h.backstop.entry.set(kind, uintptr(object), bytes, after)
	h.state.Store(open)
	kind.add(1, bytes)
}

// Acquire returns the object, which stays valid until Release. It reports
// false after Close.
func (h *Handle[T]) Acquire() (T, bool) {
	for {
		state := h.state.Load()
		if state&open == 0 {
			return 0, false
		}
		if h.state.CompareAndSwap(state, state+oneUser) {
			return h.object, true
		}
	}
}

// Retain adds a user, even after Close. The caller has acquired the handle.
func (h *Handle[T]) Retain() { h.state.Add(oneUser) }

// Release ends a successful Acquire, or a Retain.
func (h *Handle[T]) Release() {
	if h.state.Add(-oneUser) == 0 {
		h.free()
	}
}

// Close refuses new users. It reports whether this call closed the handle.
func (h *Handle[T]) Close() bool {
	state := h.state.And(^open)
	if state == open {
		h.free()
	}
	return state&open != 0
}

// Closed reports whether Close was called.
func (h *Handle[T]) Closed() bool { return h.state.Load()&open == 0 }

// Users counts the calls of Acquire that are not yet released.
func (h *Handle[T]) Users() int64 { return h.state.Load() / oneUser }

// Disarm leaves Close as the only way to free the object. The caller has
// acquired the handle.
func (h *Handle[T]) Disarm() { h.backstop.entry.armed.Store(false) }

func (h *Handle[T]) free() {
	b := h.backstop
	h.backstop = nil
	b.entry.free()
	backstops.Put(b)
}

// A backstop is reachable only from its handle, so its cleanup runs when the
// handle is lost. Backstops are pooled with their cleanups attached, because
// adding and stopping one costs more than the rest of a small tensor's life.
type backstop struct{ entry *entry }

var backstops = sync.Pool{New: func() any {
	b := &backstop{entry: &entry{}}
	runtime.AddCleanup(b, func(e *entry) {
		if e.armed.Load() {
			e.free()
		}
	}, b.entry)
	return b
}}

// An entry is what it takes to free an object without its handle.
type entry struct {
	armed  atomic.Bool
	kind   *Kind
	object uintptr
	bytes  int64
	after  func()
}

func (e *entry) set(kind *Kind, object uintptr, bytes int64, after func()) {
	e.kind, e.object, e.bytes, e.after = kind, object, bytes, after
	e.armed.Store(true)
}

func (e *entry) free() {
	e.armed.Store(false)
	e.kind.free(e.object)
	e.kind.add(-1, -e.bytes)
	if after := e.after; after != nil {
		e.after = nil
		after()
	}
}
