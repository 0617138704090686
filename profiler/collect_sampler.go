package profiler

import (
	"github.com/tflow-go/tflow/internal/status"
	"github.com/tflow-go/tflow/tf"
)

// A Target is something whose calls can be sampled. A Func stands for its
// signature, so other Funcs of that signature and session count too. A Session
// stands for all its runs, including the calls of its model's Funcs.
type Target interface{ *tf.Func | *tf.Session }

// SampleOptions say which calls a [Sampler] traces.
type SampleOptions struct {
	// Share is the chance that a call is traced, up to 1. The default is 0.001.
	Share float64
	// MaxPerSecond limits the rate of traces. 0 means no limit.
	MaxPerSecond int
	// GPU also records the time of GPU kernels. That slows a traced call much
	// more, and counts the kernels of calls that overlap it. While anything else
	// uses TensorFlow's one device profiler, or if the process has a [tf.Server],
	// traces have host times only.
	GPU bool
}

const defaultShare = 0.001

func (o SampleOptions) check() error {
	if !(o.Share >= 0 && o.Share <= 1) {
		return status.Errorf(status.InvalidArgument, "the share of calls is %v; it must be from 0 to 1", o.Share)
	}
	if o.MaxPerSecond < 0 {
		return status.Errorf(status.InvalidArgument, "MaxPerSecond is %d; it must not be negative", o.MaxPerSecond)
	}
	return nil
}

// A Sampler traces a share of a target's calls, whichever goroutines make them,
// and sums the traces in bounded memory. Calls never wait for that work, and
// never fail because of it. A Sampler is safe for concurrent use.
//
// It leaves out calls that fail, partial runs, and calls that ask for their own
// metadata or hardware trace.
type Sampler struct {
	collector *collector
}

// SampleStats count the calls that a [Sampler] picked since it was attached, by what became of them.
type SampleStats struct {
	// Added counts the traces that became steps.
	Added int64
	// Skipped counts calls that ran untraced, because of MaxPerSecond or because earlier traces were still pending.
	Skipped int64
	// Lost counts traces that were too large or unreadable, and LastLoss says why the latest was.
	Lost     int64
	LastLoss error
}

// Attach starts sampling the calls of a [*tf.Func] or [*tf.Session]. A target
// can have any number of samplers.
func Attach[T Target](target T, opts SampleOptions) (*Sampler, error) {
	s, err := attach(target, opts)
	return s, status.Wrapf(err, "profiler: attach")
}

func attach(sessionOrFunc any, opts SampleOptions) (*Sampler, error) {
	if err := opts.check(); err != nil {
		return nil, err
	}
	target, err := findTarget(sessionOrFunc)
	if err != nil {
		return nil, err
	}
	if opts.GPU && target.offers&tf.TraceHardware == 0 {
		return nil, status.Errorf(status.InvalidArgument, "GPU times were asked for, but the session has no GPU")
	}
	p, err := target.emptyProfile()
	if err != nil {
		return nil, err
	}
	c := newCollector(target, p, opts)
	if err := target.session.AddObserver(c); err != nil {
		return nil, err
	}
	return &Sampler{c}, nil
}

func (s *Sampler) attached() bool { return s != nil && s.collector != nil }

// Profile returns a copy of the profile so far. It has the trace of every sampled call that has returned.
func (s *Sampler) Profile() *Profile {
	if !s.attached() {
		return &Profile{}
	}
	return s.collector.snapshot()
}

// Reset is [Sampler.Profile], but also starts a new profile. Each trace is in exactly one of the two.
func (s *Sampler) Reset() *Profile {
	if !s.attached() {
		return &Profile{}
	}
	return s.collector.restart()
}

// Stats accounts for every picked call that has returned without an error.
func (s *Sampler) Stats() SampleStats {
	if !s.attached() {
		return SampleStats{}
	}
	return s.collector.settle()
}

// Close stops the sampling, and leaves out the calls in progress. The profile
// stays readable. Close may be called again, or after the target is closed.
func (s *Sampler) Close() error {
	if s.attached() {
		s.collector.detach()
	}
	return nil
}
