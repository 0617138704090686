// Package opdefs gives the definitions of ops without libtensorflow, for the commands that only read a model.
package opdefs

import (
	"cmp"
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/tflow-go/tflow/third_party/tfpb"
)

type definition struct{ name, serialized string }

// For returns a look-up of the ops of a model. The model's own list comes first, since it has any
// custom ops. That list is not enough, since exporters leave out the ops in loops and branches.
func For(meta *tfpb.MetaGraphDef) func(op string) (*tfpb.OpDef, error) {
	stored := map[string]*tfpb.OpDef{}
	for _, def := range meta.GetMetaInfoDef().GetStrippedOpList().GetOp() {
		stored[def.GetName()] = def
	}
	return func(op string) (*tfpb.OpDef, error) {
		if def := stored[op]; def != nil {
			return def, nil
		}
		i, found := slices.BinarySearchFunc(builtIn, op, func(d definition, op string) int { return cmp.Compare(d.name, op) })
		if !found {
			return nil, fmt.Errorf("op %q is not one of TensorFlow's, and the model does not store its definition", op)
		}
		def := &tfpb.OpDef{Name: op}
		return def, proto.UnmarshalOptions{Merge: true}.Unmarshal([]byte(builtIn[i].serialized), def)
	}
}
