package profiler

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/tflow-go/tflow/internal/model/graphdef"
	"github.com/tflow-go/tflow/profiler/internal/flops"
	"github.com/tflow-go/tflow/third_party/tfpb"
)

// definition is what a graph says of a node. It never changes once it is in use.
type definition struct {
	name, op string
	function string // the one whose body holds it, if any
	inputs   []edge
	attrs    flops.Attrs
	// shapes are the outputs' shapes as declared, by slot.
	shapes   map[int32][]int64
	variable *variable
	frames   []frame
	// origin is the key in the debug info of the node that an executed one was made from.
	origin string
	// calls names the functions in its attributes.
	calls []string
	// compiled is set for a call that XLA runs as one op.
	compiled bool
}

// edge is an input of a node.
type edge struct {
	Node string `json:"node"`
	Slot int32  `json:"slot,omitempty"` // controlSlot for a control input
}

const controlSlot = -1

// variable is the storage that a variable op refers to.
type variable struct {
	// Resource is the same for all ops that refer to one variable.
	Resource   string `json:"resource"`
	Parameters int64  `json:"parameters"`
	Trainable  bool   `json:"trainable,omitempty"`
}

// anonymousResource is the shared name by which a VarHandleOp asks for a variable of its own.
const anonymousResource = "cd2c89b7-88b7-44c8-ad83-06c2a9158347"

// defineNode copies what every kind of graph says of a node.
func defineNode(def *tfpb.NodeDef) *definition {
	attr := def.GetAttr()
	d := &definition{
		name: def.GetName(), op: def.GetOp(), attrs: flops.AttrsOf(def),
		compiled: attr["_XlaMustCompile"].GetB(),
	}
	for _, input := range def.GetInput() {
		d.inputs = append(d.inputs, parseEdge(input))
	}
	if graphdef.OpNamed(d.op).OpensVariable() {
		shared := string(attr["shared_name"].GetS())
		if shared == anonymousResource {
			shared = ""
		}
		d.variable = &variable{
			Resource:   string(attr["container"].GetS()) + "/" + cmp.Or(shared, d.name),
			Parameters: flops.Elements(sizesOf(attr["shape"].GetShape())),
			// A graph alone does not say, and only these types have gradients.
			Trainable: isFloating(attr["dtype"].GetType()),
		}
	}
	return d
}

func isFloating(dtype tfpb.DataType) bool {
	switch dtype {
	case tfpb.DataType_DT_HALF, tfpb.DataType_DT_BFLOAT16, tfpb.DataType_DT_FLOAT, tfpb.DataType_DT_DOUBLE,
		tfpb.DataType_DT_COMPLEX64, tfpb.DataType_DT_COMPLEX128:
		return true
	}
	return false
}

// parseEdge reads "node", "node:slot" or "^node".
func parseEdge(input string) edge {
	if name, ok := strings.CutPrefix(input, "^"); ok {
		return edge{name, controlSlot}
	}
	name, rest, ok := strings.Cut(input, ":")
	if !ok {
		return edge{Node: name}
	}
	slot, _ := strconv.ParseUint(rest, 10, 31)
	return edge{name, int32(slot)}
}

// sizesOf returns nil for an unknown rank.
func sizesOf(shape *tfpb.TensorShapeProto) []int64 {
	if shape == nil || shape.GetUnknownRank() || len(shape.GetDim()) > maxRank {
		return nil
	}
	sizes := make([]int64, len(shape.GetDim()))
	for i, dim := range shape.GetDim() {
		sizes[i] = max(dim.GetSize(), -1)
	}
	return sizes
}
