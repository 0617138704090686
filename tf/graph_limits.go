package tf

import (
	"sync"
	"sync/atomic"

	"github.com/tflow-go/tflow/internal/native/capi"
)

// runLimits holds what sessions may not feed or fetch. Every run reads it, so it takes no lock.
type runLimits struct {
	inUse       atomic.Bool
	unfeedable  sync.Map // capi.Port to Output
	unfetchable sync.Map // capi.Operation to *Operation
}

// PreventFeeding makes every later run or call that feeds output an error.
func (g *Graph) PreventFeeding(output Output) error {
	return fail("prevent feeding", g.use(func(capi.Graph) error {
		port, err := g.port(output)
		if err == nil {
			g.limits.unfeedable.Store(port, output)
			g.limits.inUse.Store(true)
		}
		return err
	}))
}

// PreventFetching makes every later run or call that fetches an output of op,
// or has op as a target, an error. Other operations may still read it.
func (g *Graph) PreventFetching(op *Operation) error {
	return fail("prevent fetching", g.use(func(capi.Graph) error {
		err := g.owns(op)
		if err == nil {
			g.limits.unfetchable.Store(op.native, op.self)
			g.limits.inUse.Store(true)
		}
		return err
	}))
}

// IsFeedable reports whether output is the graph's, and was not given to [Graph.PreventFeeding].
func (g *Graph) IsFeedable(output Output) bool {
	port, err := g.port(output)
	return err == nil && g.limits.check(&capi.Plan{Feeds: []capi.Port{port}}) == nil
}

// IsFetchable reports whether op is the graph's, and was not given to
// [Graph.PreventFetching]. For an [Output], pass its Op.
func (g *Graph) IsFetchable(op *Operation) bool {
	return g.owns(op) == nil && g.limits.checkFetch(op.native) == nil
}

func (l *runLimits) check(plan *capi.Plan) error {
	if !l.inUse.Load() {
		return nil
	}
	for _, port := range plan.Feeds {
		if output, ok := l.unfeedable.Load(port); ok {
			return invalidf("%v may not be fed: Graph.PreventFeeding forbids it", output)
		}
	}
	for _, port := range plan.Fetches {
		if err := l.checkFetch(port.Op); err != nil {
			return err
		}
	}
	for _, op := range plan.Targets {
		if err := l.checkFetch(op); err != nil {
			return err
		}
	}
	return nil
}

func (l *runLimits) checkFetch(native capi.Operation) error {
	if op, ok := l.unfetchable.Load(native); ok {
		return invalidf("%q may not be fetched: Graph.PreventFetching forbids it", op.(*Operation).name)
	}
	return nil
}
