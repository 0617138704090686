package rewrite

import "github.com/tflow-go/tflow/internal/model/graphdef"

// CheckNoRemapping returns an error if stopping Grappler from fusing ops could change an answer.
// That setting holds for a whole session, so every signature counts.
func (m *Model) CheckNoRemapping() error {
	var hasProduct, hasRectifier bool
	for _, entry := range m.entries {
		m.Walk(entry, func(_ *graphdef.Body, n *graphdef.Node) {
			hasProduct = hasProduct || m.XLARule(n).Arithmetic == graphdef.Contracts
			hasRectifier = hasRectifier || n.Is("Relu", "Relu6")
		})
	}
	if hasProduct && hasRectifier {
		return unsupportedf("a Relu turns NaN into 0 only if it is fused with a product")
	}
	return nil
}
