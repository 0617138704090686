package savedmodel

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"

	"github.com/tflow-go/tflow/internal/status"
)

// byteOrderMark is UTF-8's. Package tf links this package, and so no library that decodes
// text. TensorFlow reads only UTF-8, and taking its mark off needs none.
var byteOrderMark = []byte("\ufeff")

// IsPattern reports whether TensorFlow fails to restore variables from a path,
// which it matches as a pattern and then opens by name.
func IsPattern(path string) bool { return strings.ContainsAny(path, `[]*?\`) }

// Stage returns a folder that TensorFlow can load the model in dir from. That
// is dir itself, an absolute path, unless its text graph begins with a byte
// order mark or TensorFlow would take the path for a pattern; then it is a
// temporary folder, which remove deletes.
func Stage(dir string) (loadable string, remove func(), err error) {
	var text []byte
	if file, _ := modelFile(osFS{}, dir); filepath.Base(file) == TextFile {
		text, _ = os.ReadFile(file) // TensorFlow reports an unreadable file.
	}
	text, marked := bytes.CutPrefix(text, byteOrderMark)
	if !marked && !IsPattern(dir) {
		return dir, func() {}, nil
	}
	staged, err := os.MkdirTemp("", "tflow-model-")
	if err != nil {
		return "", nil, status.Wrapf(err, "stage model")
	}
	remove = func() { os.RemoveAll(staged) }
	if err := linkAllButText(staged, dir, text); err != nil {
		remove()
		return "", nil, status.Wrapf(err, "stage model")
	}
	return staged, remove, nil
}

func linkAllButText(staged, dir string, text []byte) error {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if name := entry.Name(); name != TextFile || text == nil {
			if err := os.Symlink(filepath.Join(dir, name), filepath.Join(staged, name)); err != nil {
				return err
			}
		}
	}
	if text == nil {
		return nil
	}
	return os.WriteFile(filepath.Join(staged, TextFile), text, 0o600)
}
