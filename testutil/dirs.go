package testutil

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/tflow-go/tflow/internal/dev/harness"
)

// TempDir returns a new folder that is removed with the test. Under Bazel it is inside TEST_TMPDIR.
func TempDir(t testing.TB) string {
	t.Helper()
	root := os.Getenv("TEST_TMPDIR")
	if root == "" {
		return t.TempDir()
	}
	dir, err := os.MkdirTemp(root, "tflow")
	stopOn(t, "make a folder in TEST_TMPDIR", err)
	t.Cleanup(func() { holds(t, "remove the temporary folder", os.RemoveAll(dir)) })
	return dir
}

// SourcePath returns the full path of a file, given its path from the root of the module
// under test. Under Bazel that root is TEST_SRCDIR/TEST_WORKSPACE. The file need not exist.
func SourcePath(t testing.TB, relative string) string {
	t.Helper()
	if filepath.IsAbs(relative) {
		t.Fatalf("testutil: source path: %q is absolute; give a path from the module's root", relative)
	}
	if runfiles := os.Getenv("TEST_SRCDIR"); runfiles != "" {
		return filepath.Join(runfiles, os.Getenv("TEST_WORKSPACE"), relative)
	}
	for dir := harness.StartDir; ; dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return filepath.Join(dir, relative)
		}
		if dir == filepath.Dir(dir) {
			t.Fatalf("testutil: source path: there is no go.mod in or above %s, and TEST_SRCDIR is not set", harness.StartDir)
		}
	}
}
