// Package savedmodel finds, reads and checks SavedModel folders in pure Go,
// without libtensorflow.
//
// Its errors give the cause alone; callers put their package and action first.
package savedmodel

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"strconv"
	"strings"

	"github.com/tflow-go/tflow/internal/status"
)

// The names of the file that holds a model's graphs, in order of preference.
const (
	BinaryFile = "saved_model.pb"
	TextFile   = "saved_model.pbtxt"
)

// Resolve returns the folder in fsys that holds the model that dir names. dir
// is that folder, its saved_model.pb or saved_model.pbtxt, or a base folder of
// numbered versions, of which the highest that holds a model is chosen.
func Resolve(fsys fs.FS, dir string) (string, error) {
	if fsys == nil {
		return "", status.Errorf(status.InvalidArgument, "the file system is nil")
	}
	dir = path.Clean(dir)
	if !fs.ValidPath(dir) {
		return "", status.Errorf(status.InvalidArgument,
			`%q is not a path inside a file system: give one with no leading "/" or ".."`, dir)
	}
	return resolve(fsys, dir)
}

// ResolveDir is [Resolve] for a path of the operating system.
func ResolveDir(dir string) (string, error) {
	if dir == "" {
		return "", status.Errorf(status.InvalidArgument, "the model path is empty: give the folder that holds %s", BinaryFile)
	}
	return resolve(osFS{}, dir)
}

// osFS takes the operating system's paths as they are, which os.DirFS refuses.
type osFS struct{}

func (osFS) Open(name string) (fs.File, error)     { return os.Open(name) }
func (osFS) Stat(name string) (fs.FileInfo, error) { return os.Stat(name) }

// join leaves dir uncleaned: removing ".." after a symbolic link would change its meaning.
func join(dir, name string) string {
	if dir == "." {
		return name
	}
	return strings.TrimSuffix(dir, "/") + "/" + name
}

func resolve(fsys fs.FS, dir string) (string, error) {
	info, err := fs.Stat(fsys, dir)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return "", missingError(dir)
	case err != nil:
		return "", status.Wrapf(err, "find model")
	case !info.IsDir():
		parent, name := path.Split(dir)
		if name != BinaryFile && name != TextFile {
			return "", foreignFileError(fsys, dir)
		}
		if len(parent) > 1 {
			return strings.TrimSuffix(parent, "/"), nil
		}
		return path.Dir(dir), nil
	}
	if file, err := modelFile(fsys, dir); file != "" || err != nil {
		return dir, err
	}
	entries, err := fs.ReadDir(fsys, dir)
	if err != nil {
		return "", status.Wrapf(err, "find model")
	}
	if version, err := latestVersion(fsys, dir, entries); version != "" || err != nil {
		return version, err
	}
	return "", noModelError(fsys, dir, entries)
}

// modelFile returns the path of the graph file in dir, or "" if there is none.
// A folder that may not be read is an error, lest an older version be taken for the latest.
func modelFile(fsys fs.FS, dir string) (string, error) {
	for _, name := range []string{BinaryFile, TextFile} {
		file := join(dir, name)
		info, err := fs.Stat(fsys, file)
		if errors.Is(err, fs.ErrPermission) {
			return "", status.Wrapf(err, "find model")
		}
		if err == nil && info.Mode().IsRegular() {
			return file, nil
		}
	}
	return "", nil
}

// latestVersion follows TensorFlow Serving: a version's name is a decimal
// int64, and of names with the same number the lexically last one wins.
func latestVersion(fsys fs.FS, base string, sorted []fs.DirEntry) (string, error) {
	var (
		latest    string
		number    int64
		latestErr error
	)
	for _, entry := range sorted {
		n, err := strconv.ParseInt(entry.Name(), 10, 64)
		if err != nil || (latest != "" && n < number) {
			continue
		}
		dir := join(base, entry.Name())
		if file, err := modelFile(fsys, dir); file != "" || err != nil {
			latest, number, latestErr = dir, n, err
		}
	}
	return latest, latestErr
}
