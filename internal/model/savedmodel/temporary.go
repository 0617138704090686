package savedmodel

import (
	"context"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"google.golang.org/protobuf/proto"

	"github.com/tflow-go/tflow/internal/status"
	"github.com/tflow-go/tflow/third_party/tfpb"
)

// CopyToDisk copies the folder dir of fsys to a temporary folder, which remove
// deletes. It stops at the next file once ctx has ended.
func CopyToDisk(ctx context.Context, fsys fs.FS, dir string) (copied string, remove func(), err error) {
	sub, err := fs.Sub(fsys, dir)
	if err != nil {
		return "", nil, err
	}
	return fillTemporary(func(to string) error { return os.CopyFS(to, copySource{sub, ctx}) })
}

// StageWithMetaGraph returns a temporary folder, which remove deletes, with meta
// as its only graph and links to the rest of the model in dir, an absolute path.
func StageWithMetaGraph(dir string, meta *tfpb.MetaGraphDef) (staged string, remove func(), err error) {
	saved := &tfpb.SavedModel{SavedModelSchemaVersion: 1, MetaGraphs: []*tfpb.MetaGraphDef{meta}}
	if size := proto.Size(saved); size > MaxFileSize {
		return "", nil, status.Errorf(status.ResourceExhausted, "the meta graph has %d bytes, and the limit is %d", size, MaxFileSize)
	}
	data, err := proto.Marshal(saved)
	if err != nil {
		return "", nil, status.Errorf(status.InvalidArgument, "the meta graph cannot be encoded: %w", err)
	}
	return fillTemporary(func(staged string) error {
		if err := linkAllButGraph(staged, dir); err != nil {
			return err
		}
		return os.WriteFile(filepath.Join(staged, BinaryFile), data, 0o600)
	})
}

// linkAllButGraph also leaves out the fingerprint, which describes the old graph.
func linkAllButGraph(staged, dir string) error {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		name := entry.Name()
		if name == BinaryFile || name == TextFile || name == "fingerprint.pb" {
			continue
		}
		if err := os.Symlink(filepath.Join(dir, name), filepath.Join(staged, name)); err != nil {
			return err
		}
	}
	return nil
}

// fillTemporary makes a temporary folder, and deletes it again if fill fails.
func fillTemporary(fill func(dir string) error) (dir string, remove func(), err error) {
	made, err := os.MkdirTemp("", "tflow-model-")
	if err != nil {
		return "", nil, err
	}
	if err := fill(made); err != nil {
		_ = os.RemoveAll(made)
		return "", nil, err
	}
	return made, func() { _ = os.RemoveAll(made) }, nil
}

// A copySource is a file system that opens nothing once its context has ended. It shows
// each link to a file as that file, since mounted volumes and Bazel sandboxes are made of links.
type copySource struct {
	fsys fs.FS
	ctx  context.Context
}

func (c copySource) Open(name string) (fs.File, error) {
	if err := status.OfContext(c.ctx); err != nil {
		return nil, err
	}
	return c.fsys.Open(name)
}

func (c copySource) ReadDir(name string) ([]fs.DirEntry, error) {
	entries, err := fs.ReadDir(c.fsys, name)
	for i, entry := range entries {
		if entry.Type() != fs.ModeSymlink {
			continue
		}
		if info, err := fs.Stat(c.fsys, path.Join(name, entry.Name())); err == nil {
			entries[i] = fs.FileInfoToDirEntry(info)
		}
	}
	return entries, err
}
