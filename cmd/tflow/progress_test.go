//go:build linux

package main

import (
	"archive/zip"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/creack/pty"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tflow-go/tflow/internal/dev/tftest"
)

// withStderr runs a command line whose standard error is the end of a pseudo-terminal or a pipe that open gives.
func withStderr(t *testing.T, open func() (read, write *os.File, err error), args ...string) result {
	read, write, err := open()
	require.NoError(t, err)
	defer read.Close()
	stderr := make(chan []byte)
	go func() {
		text, _ := io.ReadAll(read) // A terminal ends with an error, and not with EOF.
		stderr <- text
	}()
	var stdout strings.Builder
	code := execute(t.Context(), args, strings.NewReader(`{"inputs": [1]}`), &stdout, write)
	require.NoError(t, write.Close())
	return result{code: code, stdout: stdout.String(), stderr: string(<-stderr)}
}

// advanced matches the rest of a bar that is no longer empty.
const advanced = ` +[1-9]\d*% \|`

func TestBenchShowsBarsOnlyOnATerminal(t *testing.T) {
	args := []string{"bench", tftest.Fixture("affine"), "--input", "-", "--json", "--duration", "200ms", "--optimize", "--budget", "500ms"}
	terminal, pipe := withStderr(t, pty.Open, args...), withStderr(t, os.Pipe, args...)
	for _, got := range []result{terminal, pipe} {
		require.Zero(t, got.code, got.stderr)
		assert.True(t, json.Valid([]byte(got.stdout)), got.stdout)
	}
	assert.Regexp(t, `(?s)Tuning +0% \|.*Measuring`+advanced, terminal.stderr)
	assert.Regexp(t, `\r +\r$`, terminal.stderr, "the bar is erased")
	assert.NotRegexp(t, `[\r\x1b]|% \|`, pipe.stderr)
}

func TestInstallShowsBarsOnlyOnATerminal(t *testing.T) {
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	wheel, err := os.Create(filepath.Join(t.TempDir(), "large.whl"))
	require.NoError(t, err)
	archive := zip.NewWriter(wheel)
	library, err := archive.CreateHeader(&zip.FileHeader{Name: "tensorflow/libtensorflow_cc.so.2", Method: zip.Store})
	require.NoError(t, err)
	_, err = library.Write(make([]byte, 10e6))
	require.NoError(t, err)
	require.NoError(t, archive.Close())
	require.NoError(t, wheel.Close())

	// The library is found to be none only after it is verified and unpacked.
	terminal := withStderr(t, pty.Open, "install", "--from", wheel.Name())
	assert.Regexp(t, `(?s)Verifying`+advanced+`.*Unpacking`+advanced+`.*\r +\rtflow: .*not a shared library`, terminal.stderr)
	pipe := withStderr(t, os.Pipe, "install", "--from", wheel.Name())
	assert.Contains(t, pipe.stderr, "not a shared library")
	assert.NotRegexp(t, `[\r\x1b]|% \|`, pipe.stderr)
	assert.Empty(t, terminal.stdout+pipe.stdout)
}
