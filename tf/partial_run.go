package tf

import (
	"context"

	"github.com/tflow-go/tflow/internal/native/capi"
)

// PartialRun is one execution of a graph that is fed and fetched in steps, so
// that a later feed can depend on an earlier result. It holds its intermediate
// values until every declared feed and fetch is used or the session closes.
type PartialRun struct {
	session *Session
	handle  string
}

// NewPartialRun declares everything that the steps of a partial run will feed, fetch and execute.
func (s *Session) NewPartialRun(feeds, fetches []Output, targets []*Operation) (*PartialRun, error) {
	handle, err := s.startPartialRun(feeds, fetches, targets)
	if err != nil {
		return nil, fail("new partial run", err)
	}
	return &PartialRun{s, handle}, nil
}

func (s *Session) startPartialRun(feeds, fetches []Output, targets []*Operation) (string, error) {
	native, err := s.acquire()
	if err != nil {
		return "", err
	}
	defer s.handle.Release()
	if err := capi.Require(capi.PartialRuns); err != nil {
		return "", err
	}
	plan, err := s.plan(feeds, fetches, targets)
	if err != nil {
		return "", err
	}
	handle, err := native.StartPartialRun(plan)
	return handle, explainMissingKernel(err)
}

// Run takes one step. Each declared feed and fetch may be used once.
func (pr *PartialRun) Run(feeds map[Output]*Tensor, fetches []Output, targets []*Operation) ([]*Tensor, error) {
	if pr == nil {
		pr = &PartialRun{}
	}
	results, err := pr.session.runGraph(context.Background(), pr.handle, feeds, fetches, targets, nil)
	return results, fail("partial run", err)
}
