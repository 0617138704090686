package graphdef

import (
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/tflow-go/tflow/internal/model/graphdef/librarypb"
	"github.com/tflow-go/tflow/internal/status"
	"github.com/tflow-go/tflow/third_party/tfpb"
)

// maxCallDepth is far past what exports nest, and well within the stack of TensorFlow's shape inference.
const maxCallDepth = 200

// CheckCalls refuses functions whose calls nest without end, or very deeply.
// TensorFlow follows calls to infer shapes, and would overflow its stack.
// Recursion through a branch or a loop is not followed, and is allowed.
func CheckCalls(library *tfpb.FunctionDefLibrary) error {
	functions := map[string]*tfpb.FunctionDef{}
	for _, function := range library.GetFunction() {
		functions[function.GetSignature().GetName()] = function
	}
	const visiting = -1
	depths := map[string]int{}
	var visit func(name string, above int) error
	visit = func(name string, above int) error {
		switch depth := depths[name]; {
		case depth == visiting:
			return status.Errorf(status.InvalidArgument, "function %q calls itself outside any branch or loop", name)
		case above+depth > maxCallDepth:
			return status.Errorf(status.InvalidArgument, "function calls nest more than %d deep at %q", maxCallDepth, name)
		case depth > 0:
			return nil
		}
		depths[name] = visiting
		deepest := 0
		for _, node := range functions[name].GetNodeDef() {
			if callee := inferredCallee(node); functions[callee] != nil {
				if err := visit(callee, above+1); err != nil {
					return err
				}
				deepest = max(deepest, depths[callee])
			}
		}
		depths[name] = deepest + 1
		return nil
	}
	for _, function := range library.GetFunction() {
		if err := visit(function.GetSignature().GetName(), 0); err != nil {
			return err
		}
	}
	return nil
}

func inferredCallee(node *tfpb.NodeDef) string {
	switch {
	case node.GetAttr()["_disable_call_shape_inference"].GetB():
		return ""
	case strings.TrimPrefix(node.GetOp(), "Stateful") == "PartitionedCall":
		return node.GetAttr()["f"].GetFunc().GetName()
	}
	return node.GetOp()
}

// CheckSerializedCalls is [CheckCalls] for a serialized GraphDef, of which it parses only the library.
// A malformed one is left for TensorFlow to report.
func CheckSerializedCalls(graphDef []byte) error {
	var view librarypb.GraphLibrary
	if (proto.UnmarshalOptions{DiscardUnknown: true}).Unmarshal(graphDef, &view) != nil {
		return nil
	}
	library := &tfpb.FunctionDefLibrary{}
	for _, part := range view.GetLibrary() {
		if err := (proto.UnmarshalOptions{Merge: true}).Unmarshal(part, library); err != nil {
			return status.Errorf(status.InvalidArgument, "the GraphDef's function library is malformed: %w", err)
		}
	}
	return CheckCalls(library)
}
