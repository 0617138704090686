package optimize

import (
	"context"

	"github.com/tflow-go/tflow/config"
)

// explore tries one change at a time to the best variant so far. The changes
// are in order of their usual gain, since the budget may end the search at any.
func (s *search) explore(ctx context.Context) {
	// Freezing may pay only together with a later change, so those build on it even if it loses by itself.
	var graph variant
	for _, v := range []variant{{Frozen: true, Folded: true}, {Frozen: true}} {
		if s.try(ctx, v) {
			graph = v
			break
		}
	}
	change := func(edit func(*variant)) {
		v := s.best.variant
		v.Frozen, v.Folded = graph.Frozen, graph.Folded
		edit(&v)
		s.try(ctx, v)
	}
	hasThreads := config.IntraOpThreads() > 1 && s.session.IntraOpThreads != 1
	if hasThreads {
		change(func(v *variant) { v.OneThread = true })
	}
	change(func(v *variant) { v.Serial = true })
	change(func(v *variant) { v.Frozen, v.XLA = true, true })
	if !s.best.XLA {
		change(func(v *variant) { v.NoRemapping = true })
	} else if hasThreads {
		change(func(v *variant) { v.OneThread = !v.OneThread })
	}
}
