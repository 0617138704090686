package optimize

import "github.com/tflow-go/tflow/tf/optimize/internal/rewrite"

// rewrite runs the graph passes of a frozen variant. If one that the variant can do without fails, the error is an unsoundError.
func (s *source) rewrite(v variant) (*rewrite.Graph, error) {
	graph := s.analysis.Start(s.signature)
	if err := graph.Apply(rewrite.Freeze(s.values), rewrite.HideValues); err != nil {
		return nil, err
	}
	for _, optional := range []struct {
		wanted *bool
		pass   rewrite.Pass
	}{
		{&v.Folded, rewrite.Fold(s.evaluate)},
		{&v.XLA, rewrite.Compile(s.shapes)},
	} {
		if !*optional.wanted {
			continue
		}
		if err := graph.Apply(optional.pass); err != nil {
			*optional.wanted = false
			return nil, unsoundError{err, v}
		}
	}
	return graph, nil
}
