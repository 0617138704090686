package profiler

import (
	"cmp"
	"math/rand/v2"
	"sync"
	"time"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/tflow-go/tflow/internal/status"
	"github.com/tflow-go/tflow/tf"
	"github.com/tflow-go/tflow/third_party/tfpb"
)

// These limits bound a collector's memory.
const (
	// maxPendingTraces counts those being recorded, waiting and being added.
	maxPendingTraces = 8
	// maxTraceBytes is about 180,000 executions of a node. It leaves out the graphs, which hold the model's constants.
	maxTraceBytes = 64 << 20
	maxKnownPlans = 1024
)

// graphState says how far a collector is with the graphs of one plan. Copying
// them costs as much as the model's constants are large, so only one run does.
type graphState uint8

const (
	graphsMissing graphState = iota
	graphsRequested
	graphsReceived
)

// A collector is the run observer of a Sampler. Calls leave their traces in its
// queue, and a goroutine, which lives only while there are some, adds them to the profile.
type collector struct {
	target  liveTarget
	share   float64
	gap     time.Duration // the least time between traces
	request tf.TraceParts

	// mu is taken by sampled calls, so nothing slow happens under it.
	mu       sync.Mutex
	detached bool
	nextTime time.Time
	plans    map[uint64]graphState
	pending  int
	queue    []runTrace // the first is being added
	finished int64      // traces that have left the queue
	progress sync.Cond  // follows finished
	stats    SampleStats

	profileMu sync.Mutex
	profile   *Profile
}

func newCollector(target liveTarget, p *Profile, opts SampleOptions) *collector {
	c := &collector{target: target, profile: p, share: cmp.Or(opts.Share, defaultShare), request: tf.TraceSteps, plans: map[uint64]graphState{}}
	c.progress.L = &c.mu
	if opts.MaxPerSecond > 0 {
		c.gap = time.Second / time.Duration(opts.MaxPerSecond)
	}
	if opts.GPU {
		c.request |= tf.TraceHardware
	}
	return c
}

// A runTrace is the record of one run.
type runTrace struct {
	// Plan is the run's key. Runs with the same one execute the same graphs.
	Plan uint64
	// Requested is what this collector asked for. Other observers may have asked for more.
	Requested tf.TraceParts
	// Metadata is a serialized RunMetadata, or nil if the run failed.
	Metadata []byte
}

// ObserveRun picks runs at random. A shared counter would bounce between cores, and could keep step with a pattern in the calls.
func (c *collector) ObserveRun(run tf.RunInfo) (tf.TraceParts, func(tf.RunResult)) {
	if rand.Float64() >= c.share || !run.Traceable || c.target.signature != "" && c.target.signature != run.Signature {
		return 0, nil
	}
	plan := run.Key()
	parts := c.reserve(plan)
	if parts == 0 {
		return 0, nil
	}
	return parts, func(result tf.RunResult) { c.receive(runTrace{plan, parts, result.Metadata}) }
}

// reserve holds a place for a trace, so that no call pays for one that would be dropped. It returns what to record, or 0.
func (c *collector) reserve(plan uint64) tf.TraceParts {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.detached {
		return 0
	}
	now, graphs := time.Now(), c.plans[plan]
	if c.pending == maxPendingTraces || graphs == graphsRequested || now.Before(c.nextTime) {
		c.stats.Skipped++
		return 0
	}
	c.pending++
	c.nextTime = now.Add(c.gap)
	if graphs == graphsReceived || c.target.offers&tf.TraceGraphs == 0 {
		return c.request
	}
	if len(c.plans) >= maxKnownPlans {
		clear(c.plans)
	}
	c.plans[plan] = graphsRequested
	return c.request | tf.TraceGraphs
}

// receive queues a trace, or frees its place.
func (c *collector) receive(trace runTrace) {
	size := stepStatsBytes(trace.Metadata)
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case trace.Metadata == nil || c.detached:
		c.discard(trace, nil)
	case size > maxTraceBytes:
		c.discard(trace, status.Errorf(status.ResourceExhausted,
			"a trace has %d MiB, and the limit for sampling is %d MiB; profiler.Run has none", size>>20, maxTraceBytes>>20))
	default:
		if trace.Requested&tf.TraceGraphs != 0 {
			c.plans[trace.Plan] = graphsReceived
		}
		if c.queue = append(c.queue, trace); len(c.queue) == 1 {
			go c.drain(trace)
		}
	}
}

// discard frees the place of a trace that will not be added. It needs mu.
func (c *collector) discard(trace runTrace, loss error) {
	c.pending--
	if trace.Requested&tf.TraceGraphs != 0 {
		delete(c.plans, trace.Plan)
	}
	if loss != nil {
		c.stats.Lost++
		c.stats.LastLoss = status.Wrapf(loss, "profiler: sample")
	}
}

// stepStatsBytes returns the size of a serialized RunMetadata's step_stats, which TensorFlow writes first.
func stepStatsBytes(metadata []byte) int {
	const stepStatsField = 1
	field, _, size := protowire.ConsumeField(metadata)
	if field != stepStatsField {
		return 0
	}
	return size
}

func (c *collector) drain(trace runTrace) {
	for more := true; more; {
		trace, more = c.advance(c.add(trace.Metadata))
	}
}

// advance records what became of the queue's first trace, and returns the next.
func (c *collector) advance(loss error) (next runTrace, ok bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if loss != nil {
		c.discard(c.queue[0], loss)
	} else {
		c.pending--
		c.stats.Added++
	}
	c.queue[0] = runTrace{}
	c.queue = c.queue[1:]
	c.finished++
	c.progress.Broadcast()
	if len(c.queue) == 0 {
		return runTrace{}, false
	}
	return c.queue[0], true
}

func (c *collector) add(metadata []byte) (err error) {
	defer func() {
		// No caller could recover on this goroutine, and a profile is not worth a service.
		if cause := recover(); cause != nil {
			err = status.Errorf(status.Internal, "adding a trace panicked: %v", cause)
		}
	}()
	run := &tfpb.RunMetadata{}
	if err := proto.Unmarshal(metadata, run); err != nil {
		return status.Errorf(status.DataLoss, "a trace is unreadable: %w", err)
	}
	c.profileMu.Lock()
	defer c.profileMu.Unlock()
	return c.profile.AddStep(run)
}

// settle waits for the traces that are in the queue now, though not for later ones.
func (c *collector) settle() SampleStats {
	c.mu.Lock()
	defer c.mu.Unlock()
	for goal := c.finished + int64(len(c.queue)); c.finished < goal; {
		c.progress.Wait()
	}
	return c.stats
}

func (c *collector) snapshot() *Profile {
	c.settle()
	c.profileMu.Lock()
	defer c.profileMu.Unlock()
	return c.profile.Clone()
}

func (c *collector) restart() *Profile {
	c.settle()
	c.profileMu.Lock()
	defer c.profileMu.Unlock()
	full := c.profile
	c.profile = full.fresh()
	return full
}

func (c *collector) detach() {
	c.target.session.RemoveObserver(c)
	c.mu.Lock()
	c.detached = true
	c.mu.Unlock()
	c.settle()
}
