package savedmodel

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tflow-go/tflow/internal/dev/tftest"
	"github.com/tflow-go/tflow/internal/model/graphdef"
	"github.com/tflow-go/tflow/internal/status"
)

func TestSoundModelsPassTheChecks(t *testing.T) {
	check := func(t *testing.T, dir string) {
		t.Helper()
		model, err := Read(dir)
		require.NoError(t, err)
		for _, meta := range model.GetMetaGraphs() {
			require.NoError(t, CheckVariableFiles(dir, graphdef.Open(meta, nil)))
			require.NoError(t, CheckVariablesRestored(graphdef.Open(meta, nil)))
		}
	}
	fixtures, err := os.ReadDir(filepath.Dir(tftest.Fixture("affine")))
	require.NoError(t, err)
	for _, fixture := range fixtures {
		if name := fixture.Name(); fixture.IsDir() && name != "keras3_saved_wrong" {
			t.Run(name, func(t *testing.T) { check(t, tftest.Fixture(name)) })
		}
	}
	for _, name := range []string{"basic_pitch", "counter", "half_plus_two_gpu", "half_plus_two_v1", "half_plus_two_v2"} {
		t.Run("public/"+name, func(t *testing.T) { check(t, tftest.PublicModel(t, name)) })
	}
	for _, name := range []string{"tiny", "mlp", "ranker", "text", "lstm", "transformer", "mobilenet"} {
		t.Run("reference/"+name, func(t *testing.T) { check(t, filepath.Join(tftest.ReferenceModel(t, name), "model")) })
	}
}

func TestKeras3SavedWrong(t *testing.T) {
	err := CheckVariablesRestored(graphdef.Open(servingGraph(t, tftest.Fixture("keras3_saved_wrong")), nil))
	require.ErrorIs(t, err, status.FailedPrecondition)
	require.ErrorContains(t, err, `"dense/bias", "dense/kernel"`)
	require.ErrorContains(t, err, "model.export")
}

func TestLostVariableFiles(t *testing.T) {
	const shard = "variables/variables.data-00000-of-00001"
	without := func(fixture, lost string) error {
		dir := t.TempDir()
		require.NoError(t, os.CopyFS(dir, os.DirFS(tftest.Fixture(fixture))))
		require.NoError(t, os.RemoveAll(filepath.Join(dir, lost)))
		return CheckVariableFiles(dir, graphdef.Open(servingGraph(t, dir), nil))
	}
	for _, fixture := range []string{"affine", "tf1", "keras3_exported"} {
		for lost, want := range map[string]string{
			"variables": `lacks "variables/variables.index", "variables/variables.data-*":`,
			indexFile:   `lacks "variables/variables.index":`,
			shard:       `lacks "` + shard + `":`,
		} {
			err := without(fixture, lost)
			require.ErrorIs(t, err, status.NotFound)
			require.ErrorContains(t, err, want)
		}
	}
	assert.NoError(t, without("two_inputs", "variables"), "it has no variables")
}
