package rewrite

import (
	"slices"

	"github.com/tflow-go/tflow/internal/model/graphdef"
	"github.com/tflow-go/tflow/internal/tuning"
)

// A shortcut is a way to compute the signature that is right only for ordinary inputs.
type shortcut struct {
	results []graphdef.Port
	// shapes is nil if any will do.
	shapes  []map[string][]int64
	bounded bool
}

// Shortcuts returns those of the model that [Graph.MetaGraph] gives, the fastest first.
func (g *Graph) Shortcuts() (shortcuts []tuning.Shortcut) {
	outputs := graphdef.TensorNames(g.signatureDef().GetOutputs())
	for _, s := range g.shortcuts {
		replacements := map[string]string{}
		for i, result := range s.results {
			replacements[outputs[i]] = tensorName(result)
		}
		shortcuts = append(shortcuts, tuning.Shortcut{Signature: g.signature, Outputs: replacements, Shapes: s.shapes, Bounded: s.bounded})
	}
	return shortcuts
}

// checkUnseeded refuses a shortcut for a graph with a seeded random op. Each copy of the op would start its sequence anew.
func (g *Graph) checkUnseeded() (err error) {
	g.Walk(g.body(), func(_ *graphdef.Body, n *graphdef.Node) {
		isSet := func(attr string) bool { return n.Attr(attr).GetI() != 0 }
		if g.Effect(n) == graphdef.DrawsRandom && slices.ContainsFunc([]string{"seed", "seed2"}, isSet) {
			err = unsupportedf("a second copy of the seeded op %s would repeat its numbers", n.Type())
		}
	})
	return err
}
