package rewrite

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/tflow-go/tflow/internal/model/graphdef"
	"github.com/tflow-go/tflow/third_party/tfpb"
)

// A Graph is the rewritten computation of one signature.
type Graph struct {
	*builder
	signature string
	// results follow the order of [graphdef.NameFields].
	results []graphdef.Port
	// onlyOrdinary says that the results hold only for ordinary inputs, so the signature keeps the original's.
	onlyOrdinary bool
	shortcuts    []shortcut
}

// Freeze copies a signature's computation, with its functions inlined and with
// constants for the variables in values, which must have no Obstacle.
func (m *Model) Freeze(signature string, values map[string]*tfpb.TensorProto) (*Graph, error) {
	r := &rewriter{
		Model: m, values: values, specialized: map[string]string{}, copying: map[*graphdef.Body]bool{},
		guardedFunctions: map[functionForm]string{},
		shared:           map[*graphdef.Node]bool{}, origins: map[*graphdef.Node]*tfpb.NodeDef_ExperimentalDebugInfo{},
	}
	g, from := &Graph{builder: r.newBuilder(), signature: signature}, m.entries[signature]
	g.verbatim = from.HasFrames
	var args []value
	for _, arg := range from.Args {
		name, suffix, _ := strings.Cut(arg.Name, ":")
		op, err := m.OpDef(m.NodeDef(name).GetOp())
		if err != nil {
			return nil, err
		}
		index, _ := strconv.Atoi(suffix) // The signature has been prepared, so it is a number.
		fed := &graphdef.Node{Name: name, Def: op, Attrs: m.NodeDef(name).GetAttr()}
		r.shared[fed] = true
		args = append(args, value{Port: fed.Output(index)})
	}
	results, _ := (&copier{builder: g.builder, from: from, prefix: m.prefix + "/"}).copyBody(args)
	for i, result := range results {
		// Grappler leaves alone a node that is fetched, so one that was behind an Identity or a call must stay so.
		wasPassedOn := from.Results[i].Node.Is("Identity", "IdentityN") || m.CallKindOf(from.Results[i].Node) == graphdef.Call
		if wasPassedOn || len(result.after) > 0 || r.shared[result.Node] || result.Node.Is("Const") {
			result.Port = g.materialize(m.prefix+"/result", result, result.DType())
		}
		g.results = append(g.results, result.Port)
	}
	if r.err == nil {
		g.hideValues()
	}
	return g, r.err
}

// body returns the graph for package graphdef to judge. Its arguments are the nodes that it shares with the original.
func (g *Graph) body() *graphdef.Body {
	b := &graphdef.Body{Nodes: g.needed(nodesOf(g.results)), Results: g.results, HasFrames: g.verbatim}
	for _, n := range b.Nodes {
		for _, input := range n.Inputs {
			if g.shared[input.Node] {
				b.Args = append(b.Args, input.Node)
			}
		}
	}
	b.Args = union(b.Args)
	return b
}

// MetaGraph returns the model with g and its shortcuts added. It
// shares memory with the original, and neither may be changed.
func (g *Graph) MetaGraph() *tfpb.MetaGraphDef {
	meta, graph := shallowCopy(g.Meta), shallowCopy(g.Meta.GetGraphDef())
	results := slices.Clone(g.results)
	for _, s := range g.shortcuts {
		results = append(results, s.results...)
	}
	graph.Node = append(slices.Clip(graph.Node), g.graphNodes(results)...)
	if len(g.added) > 0 {
		graph.Library = shallowCopy(graph.GetLibrary())
		graph.Library.Function = slices.Concat(graph.Library.Function, g.added)
	}
	meta.GraphDef, meta.SignatureDef = graph, maps.Clone(meta.SignatureDef)
	meta.SignatureDef[g.signature] = g.signatureDef()
	return meta
}

// signatureDef returns the signature with outputs that are right for all inputs.
func (g *Graph) signatureDef() *tfpb.SignatureDef {
	signature := proto.CloneOf(g.Meta.GetSignatureDef()[g.signature])
	if !g.onlyOrdinary {
		for i, field := range graphdef.NameFields(signature.GetOutputs()) {
			*field = tensorName(g.results[i])
		}
	}
	return signature
}

// graphNodes writes the new nodes that the results need.
func (r *rewriter) graphNodes(results []graphdef.Port) (defs []*tfpb.NodeDef) {
	for _, n := range r.needed(nodesOf(results)) {
		defs = append(defs, r.nodeDef(n, tensorName))
	}
	return defs
}

// shallowCopy keeps the fields that the schema does not know.
func shallowCopy[M proto.Message](message M) M {
	from := message.ProtoReflect()
	to := from.New()
	from.Range(func(field protoreflect.FieldDescriptor, value protoreflect.Value) bool {
		to.Set(field, value)
		return true
	})
	if from.IsValid() {
		to.SetUnknown(from.GetUnknown())
	}
	return to.Interface().(M)
}
