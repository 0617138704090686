package graphdef_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tflow-go/tflow/internal/dev/tftest"
	"github.com/tflow-go/tflow/internal/model/graphdef"
)

// everyCall reaches functions in every way there is, one of them recursively.
const everyCall = `
  graph_def {
    node { name: "a" op: "direct" }
    node { name: "b" op: "Case" attr { key: "branches" value { list { func { name: "listed" } } } } }
    node { name: "c" op: "NoOp" input: "^b" input: "c:1" }
    library {
      function { signature { name: "direct" } node_def { op: "direct" } node_def { op: "FileA" } }
      function { signature { name: "listed" } node_def { op: "Call" attr { key: "f" value {
        func { name: "direct" attr { key: "g" value { func { name: "inner" } } } } } } } }
      function { signature { name: "inner" } node_def { op: "FileB" } node_def { op: "FileB" } }
      function { signature { name: "unused" } node_def { op: "FileC" } }
    }
  }
  signature_def { key: "s" value { outputs { key: "y" value { composite_tensor { components { name: "a:0" } } } } } }
  collection_def { key: "legacy_init_op" value { node_list { value: "c" } } }`

func TestOpsAndUsesFollowCalls(t *testing.T) {
	model := graphdef.Open(parseMeta(t, everyCall), nil)
	assert.Equal(t, map[string]int{"Case": 1, "NoOp": 1, "Call": 1, "FileA": 1, "FileB": 2}, model.Ops())
	assert.Equal(t, []graphdef.OpUse{
		{Op: "FileA", Nodes: 1, Signatures: []string{"s"}, Init: true},
		{Op: "FileB", Nodes: 2, Init: true},
		{Op: "FileC", Nodes: 1},
	}, model.OpUses(func(op string) bool { return strings.HasPrefix(op, "File") }))
}

func TestOpsFindsACustomOpInAFunction(t *testing.T) {
	assert.Equal(t, 1, graphdef.Open(readMeta(t, tftest.Fixture("custom_op")), nil).Ops()["TflowTestNegate"])
	assert.Empty(t, graphdef.Open(nil, nil).Ops())
}
