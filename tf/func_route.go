package tf

import (
	"context"
	"time"

	"github.com/tflow-go/tflow/internal/native/capi"
	"github.com/tflow-go/tflow/tf/internal/route"
)

// A router picks the thread for each call of one Func.
type router struct {
	chooser route.Chooser
	// boundedCost says that the shapes of the inputs fix a call's time, so that a quick call predicts the next.
	boundedCost bool
}

// newRouter returns nil if the session leaves no choice.
func (f *Func) newRouter() *router {
	s := f.session
	if s.threads == onPool || s.timeout > 0 {
		return nil
	}
	return &router{boundedCost: s.model.boundedCost.Covers(tensorNamesOf(f.inputs), tensorNamesOf(f.outputs))}
}

// start runs r either on the calling thread or on TensorFlow's inter-op pool, whichever was faster for inputs of this size.
//
// Timeouts never fire on the calling thread, and a caller cannot leave it. So
// under a deadline only a call of bounded cost that was last quick goes there.
func (rt *router) start(ctx context.Context, r *run, s *Session, plan *capi.Plan) error {
	if err := contextError(ctx); err != nil {
		return err
	}
	var key route.Key
	for _, b := range r.held {
		key.Add(b.shape, b.footprint)
	}
	inline, trial := true, false
	if s.threads == onEither {
		inline, trial = rt.chooser.Choose(key)
	}
	canEnd := ctx.Done() != nil
	watched := canEnd && rt.boundedCost
	if inline && watched && rt.chooser.IsQuick(key) {
		ctx = context.Background()
	} else if canEnd {
		_, hasDeadline := ctx.Deadline()
		inline = inline && !hasDeadline
	}
	r.settings.inline = inline
	if !trial && !watched {
		return r.start(ctx, s, plan, nil)
	}
	began := time.Since(epoch)
	err := r.start(ctx, s, plan, nil)
	took := time.Since(epoch) - began
	// A failure says nothing of how long success takes, unless it was slow too.
	if watched && (err == nil || took > route.Quick) {
		rt.chooser.Observe(key, took)
	}
	if trial && err == nil {
		rt.chooser.Compare(key, inline, took)
	}
	return err
}

// epoch lets a call be timed by the monotonic clock alone, at half the cost of time.Now.
var epoch = time.Now()
