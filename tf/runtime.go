package tf

import (
	"os"
	"path/filepath"

	"github.com/tflow-go/tflow/internal/native/capi"
	"github.com/tflow-go/tflow/internal/status"
)

// Init opens the TensorFlow library. Everything that needs the library opens
// it on first use, so Init only serves to fail early.
func Init() error {
	_, err := capi.Load()
	return fail("init", err)
}

// Version returns the version of the TensorFlow library, or "" if it cannot be
// opened; [Init] then says why.
func Version() string {
	library, err := capi.Load()
	if err != nil {
		return ""
	}
	return library.Version
}

// LibraryHandler stands for a loaded op library. Op libraries stay loaded until the process ends.
type LibraryHandler struct{}

// LoadLibrary registers the ops and kernels in a shared library, such as one
// from tensorflow-text. Loading a library again does nothing.
func LoadLibrary(path string) (*LibraryHandler, error) {
	if err := loadOpLibrary(path); err != nil {
		return nil, fail("load library", err)
	}
	return &LibraryHandler{}, nil
}

func loadOpLibrary(path string) error {
	if path == "" {
		return invalidf("the op library's path is empty")
	}
	if err := checkText("path", path); err != nil {
		return err
	}
	if err := capi.Require(capi.OpLibraries); err != nil {
		return err
	}
	// The loader would look for a bare name only in its own path.
	if absolute, err := filepath.Abs(path); err == nil && fileExists(absolute) {
		path = absolute
	}
	return status.Wrapf(capi.LoadOpLibrary(path), "op library %s", path)
}

func fileExists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
