package train

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// stagingPrefix starts the name of a folder that holds an unfinished write.
const stagingPrefix = ".tflow-partial-"

// stage calls write with an empty folder inside dir, which it makes if need be.
// Write moves what it has finished from there into dir, so no reader sees a
// part. Writers of one dir take turns, and clear up after those that were killed.
func stage(ctx context.Context, dir string, write func(staging string) error) error {
	if dir == "" || strings.Contains(dir, "://") {
		return invalidf("the folder is %q, and must be a local path", dir)
	}
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	folder, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer folder.Close()
	alone, err := lock(ctx, folder)
	if err != nil {
		return err
	}
	names, err := folder.Readdirnames(0)
	if err != nil {
		return err
	}
	for _, name := range names {
		if alone && strings.HasPrefix(name, stagingPrefix) {
			removeAbandoned(filepath.Join(dir, name), dir)
		}
	}
	staging, err := os.MkdirTemp(dir, stagingPrefix)
	if err != nil {
		return err
	}
	defer os.RemoveAll(staging)
	return write(staging)
}

// removeAbandoned removes a killed writer's staging folder. If the kill came between
// the moves of a checkpoint's two files, it also removes the data file that has no index.
func removeAbandoned(staging, dir string) {
	indexes, _ := fs.Glob(os.DirFS(staging), checkpointPrefix+"*"+indexSuffix)
	for _, index := range indexes {
		if _, err := os.Lstat(filepath.Join(dir, index)); errors.Is(err, fs.ErrNotExist) {
			os.Remove(filepath.Join(dir, strings.TrimSuffix(index, indexSuffix)+dataSuffix))
		}
	}
	os.RemoveAll(staging)
}

// publish moves a file or folder from staging into dir. It is on the disk
// before the move, and the move is on the disk before publish returns.
func publish(staging, dir, name string) error {
	from := filepath.Join(staging, name)
	err := filepath.WalkDir(from, func(path string, _ os.DirEntry, err error) error { return cmp.Or(err, flush(path)) })
	if err != nil {
		return err
	}
	if err := os.Rename(from, filepath.Join(dir, name)); err != nil {
		return err
	}
	return flush(dir)
}

func flush(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	return file.Sync()
}

// nextNumber returns one more than the highest N among dir's entries that are
// named prefix + N, with any extension.
func nextNumber(dir, prefix string) (int64, error) {
	entries, err := os.ReadDir(dir)
	var highest int64
	for _, entry := range entries {
		stem, _, _ := strings.Cut(entry.Name(), ".")
		if n, ok := numberOf(stem, prefix); ok {
			highest = max(highest, n)
		}
	}
	if highest+1 < 0 {
		return 0, invalidf("%q holds %s%d, and no number is higher", dir, prefix, highest)
	}
	return highest + 1, err
}

func numberOf(name, prefix string) (int64, bool) {
	digits, found := strings.CutPrefix(name, prefix)
	n, err := strconv.ParseInt(digits, 10, 64)
	return n, found && err == nil
}
