package graphdef_test

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tflow-go/tflow/internal/dev/tftest"
	"github.com/tflow-go/tflow/internal/model/graphdef"
	"github.com/tflow-go/tflow/third_party/tfpb"
)

// costGraph has the input x, a constant, x's shape, and functions for the node under test to call.
const costGraph = `
	node { name: "x" op: "Placeholder" }
	node { name: "c" op: "Const" }
	node { name: "shape" op: "Shape" input: "x" }
	node { name: "default" op: "PlaceholderWithDefault" input: "c" }
	node { name: "var" op: "VarHandleOp" attr { key: "shape" value { shape { dim { size: 2 } } } } }
	node { name: "read" op: "ReadVariableOp" input: "var" }
	node { name: "queue" op: "FIFOQueueV2" }
	library {
		function {
			signature { name: "ones" input_arg { name: "dims" } output_arg { name: "y" } }
			node_def { name: "c" op: "Const" }
			node_def { name: "fill" op: "Fill" input: ["dims", "c:output:0"] }
			ret { key: "y" value: "fill:output:0" }
		}
		function {
			signature { name: "split" input_arg { name: "a" } output_arg { name: "values" } output_arg { name: "dims" } }
			node_def { name: "shape" op: "Shape" input: "a" }
			ret { key: "values" value: "a" }
			ret { key: "dims" value: "shape:output:0" }
		}
		function {
			signature { name: "same" input_arg { name: "a" } output_arg { name: "y" } }
			ret { key: "y" value: "a" }
		}
		function {
			signature { name: "again" input_arg { name: "a" } output_arg { name: "y" } }
			node_def { name: "r" op: "again" input: "a" }
			ret { key: "y" value: "r:y:0" }
		}
	}
	node { name: "parts" op: "split" input: "x" }`

// costModel adds a node y, written as "Op input input; attributes", and a signature that fetches it.
func costModel(t *testing.T, node string) *tfpb.MetaGraphDef {
	call, attrs, _ := strings.Cut(node, ";")
	words := strings.Fields(call)
	meta := parseMeta(t, `graph_def {`+costGraph+` node { name: "y" op: "`+words[0]+`" `+attrs+` } }
		signature_def { key: "s" value {
			inputs { key: "x" value { name: "x:0" } } inputs { key: "default" value { name: "default:0" } }
			outputs { key: "y" value { name: "y:0" } } outputs { key: "shape" value { name: "shape:0" } } } }`)
	nodes := meta.GraphDef.Node
	nodes[len(nodes)-1].Input = words[1:]
	return meta
}

func TestBoundedCost(t *testing.T) {
	function := func(key, name string) string {
		return ` attr { key: "` + key + `" value { func { name: "` + name + `" } } }`
	}
	oneType := func(key string) string { return ` attr { key: "` + key + `" value { list { type: DT_FLOAT } } }` }
	call := ";" + oneType("Tin") + oneType("Tout")
	branch := call + function("then_branch", "same") + function("else_branch", "ones")
	parse := func(size string) string {
		return "ParseExampleV2 x c c c c c;" + oneType("Tdense") + ` attr { key: "dense_shapes" value { list { shape { dim { size: ` + size + ` } } } } }`
	}
	bounded := []string{
		"AddV2 x read", "MatMul x x", "GatherV2 read x c", "Reshape x shape", "Fill shape x", "Fill parts:1 x", "Range c shape c",
		"Where shape", "Unique c", "StridedSlice x c shape c", "SegmentSum x c", "RegexReplace x c c", "RandomUniform shape",
		"ones shape", "StatefulPartitionedCall shape" + call + function("f", "ones"), "StatelessIf shape c" + branch, parse("3"),
	}
	unbounded := []string{
		"Where x", "Where read", "Unique x", "UniqueWithCountsV2 x c", "ListDiff c x", "Fill x c", "Fill default c", "Fill parts:0 c",
		"Fill read c", "Range c x c", "Tile c x", "Sum x x", "TopKV2 x x", "Slice c x c", "StridedSlice c c x c",
		`DynamicPartition c x; attr { key: "num_partitions" value { i: 2 } }`, "SegmentSum c x", "UnsortedSegmentSum c c x",
		"Bincount x c c", "NonMaxSuppressionV3 x x c c c", "StringSplitV2 x c", "RegexReplace c x c", "RegexFullMatch c x",
		"DecodeJpeg x", "DecodeCompressed x", "Svd x", "SelfAdjointEigV2 x", "RandomGamma c x", "ReadFile c", "Identity x ^queue",
		`VarHandleOp; attr { key: "shape" value { shape { unknown_rank: true } } }`,
		"ones x", "again c", "StatefulPartitionedCall x" + call + function("f", "ones"), "StatelessIf x c" + branch, "StatelessIf c x" + branch,
		"StatelessWhile c;" + oneType("T") + function("cond", "same") + function("body", "same"),
		parse("-1"), parse("3") + oneType("sparse_types"), parse("3") + oneType("ragged_value_types"), "Custom x", "Custom c",
	}
	inRuntime := runtimeOps(t)
	lookUp := func(op string) (*tfpb.OpDef, error) {
		if op == "Custom" {
			return &tfpb.OpDef{Name: op, InputArg: []*tfpb.OpDef_ArgDef{{Name: "x"}}, OutputArg: []*tfpb.OpDef_ArgDef{{Name: "y"}}}, nil
		}
		return inRuntime(op)
	}
	for _, node := range slices.Concat(bounded, unbounded) {
		cost := graphdef.Open(costModel(t, node), lookUp).BoundedCost()
		require.True(t, cost.Covers([]string{"x:0"}, []string{"shape:0"}), "the graph links, and each output is judged apart: %s", node)
		assert.Equal(t, slices.Contains(bounded, node), cost.Covers([]string{"x:0", "default:0"}, []string{"y:0"}), node)
	}
}

func TestCostIsUnboundedWhereItWasNotJudged(t *testing.T) {
	for _, node := range []string{"Identity y", "Identity absent", "NoSuchOp x", "AddV2 x"} {
		assert.False(t, graphdef.Open(costModel(t, node), runtimeOps(t)).BoundedCost().Covers([]string{"x:0"}, []string{"y:0"}), node)
	}
	cost := graphdef.Open(costModel(t, "Fill c x"), runtimeOps(t)).BoundedCost()
	assert.True(t, cost.Covers([]string{"x"}, []string{"y"}))
	assert.False(t, cost.Covers([]string{"c"}, []string{"y"}), "no signature feeds it")
	assert.False(t, cost.Covers([]string{"x"}, []string{"read"}), "no signature fetches it")
}

func TestCostOfReferenceModels(t *testing.T) {
	for name, want := range map[string]bool{
		"tiny": true, "mlp": true, "ranker": true, "transformer": true, "mobilenet": true, "lstm": false, "text": false,
	} {
		meta := readMeta(t, filepath.Join(tftest.ReferenceModel(t, name), "model"))
		signature := meta.GetSignatureDef()["serving_default"]
		cost := graphdef.Open(meta, runtimeOps(t)).BoundedCost()
		assert.Equal(t, want, cost.Covers(graphdef.TensorNames(signature.GetInputs()), graphdef.TensorNames(signature.GetOutputs())), name)
	}
}
