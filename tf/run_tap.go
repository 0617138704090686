package tf

import (
	"hash/maphash"
	"slices"

	"github.com/tflow-go/tflow/internal/native/capi"
	"github.com/tflow-go/tflow/internal/tap"
	"github.com/tflow-go/tflow/third_party/tfpb"
)

// sessionTap is a session's side of the bridge to package profiler.
type sessionTap struct {
	tap.Point
	// noGraphs is set if asking for partition graphs would fail the run.
	noGraphs bool
	dir      string
	tags     []string
}

func init() { tap.Find = findTapTarget }

func findTapTarget(sessionOrFunc any) (tap.Target, error) {
	s, _ := sessionOrFunc.(*Session)
	f, _ := sessionOrFunc.(*Func)
	if f != nil {
		s = f.session
	}
	if s == nil || s.graph == nil {
		return tap.Target{}, invalidf("the target is nil; it must be a *tf.Func or a *tf.Session")
	}
	native, err := s.acquire()
	if err != nil {
		return tap.Target{}, err
	}
	defer s.handle.Release()
	devices, err := native.Devices()
	if err != nil {
		return tap.Target{}, err
	}
	offers := tap.Steps
	if !s.tap.noGraphs {
		offers |= tap.Graphs
	}
	if slices.ContainsFunc(devices, func(d capi.Device) bool { return d.Type == "GPU" }) {
		offers |= tap.Hardware
	}
	return tap.Target{
		Point: &s.tap.Point, Signature: f.Name(), Graph: s.graph, Dir: s.tap.dir, Tags: s.tap.tags,
		Offers: offers, Closed: s.handle.Closed,
	}, nil
}

// runNative executes the plan exactly once, and traces it if a profiler samples it.
func (r *run) runNative(s *Session, native capi.Session, plan *capi.Plan) (err error) {
	if level := r.settings.options.GetTraceLevel(); level >= tfpb.RunOptions_HARDWARE_TRACE {
		if tap.ShareDevice() {
			defer tap.UnshareDevice()
		} else {
			r.options = appendField(r.options, traceLevelField, int64(tfpb.RunOptions_SOFTWARE_TRACE))
		}
	} else if s.tap.Active() && r.settings.metadata == nil && plan.Partial == "" {
		if listeners := s.tap.Sample(r.signature); listeners != nil {
			return r.runSampled(s, native, plan, listeners)
		}
	}
	r.metadata, err = native.Run(plan, r.values, r.results, r.options, r.settings.metadata != nil)
	return err
}

// runSampled asks for nothing that could fail the run.
func (r *run) runSampled(s *Session, native capi.Session, plan *capi.Plan, listeners []tap.Listener) error {
	hash := hashPlan(plan)
	requests := make([]tap.Request, len(listeners))
	var wanted tap.Request
	for i, l := range listeners {
		requests[i] = l.Request(hash)
		wanted |= requests[i]
	}
	if wanted&tap.Hardware != 0 && !tap.HasServer() && tap.LockDevice() {
		defer tap.UnlockDevice()
		r.options = appendField(r.options, traceLevelField, int64(tfpb.RunOptions_FULL_TRACE))
	} else if wanted != 0 {
		r.options = appendField(r.options, traceLevelField, int64(tfpb.RunOptions_SOFTWARE_TRACE))
	}
	if wanted&tap.Graphs != 0 && !s.tap.noGraphs {
		r.options = appendField(r.options, partitionGraphsField, 1)
	}
	metadata, err := native.Run(plan, r.values, r.results, r.options, wanted != 0)
	if err != nil {
		metadata = nil
	}
	for i, l := range listeners {
		if requests[i] != 0 {
			l.Receive(tap.Trace{Plan: hash, Requested: requests[i], Metadata: metadata})
		}
	}
	return err
}

var planSeed = maphash.MakeSeed()

func hashPlan(plan *capi.Plan) uint64 {
	var h maphash.Hash
	h.SetSeed(planSeed)
	hashList(&h, plan.Feeds)
	hashList(&h, plan.Fetches)
	hashList(&h, plan.Targets)
	return h.Sum64()
}

func hashList[T comparable](h *maphash.Hash, list []T) {
	maphash.WriteComparable(h, len(list))
	for _, item := range list {
		maphash.WriteComparable(h, item)
	}
}
