//go:build unix

package atomicfile

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/google/renameio/v2"
)

// scratchPrefix starts the name of a folder that holds one write's temporary file.
// The writer locks the folder, and the kernel unlocks it if the writer is killed.
const scratchPrefix = ".tflow-write-"

// Write replaces the file at path, or the link there. A new file's mode is left to the umask.
func Write(path string, data []byte) error {
	return inScratchFolder(filepath.Dir(path), func(scratch string) error {
		return renameio.WriteFile(path, data, 0o666, renameio.WithTempDir(scratch))
	})
}

// WriteForAll is [Write] of a new file that every user can read, whatever the umask.
func WriteForAll(path string, data []byte) error {
	return inScratchFolder(filepath.Dir(path), func(scratch string) error {
		return renameio.WriteFile(path, data, 0o644, renameio.WithTempDir(scratch), renameio.IgnoreUmask())
	})
}

// inScratchFolder calls write with a locked, empty folder inside dir, which it then removes.
func inScratchFolder(dir string, write func(scratch string) error) error {
	removeAbandoned(dir)
	for {
		scratch, err := os.MkdirTemp(dir, scratchPrefix)
		if err != nil {
			return err
		}
		// On a file system without locks the write goes on, since no one there removes the folder.
		unlock, _ := lock(scratch, syscall.LOCK_EX)
		err = write(scratch)
		_, statErr := os.Lstat(scratch)
		os.RemoveAll(scratch)
		unlock()
		// Another writer can remove the folder in the moment before it is locked. Only then is the write repeated.
		if err == nil || !errors.Is(statErr, fs.ErrNotExist) {
			return err
		}
	}
}

// removeAbandoned removes the scratch folders in dir that no writer holds. A failure leaves them for the next write.
func removeAbandoned(dir string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if !entry.IsDir() || !strings.HasPrefix(entry.Name(), scratchPrefix) {
			continue
		}
		scratch := filepath.Join(dir, entry.Name())
		unlock, locked := lock(scratch, syscall.LOCK_EX|syscall.LOCK_NB)
		if locked {
			os.RemoveAll(scratch)
		}
		unlock()
	}
}

// lock applies flock to a folder. The caller calls unlock even if locked is false.
func lock(dir string, how int) (unlock func(), locked bool) {
	folder, err := os.Open(dir)
	if err != nil {
		return func() {}, false
	}
	return func() { folder.Close() }, syscall.Flock(int(folder.Fd()), how) == nil
}
