package graphdef_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tflow-go/tflow/internal/model/graphdef"
	"github.com/tflow-go/tflow/third_party/tfpb"
)

func TestEffect(t *testing.T) {
	model := graphdef.Open(nil, runtimeOps(t))
	for op, want := range map[string]graphdef.Effect{
		"MatMul": graphdef.NoEffect, "ReadVariableOp": graphdef.NoEffect, "LookupTableFind": graphdef.NoEffect, "Assert": graphdef.NoEffect,
		"StatefulPartitionedCall": graphdef.NoEffect, "StatelessRandomUniform": graphdef.NoEffect, "RandomUniform": graphdef.DrawsRandom,
		"AssignAddVariableOp": graphdef.ChangesModel, "ScatterAdd": graphdef.ChangesModel, "PrintV2": graphdef.Prints,
		"WriteFile": graphdef.ActsOutside, "QueueDequeueV2": graphdef.ActsOutside, "Abort": graphdef.ActsOutside,
	} {
		def, err := model.OpDef(op)
		require.NoError(t, err)
		assert.Equal(t, want, model.Effect(&graphdef.Node{Def: def}), op)
	}
}

// An op is judged by its own entry, and not by the ops that its name resembles.
func TestACustomOpWithStateActsOutside(t *testing.T) {
	model := graphdef.Open(nil, nil)
	for _, op := range []string{"RemoteHashTable", "LookupTableFindInRedis", "AssignShard", "VariableUpload"} {
		assert.Equal(t, graphdef.ActsOutside, model.Effect(&graphdef.Node{Def: &tfpb.OpDef{Name: op, IsStateful: true}}), op)
	}
}
