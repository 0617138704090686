package graphdef

import (
	"maps"
	"slices"

	"github.com/tflow-go/tflow/internal/status"
	"github.com/tflow-go/tflow/third_party/tfpb"
)

// TensorFlow stores two ops under these names, as if they were signatures.
const (
	// InitOp names the op that runs once the variables have been restored.
	InitOp  = "__saved_model_init_op"
	trainOp = "__saved_model_train_op"
)

// EntryPoints links every way to run the model: each signature by its name, and the init op under [InitOp].
// The map is shared, and must not be changed.
func (m *Model) EntryPoints() (map[string]*Body, error) {
	if m.entryPoints != nil {
		return m.entryPoints, nil
	}
	entries := map[string]*Body{}
	var err error
	for _, name := range slices.Sorted(maps.Keys(m.Meta.GetSignatureDef())) {
		signature := m.Meta.GetSignatureDef()[name]
		feeds, fetches := TensorNames(signature.GetInputs()), TensorNames(signature.GetOutputs())
		switch name {
		case InitOp:
		case trainOp:
			entries[name], err = m.Subgraph(nil, nil, fetches)
		default:
			entries[name], err = m.Subgraph(feeds, fetches, nil)
		}
		if err != nil {
			return nil, status.Wrapf(err, "signature %q", name)
		}
	}
	if entries[InitOp], err = m.Subgraph(nil, nil, initOps(m.Meta)); err != nil {
		return nil, status.Wrapf(err, "the init op")
	}
	m.entryPoints = entries
	return entries, nil
}

// initOps names the nodes that run at load, in any of the three places where exporters have stored them.
func initOps(meta *tfpb.MetaGraphDef) (names []string) {
	for _, key := range []string{"saved_model_main_op", "legacy_init_op"} {
		names = append(names, meta.GetCollectionDef()[key].GetNodeList().GetValue()...)
	}
	return append(names, TensorNames(meta.GetSignatureDef()[InitOp].GetOutputs())...)
}
