package tf

import (
	"google.golang.org/protobuf/proto"

	"github.com/tflow-go/tflow/internal/native/capi"
	"github.com/tflow-go/tflow/internal/status"
	"github.com/tflow-go/tflow/third_party/tfpb"
)

// Finalize makes the graph read-only: adding an operation, or changing a
// collection, is an error from now on. Sessions run it as before.
func (g *Graph) Finalize() {
	_ = g.use(func(capi.Graph) error { // An unusable graph takes no changes either.
		g.finalized = true
		return nil
	})
}

// Finalized reports whether [Graph.Finalize] was called.
func (g *Graph) Finalized() bool { return ask(g, func(capi.Graph) bool { return g.finalized }) }

// change is use for what a finalized graph refuses.
func (g *Graph) change(f func(capi.Graph) error) error {
	return g.use(func(native capi.Graph) error {
		if g.finalized {
			return status.Errorf(FailedPrecondition, "the graph is finalized and cannot be changed")
		}
		return f(native)
	})
}

// Version returns a number that grows by one with each operation added.
func (g *Graph) Version() int {
	return ask(g, func(native capi.Graph) int {
		g.names.catchUp(native)
		return g.names.nodes
	})
}

// GraphDefVersions returns the versions of the GraphDef format that the graph uses and needs.
func (g *Graph) GraphDefVersions() (*tfpb.VersionDef, error) {
	versions := &tfpb.VersionDef{}
	err := g.use(func(native capi.Graph) error {
		serialized, err := native.Versions()
		if err != nil {
			return err
		}
		return proto.Unmarshal(serialized, versions)
	})
	if err != nil {
		return nil, fail("graph versions", err)
	}
	return versions, nil
}

// GraphDefOptions adjusts [Graph.GraphDef].
type GraphDefOptions struct {
	// FromVersion leaves out the operations that the graph had at that [Graph.Version].
	FromVersion int
	// AddShapes records each operation's inferred shapes in its attribute
	// _output_shapes. The bodies of functions are left as they are.
	AddShapes bool
}

// GraphDef returns a copy of the graph as a protocol buffer.
func (g *Graph) GraphDef(options GraphDefOptions) (*tfpb.GraphDef, error) {
	def := &tfpb.GraphDef{}
	err := g.use(func(native capi.Graph) error {
		serialized, err := native.GraphDef()
		if err == nil {
			err = proto.Unmarshal(serialized, def)
		}
		if err != nil {
			return err
		}
		if options.FromVersion < 0 || options.FromVersion > len(def.Node) {
			return status.Errorf(OutOfRange, "FromVersion is %d, and the graph's versions run from 0 to %d", options.FromVersion, len(def.Node))
		}
		def.Node = def.Node[options.FromVersion:]
		if options.AddShapes {
			for _, node := range def.Node {
				addOutputShapes(native, node)
			}
		}
		return nil
	})
	if err != nil {
		return nil, fail("graph definition", err)
	}
	if len(def.GetLibrary().GetFunction()) == 0 {
		def.Library = nil
	}
	return def, nil
}

func addOutputShapes(native capi.Graph, node *tfpb.NodeDef) {
	op := native.Operation(node.GetName())
	if op == 0 || op.NumOutputs() == 0 {
		return
	}
	shapes := &tfpb.AttrValue_ListValue{}
	for i := range op.NumOutputs() {
		shapes.Shape = append(shapes.Shape, inferredShape(native, capi.Port{Op: op, Index: int32(i)}).proto())
	}
	if node.Attr == nil {
		node.Attr = map[string]*tfpb.AttrValue{}
	}
	node.Attr["_output_shapes"] = &tfpb.AttrValue{Value: &tfpb.AttrValue_List{List: shapes}}
}
