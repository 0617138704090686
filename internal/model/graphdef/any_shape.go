package graphdef

import (
	"slices"

	"github.com/tflow-go/tflow/third_party/tfpb"
)

// TakesAnyShape reports whether a signature can safely be fed other shapes than it declares, because
// each op that it runs checks its inputs. It reads the outline, so it needs no op definitions.
func (m *Model) TakesAnyShape(signature *tfpb.SignatureDef) bool {
	o := m.outline()
	needs := slices.Clone(o.needs)
	for _, v := range o.producers(TensorNames(signature.GetInputs())...) {
		// An Identity has one output, so what comes before it does not run when that is fed.
		if o.bodies[v][0].GetOp() == "Identity" {
			needs[v] = nil
		}
	}
	for v := range reach(needs, o.producers(TensorNames(signature.GetOutputs())...)) {
		for _, node := range o.bodies[v] {
			if m.library[node.GetOp()] == nil && !OpNamed(node.GetOp()).takesAnyShape {
				return false
			}
		}
	}
	return true
}
