//go:build unix

package atomicfile

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func list(t *testing.T, dir string) (names []string) {
	entries, err := os.ReadDir(dir)
	require.NoError(t, err)
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

func TestOnlyAKilledWritersFileIsCleared(t *testing.T) {
	const childFolder = "TFLOW_TEST_WRITER_FOLDER"
	if dir := os.Getenv(childFolder); dir != "" {
		// The child stops in the middle of a write, and names its temporary file.
		require.NoError(t, inScratchFolder(dir, func(scratch string) error {
			partial := filepath.Join(scratch, "partial")
			require.NoError(t, os.WriteFile(partial, []byte("ha"), 0o600))
			fmt.Println(partial)
			_, err := io.ReadAll(os.Stdin)
			return err
		}))
		return
	}
	dir := t.TempDir()
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), childFolder+"="+dir)
	stdin, err := child.StdinPipe()
	require.NoError(t, err)
	defer stdin.Close()
	stdout, err := child.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, child.Start())
	lines := bufio.NewScanner(stdout)
	require.True(t, lines.Scan())

	require.NoError(t, Write(filepath.Join(dir, "a"), []byte("1")))
	require.FileExists(t, lines.Text(), "a live writer keeps its file")

	require.NoError(t, child.Process.Kill())
	require.ErrorContains(t, child.Wait(), "killed")
	require.NoError(t, WriteForAll(filepath.Join(dir, "b"), []byte("2")))
	assert.Equal(t, []string{"a", "b"}, list(t, dir))
}

func TestConcurrentWritersAllSucceed(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "file")
	var writers sync.WaitGroup
	for letter := range byte(8) {
		writers.Go(func() {
			for range 10 {
				assert.NoError(t, Write(path, bytes.Repeat([]byte{'a' + letter}, 5000)))
				got, _ := os.ReadFile(path)
				if assert.Len(t, got, 5000) {
					assert.Equal(t, 5000, bytes.Count(got, got[:1]))
				}
			}
		})
	}
	writers.Wait()
	assert.Equal(t, []string{"file"}, list(t, dir))
}

func TestOnlyAWriteThatLostItsFolderIsRepeated(t *testing.T) {
	dir, calls := t.TempDir(), 0
	err := inScratchFolder(dir, func(scratch string) error {
		if calls++; calls == 1 {
			require.NoError(t, os.Remove(scratch))
		}
		return fs.ErrNotExist
	})
	require.ErrorIs(t, err, fs.ErrNotExist)
	assert.Equal(t, 2, calls)
	assert.Empty(t, list(t, dir))
	require.ErrorIs(t, Write(filepath.Join(dir, "absent", "file"), nil), fs.ErrNotExist)
}

func TestModesUnderAUmask(t *testing.T) {
	defer syscall.Umask(syscall.Umask(0o027))
	for want, write := range map[fs.FileMode]func(string, []byte) error{0o640: Write, 0o644: WriteForAll} {
		path := filepath.Join(t.TempDir(), "file")
		require.NoError(t, write(path, nil))
		info, err := os.Stat(path)
		require.NoError(t, err)
		assert.Equal(t, want, info.Mode())
	}
}
