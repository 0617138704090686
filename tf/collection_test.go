package tf_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tflow-go/tflow/internal/dev/tftest"
	"github.com/tflow-go/tflow/internal/model/savedmodel"
	"github.com/tflow-go/tflow/tf"
	"github.com/tflow-go/tflow/third_party/tfpb"
)

func TestCollections(t *testing.T) {
	b := newBuilder(t)
	inner, outer := b.placeholder("layer/w", tf.Float), b.placeholder("top/layer/w", tf.Float)
	assert.Empty(t, b.Collection("absent"))
	ref := b.CollectionRef("z")
	require.NoError(t, b.AddToCollections([]string{"z", "a", "z"}, inner))
	ref.Append(outer, inner.Op, "layer")
	assert.Equal(t, []string{"z", "a"}, b.CollectionKeys())
	b.Collection("z")[0] = "only the copy changes"
	assert.Equal(t, []any{inner, outer, inner.Op, "layer"}, ref.Values())

	for scope, want := range map[string][]any{"layer": {inner, inner.Op}, "x|.*w:0": {inner, outer}, "": {inner, outer, inner.Op}} {
		got, err := b.CollectionInScope("z", scope)
		require.NoError(t, err)
		assert.Equal(t, want, got, scope)
	}
	_, err := b.CollectionInScope("z", "(")
	requireError(t, err, tf.InvalidArgument, "scope")

	ref.Set(1)
	assert.Equal(t, []any{1}, b.Collection("z"))
	require.NoError(t, b.ClearCollection("z"))
	ref.Append(2)
	assert.Empty(t, b.Collection("z"))
	assert.Equal(t, []string{"a"}, b.CollectionKeys())
}

func TestCollectionsOfALoadedModel(t *testing.T) {
	model := load(t, "tf1")
	variables, err := model.Graph.CollectionInScope("trainable_variables", "b")
	require.NoError(t, err)
	require.Len(t, variables, 1)
	b, err := model.Graph.AsOutput(variables[0].(*tfpb.VariableDef).GetSnapshotName())
	require.NoError(t, err)
	assert.Equal(t, float32(2), eval(t, model.Session, b, nil))
	assert.IsType(t, &tf.Operation{}, model.Graph.Collection("table_initializer")[0])
	assert.IsType(t, tf.Output{}, model.Graph.Collection("asset_filepaths")[0])
}

func TestImportMetaGraphUnderAPrefix(t *testing.T) {
	saved, err := savedmodel.Read(tftest.Fixture("tf1"))
	require.NoError(t, err)
	meta := saved.MetaGraphs[0]
	meta.CollectionDef["pruned"] = &tfpb.CollectionDef{Kind: &tfpb.CollectionDef_NodeList_{NodeList: &tfpb.CollectionDef_NodeList{Value: []string{"gone:0"}}}}
	meta.CollectionDef["steps"] = &tfpb.CollectionDef{Kind: &tfpb.CollectionDef_Int64List_{Int64List: &tfpb.CollectionDef_Int64List{Value: []int64{3, 4}}}}
	b := newBuilder(t)
	require.NoError(t, b.ImportMetaGraph(meta, tf.GraphImportOptions{Prefix: "copy"}))

	assert.Equal(t, "copy/a:0", b.Collection("variables")[0].(*tfpb.VariableDef).GetVariableName())
	assert.Contains(t, b.Collection("table_initializer")[0].(*tf.Operation).Name(), "copy/")
	assert.Equal(t, []any{"copy/gone:0"}, b.Collection("pruned"))
	assert.Equal(t, []any{int64(3), int64(4)}, b.Collection("steps"))
	requireError(t, b.ImportMetaGraph(nil, tf.GraphImportOptions{}), tf.InvalidArgument, "no GraphDef")
}
