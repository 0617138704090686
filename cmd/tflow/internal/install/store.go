package install

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"
)

const (
	currentLink   = "current"
	scratchFolder = ".scratch"
	lockFile      = ".lock"
	receiptFile   = "tflow-runtime.json"
	receiptFormat = 1
)

// A store is the folder of runtimes, with a link to the default one. Only the
// holder of its lock changes it.
type store struct{ root string }

// A receipt is written last, so it marks a runtime as complete.
type receipt struct {
	Format int `json:"format"`
	// Libraries maps relative paths to sizes. Cache cleaners delete single
	// files, so a folder's presence proves nothing.
	Libraries map[string]int64 `json:"libraries"`
}

func (s store) path(name string) string { return filepath.Join(s.root, name) }

// lock waits for other installs, then clears what a killed one left behind.
func (s store) lock(ctx context.Context, waiting func()) (unlock func(), err error) {
	if err := os.MkdirAll(s.root, 0o755); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(s.path(lockFile), os.O_CREATE|os.O_RDWR, 0o644)
	if err != nil {
		return nil, err
	}
	for first := true; ; first = false {
		locked, err := tryLock(file)
		if locked {
			break
		}
		if err = errors.Join(err, ctx.Err()); err != nil {
			file.Close()
			return nil, err
		}
		if first {
			waiting()
		}
		time.Sleep(50 * time.Millisecond)
	}
	// Leftovers only cost space, so failing to remove them stops nothing.
	_ = os.RemoveAll(s.path(scratchFolder))
	return func() {
		_ = os.RemoveAll(s.path(scratchFolder))
		file.Close()
	}, nil
}

// scratch returns a new folder that lasts until the store is unlocked. Its name
// is unique because a killed install's pip may still be writing to the last one.
func (s store) scratch() (string, error) {
	if err := os.MkdirAll(s.path(scratchFolder), 0o755); err != nil {
		return "", err
	}
	return os.MkdirTemp(s.path(scratchFolder), "")
}

func (s store) complete(name string) bool {
	data, err := os.ReadFile(filepath.Join(s.path(name), receiptFile))
	var r receipt
	if err != nil || json.Unmarshal(data, &r) != nil || r.Format != receiptFormat {
		return false
	}
	for library, size := range r.Libraries {
		if info, err := os.Stat(filepath.Join(s.path(name), library)); err != nil || info.Size() != size {
			return false
		}
	}
	return len(r.Libraries) > 0
}

// seal writes the receipt of the runtime in dir.
func seal(dir string) error {
	r := receipt{receiptFormat, map[string]int64{}}
	err := fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || !isSharedLibrary(name) || entry.IsDir() {
			return err
		}
		// Stat follows links; a dangling one is no part of the runtime.
		if info, err := os.Stat(filepath.Join(dir, name)); err == nil {
			r.Libraries[name] = info.Size()
		}
		return nil
	})
	if err != nil {
		return err
	}
	data, err := json.MarshalIndent(r, "", "  ")
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, receiptFile), data, 0o644)
}

// adopt moves a finished runtime into the store, in place of a damaged one.
func (s store) adopt(dir, name string) error {
	if err := seal(dir); err != nil {
		return err
	}
	if err := os.RemoveAll(s.path(name)); err != nil {
		return err
	}
	return os.Rename(dir, s.path(name))
}

// discard removes a runtime, first unlinking it if it is the default.
func (s store) discard(name string) error {
	if target, _ := os.Readlink(s.path(currentLink)); target == name {
		if err := os.Remove(s.path(currentLink)); err != nil {
			return err
		}
	}
	return os.RemoveAll(s.path(name))
}

// activate makes a runtime the default in one atomic step. The link is
// relative, so the store can be copied into a container image.
func (s store) activate(name string) error {
	dir, err := s.scratch()
	if err != nil {
		return err
	}
	link := filepath.Join(dir, currentLink)
	if err := os.Symlink(name, link); err != nil {
		return err
	}
	return os.Rename(link, s.path(currentLink))
}
