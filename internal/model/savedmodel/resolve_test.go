package savedmodel

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tflow-go/tflow/internal/status"
)

func filesNamed(names ...string) fstest.MapFS {
	fsys := fstest.MapFS{}
	for _, name := range names {
		fsys[name] = &fstest.MapFile{Data: []byte("x")}
	}
	return fsys
}

func TestResolve(t *testing.T) {
	fsys := filesNamed(
		"saved_model.pb", "text/saved_model.pbtxt", "both/saved_model.pb", "both/5/saved_model.pb",
		"base/9/saved_model.pb", "base/00010/saved_model.pb", "base/11/variables/x", "base/12",
		"base/13.tmp/saved_model.pb", "base/99999999999999999999/saved_model.pb",
		"tie/007/saved_model.pb", "tie/7/saved_model.pbtxt",
	)
	root := t.TempDir()
	require.NoError(t, os.CopyFS(root, fsys))
	for dir, want := range map[string]string{
		".": ".", "saved_model.pb": ".", "./text/": "text", "text/saved_model.pbtxt": "text",
		"both": "both", "base": "base/00010", "base/9": "base/9", "tie": "tie/7",
	} {
		got, err := Resolve(fsys, dir)
		require.NoError(t, err, dir)
		assert.Equal(t, want, got, dir)
		got, err = ResolveDir(filepath.Join(root, dir))
		require.NoError(t, err, dir)
		assert.Equal(t, filepath.Join(root, want), got, dir)
	}

	require.NoError(t, os.Symlink(filepath.Join(root, "text"), filepath.Join(root, "base", "20")))
	got, err := ResolveDir(filepath.Join(root, "base"))
	require.NoError(t, err)
	assert.Equal(t, filepath.Join(root, "base", "20"), got)
}

func TestResolveSaysWhatItFoundInstead(t *testing.T) {
	fsys := filesNamed("m.keras", "M.H5", "m.weights.h5", "m.tflite", "m.onnx", "notes.txt",
		"holder/m.keras", "unzipped/config.json", "unzipped/model.weights.h5",
		"parent/export/saved_model.pb", "variables/variables.index", "empty/1/x")
	for name, content := range map[string]string{
		"hdf5":      "\x89HDF\r\n\x1a\n",
		"keras.zip": "PK\x03\x04" + strings.Repeat("\x00", 26) + `metadata.json{"keras_version": "3.0"}`,
		"other.zip": "PK\x03\x04", "m.tgz": "\x1f\x8b\x08", "m.tar": strings.Repeat("\x00", 257) + "ustar",
		"lite": "\x1c\x00\x00\x00TFL3", "frozen.pb": "\x0a\x0a\x0a\x01x\x12\x05Const", "graph.pbtxt": "node {\n",
	} {
		fsys[name] = &fstest.MapFile{Data: []byte(content)}
	}
	for dir, want := range map[string]string{
		"m.keras": ".export(", "M.H5": ".export(", "hdf5": ".export(", "keras.zip": ".export(",
		"holder": ".export(", "unzipped": ".export(", "absent.keras": ".export(", "m.weights.h5": "load_weights",
		"m.tflite": "Lite", "lite": "Lite", "m.onnx": "ONNX", "frozen.pb": "GraphDef", "graph.pbtxt": "GraphDef",
		"other.zip": "unpack", "m.tgz": "unpack", "m.tar": "unpack", "notes.txt": "not a SavedModel",
		"parent": `did you mean "parent/export"`, "variables": "folder above", "empty": "no numbered version",
		"absent": "does not exist", "../up": "not a path inside",
	} {
		_, err := Resolve(fsys, dir)
		assert.ErrorContains(t, err, want, dir)
	}
}

func TestResolveMissing(t *testing.T) {
	_, err := ResolveDir(filepath.Join(t.TempDir(), "absent"))
	require.ErrorIs(t, err, fs.ErrNotExist)
	require.ErrorIs(t, err, status.NotFound)
	_, err = ResolveDir("gs://bucket/model")
	require.ErrorContains(t, err, "local folders")
	_, err = ResolveDir("")
	require.ErrorIs(t, err, status.InvalidArgument)
	_, err = Resolve(nil, ".")
	require.ErrorIs(t, err, status.InvalidArgument)
}
