package savedmodel

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/tflow-go/tflow/internal/dev/tftest"
	"github.com/tflow-go/tflow/internal/model/graphdef"
	"github.com/tflow-go/tflow/internal/status"
	"github.com/tflow-go/tflow/third_party/tfpb"
)

func servingGraph(tb testing.TB, dir string) *tfpb.MetaGraphDef {
	tb.Helper()
	model, err := Read(dir)
	require.NoError(tb, err)
	meta, err := SelectMetaGraph(model, nil)
	require.NoError(tb, err)
	return meta
}

func fixtureFile(tb testing.TB, name, file string) []byte {
	tb.Helper()
	data, err := os.ReadFile(filepath.Join(tftest.Fixture(name), file))
	require.NoError(tb, err)
	return data
}

func TestReadText(t *testing.T) {
	meta := servingGraph(t, tftest.Fixture("tf1_text"))
	packed := meta.GetCollectionDef()["saved_model_assets"].GetAnyList().GetValue()
	require.Len(t, packed, 1)
	assert.Equal(t, "type.googleapis.com/tensorflow.AssetFileDef", packed[0].GetTypeUrl())
	var asset tfpb.AssetFileDef
	require.NoError(t, proto.Unmarshal(packed[0].GetValue(), &asset))
	assert.Equal(t, "vocab.txt", asset.GetFilename())

	windows := "\ufeff" + strings.ReplaceAll(string(fixtureFile(t, "tf1_text", TextFile)), "\n", "\r\n")
	model, err := parse(TextFile, []byte(windows))
	require.NoError(t, err)
	assert.True(t, proto.Equal(meta, model.GetMetaGraphs()[0]))

	braces := strings.Repeat("{", 2*MaxDepth)
	_, err = parse(TextFile, []byte("# "+braces+"\n"+`meta_graphs { future: "\"`+braces+`"
		meta_info_def { any_info { [example.com/not.Known] { a: 1 } } } }`))
	require.NoError(t, err)
}

func TestReadRefuses(t *testing.T) {
	whole := fixtureFile(t, "affine", BinaryFile)
	frozen, err := proto.Marshal(servingGraph(t, tftest.Fixture("affine")).GetGraphDef())
	require.NoError(t, err)
	info := &tfpb.TensorInfo{}
	for range MaxDepth {
		info = &tfpb.TensorInfo{Encoding: &tfpb.TensorInfo_CompositeTensor_{
			CompositeTensor: &tfpb.TensorInfo_CompositeTensor{Components: []*tfpb.TensorInfo{info}},
		}}
	}
	deep, err := proto.Marshal(&tfpb.SavedModel{MetaGraphs: []*tfpb.MetaGraphDef{{
		SignatureDef: map[string]*tfpb.SignatureDef{"s": {Inputs: map[string]*tfpb.TensorInfo{"x": info}}},
	}}})
	require.NoError(t, err)

	for _, c := range []struct {
		file, want string
		data       []byte
	}{
		{BinaryFile, "cut short", whole[:len(whole)/2]},
		{BinaryFile, "no meta graph", nil},
		{BinaryFile, "frozen GraphDef", frozen},
		{BinaryFile, "git lfs pull", []byte("version https://git-lfs.github.com/spec/v1\n")},
		{BinaryFile, "recursion depth", deep},
		{TextFile, "nesting limit", bytes.Repeat([]byte("unknown{"), 1<<20)},
		{TextFile, "save it as UTF-8", []byte("\xff\xfe#\x00")},
		{TextFile, "line 2", []byte("meta_graphs {\n graph_def: 3 }")},
	} {
		_, err := parse(c.file, c.data)
		assert.ErrorContains(t, err, c.want)
	}
}

func TestReadRefusesAHugeFile(t *testing.T) {
	file := filepath.Join(t.TempDir(), BinaryFile)
	require.NoError(t, os.WriteFile(file, nil, 0o600))
	require.NoError(t, os.Truncate(file, MaxFileSize+1)) // Sparse: it takes no space.
	_, err := Read(file)
	require.ErrorIs(t, err, status.ResourceExhausted)
}

func TestSelectMetaGraph(t *testing.T) {
	tagged := func(sets ...string) *tfpb.SavedModel {
		m := &tfpb.SavedModel{}
		for _, set := range sets {
			info := &tfpb.MetaGraphDef_MetaInfoDef{Tags: strings.Split(set, ",")}
			m.MetaGraphs = append(m.MetaGraphs, &tfpb.MetaGraphDef{MetaInfoDef: info})
		}
		return m
	}
	several := tagged("train", "serve,gpu", "serve")
	for _, c := range []struct {
		model *tfpb.SavedModel
		tags  []string
		want  int
	}{
		{tagged("train"), nil, 0}, {several, nil, 2}, {several, []string{"gpu", "serve", "gpu"}, 1},
	} {
		meta, err := SelectMetaGraph(c.model, c.tags)
		require.NoError(t, err)
		assert.Same(t, c.model.GetMetaGraphs()[c.want], meta)
	}
	_, err := SelectMetaGraph(several, []string{"gpu"})
	require.ErrorIs(t, err, status.NotFound)
	require.ErrorContains(t, err, `"train", "gpu,serve", "serve"`)
}

func FuzzParse(f *testing.F) {
	for _, name := range []string{"affine", "composite", "keras3_saved_wrong"} {
		f.Add(fixtureFile(f, name, BinaryFile), false)
	}
	f.Add(fixtureFile(f, "custom_op", TextFile), true)
	f.Add(fixtureFile(f, "affine", indexFile), false)
	f.Fuzz(func(t *testing.T, data []byte, text bool) {
		require.LessOrEqual(t, shardCount(data), maxShards)
		file := BinaryFile
		if text {
			file = TextFile
		}
		model, err := parse(file, data)
		if err != nil {
			require.ErrorContains(t, err, file)
			return
		}
		require.NotEmpty(t, model.GetMetaGraphs())
		for _, meta := range model.GetMetaGraphs() {
			graph := graphdef.Open(meta, nil)
			reachable := graph.Ops()
			for _, use := range graph.OpUses(func(string) bool { return true }) {
				require.GreaterOrEqual(t, use.Nodes, reachable[use.Op])
			}
			if err := CheckVariablesRestored(graph); err != nil {
				require.ErrorIs(t, err, status.FailedPrecondition)
			}
		}
	})
}
