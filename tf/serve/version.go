package serve

import (
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tflow-go/tflow/internal/status"
	"github.com/tflow-go/tflow/tf"
	"github.com/tflow-go/tflow/third_party/tfpb"
)

// retired is added to a version's users when it takes no more calls.
const retired = 1 << 62

// A version is one load of one folder.
type version struct {
	number int64
	dir    string
	stamp  stamp
	config *ModelConfig
	log    *slog.Logger
	// missingSince is the watcher's.
	missingSince time.Time

	saved       *tf.SavedModel
	definitions map[string]*tfpb.SignatureDef
	signatures  map[string]*signature
	// main is the signature that the empty name stands for, if any.
	main *signature
	// devices are the session's, other than CPUs.
	devices []string
	// mismatch is shared with earlier loads of the same files.
	mismatch *firstMismatch

	users   atomic.Int64
	drained chan struct{}
	isIdle  sync.Once
}

func (v *version) release() {
	if v.users.Add(-1) == retired {
		v.isIdle.Do(func() { close(v.drained) })
	}
}

func (v *version) signature(name string) (*signature, error) {
	s := v.main
	if name != "" {
		s = v.signatures[name]
	}
	if s != nil {
		return s, s.err
	}
	names := slices.Sorted(maps.Keys(v.signatures))
	if name == "" {
		return nil, status.Errorf(status.FailedPrecondition, "version %d has no default signature; name one of %q", v.number, names)
	}
	return nil, status.Errorf(status.FailedPrecondition, "version %d has no signature %.100q; it has %q", v.number, name, names)
}

// drain turns new calls away, and waits for the others.
func (v *version) drain(timeout time.Duration) {
	v.users.Add(retired + 1)
	v.release()
	select {
	case <-v.drained:
	case <-time.After(timeout):
		v.log.Warn("cancelling the calls that outlasted the drain", "calls", v.users.Load()-retired, "timeout", timeout)
	}
}

// free cancels any calls. It takes a version at any stage of loading.
func (v *version) free() {
	if err := v.saved.Close(); err != nil {
		v.log.Warn("cannot close the model", "error", err)
	}
	for _, s := range v.signatures {
		s.batcher.Close()
	}
}
