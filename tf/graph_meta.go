package tf

import (
	"maps"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/tflow-go/tflow/internal/native/capi"
	"github.com/tflow-go/tflow/third_party/tfpb"
)

// variableCollections are those whose items Python saves as VariableDefs.
var variableCollections = setOf([]string{
	"variables", "trainable_variables", "local_variables", "model_variables",
	"moving_average_variables", "metric_variables", "global_step",
})

// ImportMetaGraph adds the operations and the collections of a MetaGraphDef,
// such as a checkpoint's .meta file. [LoadSavedModel] fills collections likewise.
//
// A node becomes an [Output] or an *[Operation], a variable a *tfpb.VariableDef,
// and a saver a *tfpb.SaverDef, all under the options' prefix. Other items are
// int64, float32, []byte or *anypb.Any. A node that the graph lacks stays a string.
func (g *Graph) ImportMetaGraph(meta *tfpb.MetaGraphDef, options GraphImportOptions) error {
	if meta.GetGraphDef() == nil {
		return fail("import meta graph", invalidf("it has no GraphDef"))
	}
	def, err := proto.Marshal(meta.GetGraphDef())
	if err == nil {
		err = g.change(func(native capi.Graph) error {
			err := g.importDef(native, def, options)
			if err == nil {
				g.importCollections(native, meta, options.Prefix)
			}
			return err
		})
	}
	return fail("import meta graph", err)
}

// importCollections runs within use, once the operations are in the graph.
func (g *Graph) importCollections(native capi.Graph, meta *tfpb.MetaGraphDef, prefix string) {
	if prefix != "" && !strings.HasSuffix(prefix, "/") {
		prefix += "/"
	}
	for _, key := range slices.Sorted(maps.Keys(meta.GetCollectionDef())) {
		def := meta.GetCollectionDef()[key]
		values := slices.Concat(
			mapSlice(def.GetNodeList().GetValue(), func(name string) any { return g.collectedNode(native, prefix+name) }),
			mapSlice(def.GetBytesList().GetValue(), func(item []byte) any { return collectedBytes(key, item, prefix) }),
			boxed(def.GetInt64List().GetValue()), boxed(def.GetFloatList().GetValue()), boxed(def.GetAnyList().GetValue()),
		)
		if len(values) > 0 {
			g.collections.ref(key).Append(values...)
		}
	}
}

func boxed[T any](values []T) []any { return mapSlice(values, func(value T) any { return value }) }

// collectedNode tolerates a missing node, since pruned models list some and TensorFlow loads them.
func (g *Graph) collectedNode(native capi.Graph, name string) any {
	if op, err := g.findOperation(native, name); err == nil {
		return op
	}
	if port, err := g.findPort(native, name); err == nil {
		return g.output(port)
	}
	return name
}

func collectedBytes(key string, item []byte, prefix string) any {
	var message proto.Message
	var names []*string
	switch {
	case variableCollections[key]:
		v := &tfpb.VariableDef{}
		message, names = v, []*string{&v.VariableName, &v.InitialValueName, &v.InitializerName, &v.SnapshotName}
	case key == "savers":
		s := &tfpb.SaverDef{}
		message, names = s, []*string{&s.FilenameTensorName, &s.SaveTensorName, &s.RestoreOpName}
	}
	if message == nil || proto.Unmarshal(item, message) != nil {
		return slices.Clone(item)
	}
	for _, name := range names {
		if *name != "" {
			*name = prefix + *name
		}
	}
	return message
}
