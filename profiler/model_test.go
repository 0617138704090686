package profiler

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/tflow-go/tflow/internal/codec/tensorjson"
	"github.com/tflow-go/tflow/internal/dev/tftest"
	"github.com/tflow-go/tflow/internal/status"
	"github.com/tflow-go/tflow/profiler/internal/flops"
	"github.com/tflow-go/tflow/tf"
	"github.com/tflow-go/tflow/third_party/tfpb"
)

// traceModel runs a signature once on a request in JSON.
func traceModel(t testing.TB, dir, signature string, request []byte, options *tf.SessionOptions) *tfpb.RunMetadata {
	saved, err := tf.LoadSavedModel(dir, nil, options)
	require.NoError(t, err)
	defer saved.Close()
	fn, err := saved.Func(signature)
	require.NoError(t, err)
	decoded, err := tensorjson.Decode(request, func(string) (tf.Signature, error) { return fn.Signature(), nil })
	require.NoError(t, err)
	defer decoded.Inputs.Close()
	run := &tfpb.RunMetadata{}
	outputs, err := fn.CallWith(t.Context(), decoded.Inputs, tf.WithTrace(run))
	require.NoError(t, err)
	require.NoError(t, outputs.Close())
	return run
}

func profileOfModel(t testing.TB, dir, signature string, runs ...*tfpb.RunMetadata) *Profile {
	p, err := ForSavedModel(dir, nil, signature)
	require.NoError(t, err)
	for _, run := range runs {
		require.NoError(t, p.AddStep(run))
	}
	return p
}

func traceReference(t testing.TB, name string, options *tf.SessionOptions) (*Profile, *tfpb.RunMetadata) {
	folder := tftest.ReferenceModel(t, name)
	request, err := os.ReadFile(filepath.Join(folder, "input.json"))
	require.NoError(t, err)
	dir := filepath.Join(folder, "model")
	run := traceModel(t, dir, "serving_default", request, options)
	return profileOfModel(t, dir, "serving_default", run), run
}

func mustOpView(t testing.TB, p *Profile, opts Options) *MultiGraphNodeProto {
	view, err := p.OpView(opts)
	require.NoError(t, err)
	return view
}

// With oneDNN on or off, a test runs in a process of its own.
func withAndWithoutOneDNN(t *testing.T, test func(t *testing.T, oneDNN bool)) {
	for name, setting := range map[string]string{"oneDNN": "1", "Eigen": "0"} {
		t.Run(name, func(t *testing.T) {
			if isChild, _ := tftest.InChild(t, "TF_ENABLE_ONEDNN_OPTS="+setting); isChild {
				test(t, setting == "1")
			}
		})
	}
}

// Keras 3 exports batch normalization as x*(gamma*rsqrt(variance+eps)) + (beta - mean*that).
func batchNormFlops(elements, channels int64) int64 { return 2*elements + (1+2+1+1+1)*channels }

func denseFlops(rows, in, out int64) int64 { return rows * out * (2*in + 1) }

func mlpFlops() int64 {
	return denseFlops(1, 64, 256) + denseFlops(1, 256, 256) + denseFlops(1, 256, 128) + denseFlops(1, 128, 10) +
		2*batchNormFlops(256, 256) + batchNormFlops(128, 128) + 5*10
}

func transformerFlops() int64 {
	const tokens, width, heads, hidden = 64, 128, 4, 512
	const all, scores = tokens * width, heads * tokens * tokens
	attention := 4*denseFlops(tokens, width, width) + 2*(2*scores*width/heads) + (1+5)*scores // scale, softmax
	// Mean, squared difference and its mean; epsilon and rsqrt for each token; then subtract, scale twice and shift.
	const layerNorm = (1+2+1)*all + (1+2)*tokens + 4*all
	const gelu = 4 * tokens * hidden // a negation and three products
	block := attention + denseFlops(tokens, width, hidden) + gelu + denseFlops(tokens, hidden, width) + 2*(all+layerNorm)
	return 2*tokens + 4*block + all // wrapping negative ids; pooling
}

// mobilenetFlops follows table 2 of the MobileNetV2 paper.
func mobilenetFlops() int64 {
	var total int64
	layer := func(side, perOutput, channels int64) {
		total += 2*perOutput*side*side*channels + batchNormFlops(side*side*channels, channels)
	}
	side, channels := int64(112), int64(32)
	layer(side, 3*3*3, channels)
	for _, stage := range [][4]int64{{1, 16, 1, 1}, {6, 24, 2, 2}, {6, 32, 3, 2}, {6, 64, 4, 2}, {6, 96, 3, 1}, {6, 160, 3, 2}, {6, 320, 1, 1}} {
		expansion, out, repeats, stride := stage[0], stage[1], stage[2], stage[3]
		for i := range repeats {
			wide := channels * expansion
			if expansion > 1 {
				layer(side, channels, wide)
			}
			if i == 0 {
				side /= stride
			} else {
				total += side * side * out // the residual
			}
			layer(side, 3*3, wide)
			layer(side, wide, out)
			channels = out
		}
	}
	layer(side, channels, 1280)
	return total + side*side*1280 + denseFlops(1, 1280, 1000)
}

func lstmFlops() int64 {
	const steps, in, units = 20, 16, 64
	const cell = 2*(in+units)*4*units + 2*4*units + (3+1)*units   // two products, their sum and bias; the gates
	return steps*(cell+2) + (steps+1)*2 + denseFlops(1, units, 4) // two counters, each with a test
}

func TestReferenceModels(t *testing.T) {
	withAndWithoutOneDNN(t, func(t *testing.T, oneDNN bool) {
		data, err := os.ReadFile(viewsData("parameters.json"))
		require.NoError(t, err)
		var keras map[string]struct{ All, Trainable int64 }
		require.NoError(t, json.Unmarshal(data, &keras))
		for name, want := range map[string]int64{"mlp": mlpFlops(), "transformer": transformerFlops(), "mobilenet": mobilenetFlops(), "lstm": lstmFlops()} {
			if testing.Short() && name == "mobilenet" {
				continue
			}
			p, run := traceReference(t, name, nil)
			view := mustOpView(t, p, Options{})
			assert.Equal(t, want, view.GetTotalFloatOps(), name)
			assert.Equal(t, keras[name].All, view.GetTotalParameters(), name)
			assert.Equal(t, keras[name].All, mustOpView(t, p.fresh(), Options{}).GetTotalParameters(), "%s before any step", name)
			assert.Equal(t, keras[name].Trainable, mustOpView(t, p, Options{AccountTypes: []string{"_trainable_variables"}}).GetTotalParameters(), name)
			assert.Equal(t, oneDNN, mustOpView(t, p, Options{AccountTypes: []string{"_Mkl.*"}}).GetTotalFloatOps() > 0, name)
			if name == "mobilenet" {
				continue // The smaller models suffice for what a trace or a model says by itself.
			}
			alone := &Profile{}
			require.NoError(t, alone.AddStep(run))
			requireSameView(t, view, mustOpView(t, alone, Options{}))

			run.PartitionGraphs = nil
			modelOnly := &Profile{model: p.model}
			require.NoError(t, modelOnly.AddStep(run))
			assert.Equal(t, want, mustOpView(t, modelOnly, Options{}).GetTotalFloatOps(), "%s with no partition graphs", name)
		}
	})
}

func optionsWithConfig(t testing.TB, config *tfpb.ConfigProto) *tf.SessionOptions {
	data, err := proto.Marshal(config)
	require.NoError(t, err)
	return &tf.SessionOptions{Config: data}
}

// noGrappler leaves even calls as they are, which the Grappler field would inline.
func noGrappler(t testing.TB) *tf.SessionOptions {
	return optionsWithConfig(t, &tfpb.ConfigProto{GraphOptions: &tfpb.GraphOptions{RewriteOptions: &tfpb.RewriterConfig{DisableMetaOptimizer: true}}})
}

func TestCallThatIsNotInlinedCountsOnce(t *testing.T) {
	p, run := traceReference(t, "lstm", noGrappler(t))
	var inner, calls int64
	for _, stats := range run.GetStepStats().GetDevStats()[0].GetNodeStats() {
		if strings.Contains(stats.GetTimelineLabel(), "= StatefulPartitionedCall(") {
			calls++
		} else if stats.GetNodeName() != "_SOURCE" {
			inner += max(stats.GetOpEndRelMicros(), 1)
		}
	}
	require.Positive(t, calls)
	view := mustOpView(t, p, Options{})
	assert.Equal(t, inner, view.GetTotalExecMicros())
	assert.Equal(t, lstmFlops(), view.GetTotalFloatOps())
}

const twoRows = `{"inputs": [[1, 2, 3, 4], [5, 6, 7, 8]]}`

func TestCompiledCallKeepsItsTime(t *testing.T) {
	dir := viewsData("calls")
	for _, options := range []*tf.SessionOptions{nil, noGrappler(t)} {
		run := traceModel(t, dir, "compiled", []byte(twoRows), options)
		view := mustOpView(t, profileOfModel(t, dir, "compiled", run), Options{})
		// Compiling takes far longer than all else.
		assert.Greater(t, opEntries(view)["StatefulPartitionedCall"].GetExecMicros(), int64(1000))
		assert.EqualValues(t, 7, view.GetTotalParameters())
	}
}

func TestParametersAreThoseOfTheSignature(t *testing.T) {
	for signature, want := range map[string]int64{"serve": 4*6 + 6*2, "compiled": 7, "": 4*6 + 6*2 + 7} {
		assert.Equal(t, want, mustOpView(t, profileOfModel(t, viewsData("calls"), signature), Options{}).GetTotalParameters(), signature)
	}
	trainable := Options{AccountTypes: []string{"_trainable_variables"}}
	assert.EqualValues(t, 4*6, mustOpView(t, profileOfModel(t, viewsData("calls"), "serve"), trainable).GetTotalParameters())
	tf1 := profileOfModel(t, tftest.Fixture("tf1"), "")
	assert.Positive(t, mustOpView(t, tf1, trainable).GetTotalParameters())
}

func TestVariableWithTwoHandlesCountsOnce(t *testing.T) {
	const handle = `op: "VarHandleOp" attr {key: "shape" value {shape {dim {size: 5}}}} attr {key: "shared_name" value {s: `
	p := profileOfText(t, `node {name: "a" `+handle+`"v"}}} node {name: "b" `+handle+`"v"}}}
		node {name: "c" `+handle+`"`+anonymousResource+`"}}} node {name: "d" `+handle+`"`+anonymousResource+`"}}}`)
	assert.EqualValues(t, 15, mustOpView(t, p, Options{}).GetTotalParameters())
}

// sumByFunction sums a figure over the code view's entries for a Python function.
func sumByFunction(view *MultiGraphNodeProto, function string, figure func(*MultiGraphNodeProto) int64) (sum int64) {
	if strings.HasSuffix(view.GetName(), ":"+function) {
		return figure(view)
	}
	for _, child := range view.GetChildren() {
		sum += sumByFunction(child, function, figure)
	}
	return sum
}

func TestCodeViewTellsFunctionsApart(t *testing.T) {
	withAndWithoutOneDNN(t, func(t *testing.T, _ bool) {
		dir := viewsData("calls")
		run := traceModel(t, dir, "serve", []byte(twoRows), nil)
		for _, graphs := range [][]*tfpb.GraphDef{run.GetPartitionGraphs(), nil} {
			run.PartitionGraphs = graphs
			view, err := profileOfModel(t, dir, "serve", run).CodeView(Options{})
			require.NoError(t, err)
			floatOps, parameters := (*MultiGraphNodeProto).GetTotalFloatOps, (*MultiGraphNodeProto).GetTotalParameters
			assert.EqualValues(t, 2*(2*2*4*6), sumByFunction(view, "widen", floatOps))
			assert.EqualValues(t, 2*2*6*2, sumByFunction(view, "narrow", floatOps))
			assert.EqualValues(t, 4*6, sumByFunction(view, "widen", parameters))
			assert.EqualValues(t, 6*2, sumByFunction(view, "narrow", parameters))
		}
	})
}

func TestCodeViewSaysWhatIsMissing(t *testing.T) {
	for _, p := range []*Profile{{}, profileOfModel(t, tftest.Fixture("keras3_exported"), ""), profileOfText(t, "")} {
		_, err := p.CodeView(Options{})
		assert.ErrorIs(t, err, status.FailedPrecondition)
		assert.ErrorContains(t, err, "SaveOptions(save_debug_info=True)")
	}
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, os.DirFS(viewsData("calls"))))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "debug", "saved_model_debug_info.pb"), []byte("\n\x7f"), 0o600))
	_, err := profileOfModel(t, dir, "").CodeView(Options{})
	assert.ErrorContains(t, err, "saved_model_debug_info.pb is damaged")
}

func TestModelErrors(t *testing.T) {
	_, err := ForSavedModel(viewsData("calls"), nil, "predict")
	assert.ErrorIs(t, err, status.NotFound)
	assert.EqualError(t, err, `profiler: read model: no signature "predict": the model has ["compiled" "serve"]`)
	_, err = ForSavedModel(viewsData("calls"), []string{"train"}, "")
	assert.ErrorContains(t, err, "serve")
	_, err = ForSavedModel(t.TempDir(), nil, "")
	assert.ErrorContains(t, err, "saved_model.pb")
	_, err = ForGraph(nil)
	assert.ErrorIs(t, err, status.InvalidArgument)
	_, err = ForGraph(&tfpb.GraphDef{Node: []*tfpb.NodeDef{{Name: "a"}, {Name: "a"}}})
	assert.ErrorContains(t, err, `two nodes are named "a"`)
}

func TestLayersLeaveOutCallsAndLoops(t *testing.T) {
	for name, want := range map[string]string{
		"StatefulPartitionedCall_1/StatefulPartitionedCall/net/dense/MatMul": "net dense MatMul",
		"PartitionedCall/net/lstm/while/body/_19/net/lstm/while/cell/MatMul": "net lstm while cell MatMul",
		"while/body/_1/while/cond/then/_7/while/cond/mul":                    "while cond mul",
		"case/branch1/_4/add":                   "case add",
		"Func/StatefulPartitionedCall/input/_2": "input _2",
		"StatefulPartitionedCall":               "StatefulPartitionedCall",
		"body/PartitionedCallback/x":            "body PartitionedCallback x",
	} {
		assert.Equal(t, strings.Fields(want), layersOf(name), name)
	}
}

func TestRewrittenNodeIsLocated(t *testing.T) {
	m := profileOfText(t, `node {name: "block/add_1" op: "AddV2"}`).model
	assert.Same(t, m.top["block/add_1"], m.locate("block/ArithmeticOptimizer/AddOpsRewrite_Leaf_1_add_1"))
	assert.Nil(t, m.locate("other/ArithmeticOptimizer/AddOpsRewrite_add_1"))
}

func TestFusedNodeNamesItsParts(t *testing.T) {
	p, _ := traceReference(t, "mlp", nil)
	nodes, _, err := p.nodes(Options{})
	require.NoError(t, err)
	i := slices.IndexFunc(nodes, func(n node) bool { return strings.HasSuffix(n.name, "/dense/BiasAdd") })
	require.GreaterOrEqual(t, i, 0)
	assert.Contains(t, flops.Plain(nodes[i].op), "FusedMatMul")
	assert.Equal(t, []string{"BiasAdd"}, nodes[i].fused)
	assert.Equal(t, [][]int64{{1, 64}, {64, 256}, {256}}, nodes[i].inputShapes)
}
