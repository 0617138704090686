package profiler

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/tflow-go/tflow/internal/model/savedmodel"
	"github.com/tflow-go/tflow/internal/status"
	"github.com/tflow-go/tflow/third_party/tfpb"
)

// ForSavedModel returns an empty profile for a signature of the model in dir.
// With nil tags it takes the only meta graph, or else the one tagged "serve".
// With an empty signature it covers all of them.
//
// Its views list the nodes that ran, and the variables that the signature reads.
func ForSavedModel(dir string, tags []string, signature string) (*Profile, error) {
	m, err := readSavedModel(dir, tags, signature)
	if err != nil {
		return nil, status.Wrapf(err, "profiler: read model")
	}
	return &Profile{model: m}, nil
}

func readSavedModel(dir string, tags []string, signature string) (*model, error) {
	dir, err := savedmodel.ResolveDir(dir)
	if err != nil {
		return nil, err
	}
	saved, err := savedmodel.Read(dir)
	if err != nil {
		return nil, err
	}
	meta, err := savedmodel.SelectMetaGraph(saved, tags)
	if err != nil {
		return nil, err
	}
	signatures, err := chooseSignatures(meta, signature)
	if err != nil {
		return nil, err
	}
	m := &model{title: dir}
	if signature != "" {
		m.title += " (" + signature + ")"
	}
	// Damaged debug info costs only the code view.
	if info, err := readDebugInfo(dir, meta); err != nil {
		m.noStacks = err
	} else {
		m.setStacks(info, "the model")
	}
	if _, err := m.readTop(meta.GetGraphDef()); err != nil {
		return nil, err
	}
	m.markTrainable(meta)
	needed := m.neededBy(signatures)
	m.readFunctions(meta.GetGraphDef().GetLibrary(), needed)
	m.listed = slices.DeleteFunc(needed, func(d *definition) bool { return d.variable == nil })
	return m, nil
}

func chooseSignatures(meta *tfpb.MetaGraphDef, name string) ([]*tfpb.SignatureDef, error) {
	all := meta.GetSignatureDef()
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(all)), func(name string) bool {
		return strings.HasPrefix(name, "__saved_model_")
	})
	if name != "" {
		if !slices.Contains(names, name) {
			return nil, status.Errorf(status.NotFound, "no signature %q: the model has %q", name, names)
		}
		names = []string{name}
	}
	var chosen []*tfpb.SignatureDef
	for _, name := range names {
		chosen = append(chosen, all[name])
	}
	return chosen, nil
}

func readDebugInfo(dir string, meta *tfpb.MetaGraphDef) (*tfpb.GraphDebugInfo, error) {
	path := filepath.Join(dir, "debug", "saved_model_debug_info.pb")
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		return meta.GetGraphDef().GetDebugInfo(), nil
	}
	data, err := readLimitedFile(path)
	if err != nil {
		return nil, status.Wrapf(err, "%s", path)
	}
	info := &tfpb.GraphDebugInfo{}
	if err := proto.Unmarshal(data, info); err != nil {
		return nil, status.Errorf(status.DataLoss, "%s is damaged: %w", path, err)
	}
	return info, nil
}

// neededBy returns the nodes that the signatures' outputs depend on.
func (m *model) neededBy(signatures []*tfpb.SignatureDef) []*definition {
	var needed []*definition
	listed := map[string]bool{}
	for _, signature := range signatures {
		seen := map[string]bool{}
		for _, info := range signature.GetInputs() {
			for _, name := range nodesOfTensor(info) {
				seen[name] = true // What is fed is not computed.
			}
		}
		var queue []string
		for _, key := range slices.Sorted(maps.Keys(signature.GetOutputs())) {
			queue = append(queue, nodesOfTensor(signature.GetOutputs()[key])...)
		}
		for ; len(queue) > 0; queue = queue[1:] {
			d := m.top[queue[0]]
			if d == nil || seen[d.name] {
				continue
			}
			if seen[d.name] = true; !listed[d.name] {
				listed[d.name] = true
				needed = append(needed, d)
			}
			for _, input := range d.inputs {
				queue = append(queue, input.Node)
			}
		}
	}
	return needed
}

func nodesOfTensor(info *tfpb.TensorInfo) (nodes []string) {
	sparse := info.GetCooSparse()
	for _, name := range []string{info.GetName(), sparse.GetValuesTensorName(), sparse.GetIndicesTensorName(), sparse.GetDenseShapeTensorName()} {
		if name != "" {
			nodes = append(nodes, parseEdge(name).Node)
		}
	}
	for _, component := range info.GetCompositeTensor().GetComponents() {
		nodes = append(nodes, nodesOfTensor(component)...)
	}
	return nodes
}

// markTrainable takes the trainable variables from a TF1 collection or a TF2 object graph.
func (m *model) markTrainable(meta *tfpb.MetaGraphDef) {
	collections, objects := meta.GetCollectionDef(), meta.GetObjectGraphDef()
	if objects == nil && collections["variables"] == nil && collections["trainable_variables"] == nil {
		return
	}
	trainable := map[string]bool{}
	for _, data := range collections["trainable_variables"].GetBytesList().GetValue() {
		if def := new(tfpb.VariableDef); proto.Unmarshal(data, def) == nil {
			trainable[parseEdge(def.GetVariableName()).Node] = true
		}
	}
	// Variables' names need not be unique, but a call's last inputs are the objects that its function captured.
	for _, call := range m.top {
		for _, function := range call.calls {
			captured := objects.GetConcreteFunctions()[function].GetBoundInputs()
			inputs := dataEdges(call.inputs)
			for i, id := range captured {
				if at := len(inputs) - len(captured) + i; at >= 0 && id >= 0 && int(id) < len(objects.GetNodes()) {
					trainable[inputs[at].Node] = objects.GetNodes()[id].GetVariable().GetTrainable()
				}
			}
		}
	}
	for name, d := range m.top {
		if d.variable != nil {
			d.variable.Trainable = trainable[name]
		}
	}
}

// dataEdges drops the control inputs, which come last.
func dataEdges(inputs []edge) []edge {
	if i := slices.IndexFunc(inputs, func(e edge) bool { return e.Slot == controlSlot }); i >= 0 {
		return inputs[:i]
	}
	return inputs
}
