package locate_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tflow-go/tflow/internal/native/locate"
)

func TestSearchOrder(t *testing.T) {
	root := t.TempDir()
	want := []string{
		root + "/cache/tflow/runtime/current/tensorflow/libtensorflow_cc.so.2",
		root + "/conda/lib/libtensorflow.so.2.19.1",
		root + "/venv [1]/lib/python3.11/site-packages/tensorflow/libtensorflow_cc.so.2",
	}
	for _, file := range want {
		require.NoError(t, os.MkdirAll(filepath.Dir(file), 0o700))
		require.NoError(t, os.WriteFile(file, nil, 0o600))
	}
	require.NoError(t, os.Symlink(want[1], root+"/conda/lib/libtensorflow.so.2"))
	t.Setenv("XDG_CACHE_HOME", root+"/cache")
	t.Setenv("CONDA_PREFIX", root+"/conda")
	t.Setenv("VIRTUAL_ENV", root+"/venv [1]")
	search := func(override string) (libraries []string) {
		t.Setenv(locate.EnvLibrary, override)
		for _, place := range locate.Places() {
			libraries = append(libraries, place.Library)
		}
		return libraries
	}
	assert.Equal(t, append(want, "libtensorflow.so.2", "libtensorflow_cc.so.2", "libtensorflow.so"), search(""))
	assert.Equal(t, want[1:2], search(root+"/conda"))
	assert.Equal(t, want[2:3], search(want[2]))
	assert.Equal(t, []string{""}, search(root+"/mistyped"))
}
