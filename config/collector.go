package config

import "github.com/tflow-go/tflow/internal/native/handle"

// SetForcedCollections says whether tflow may start Go's garbage collector. It
// may by default, even with GOGC=off, and the setting can change at any time.
//
// The collector cannot see native memory. So tflow runs it whenever the bytes
// in open tensors have doubled and grown by at least 32 MiB, which frees the
// tensors that were dropped without Close. With false, such tensors wait for a
// collection that the Go heap causes, and can exhaust memory before one comes.
// A program that closes every tensor loses nothing.
func SetForcedCollections(enabled bool) { handle.SetPacing(enabled) }

// ForcedCollections returns what [SetForcedCollections] has set.
func ForcedCollections() bool { return handle.Pacing() }
