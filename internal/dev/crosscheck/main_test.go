package main

import (
	"os"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestCodeForOnePlatformFailsOnAnother(t *testing.T) {
	if testing.Short() {
		t.Skip("runs the go command")
	}
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, fstest.MapFS{
		"go.mod":     {Data: []byte("module example.com/m\n")},
		"m.go":       {Data: []byte("package m\nfunc F() { g() }\n")},
		"m_linux.go": {Data: []byte("package m\nfunc g() {}\n")},
	}))
	assert.NoError(t, check(dir, "linux/arm64"))
	assert.ErrorContains(t, check(dir, "darwin/arm64"), "undefined: g")
	assert.ErrorContains(t, check(dir, "linux"), "GOOS/GOARCH")
}
