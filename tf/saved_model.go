package tf

import (
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tflow-go/tflow/internal/model/graphdef"
	"github.com/tflow-go/tflow/internal/model/savedmodel"
	"github.com/tflow-go/tflow/internal/native/capi"
	"github.com/tflow-go/tflow/internal/status"
	"github.com/tflow-go/tflow/third_party/tfpb"
)

// SavedModel is a loaded model: its graph, a session that holds its
// variables, and its signatures. Call one with [SavedModel.Func].
type SavedModel struct {
	// Session holds the restored variables and tables.
	Session *Session
	// Graph is the model's computation.
	Graph *Graph
	// Signatures describes the ways to call the model, by name.
	Signatures map[string]Signature
}

// LoadSavedModel loads the model in exportDir, which holds saved_model.pb or
// saved_model.pbtxt. If it holds numbered versions instead, the highest is
// loaded. No tags means the only meta graph, or else the one tagged "serve".
//
// A SavedModel is a program, which can read and write files: load only those that you trust.
func LoadSavedModel(exportDir string, tags []string, options *SessionOptions) (*SavedModel, error) {
	model, err := loadSavedModel(exportDir, tags, options, func() {})
	return model, fail("load model", err)
}

// LoadSavedModelFS is [LoadSavedModel] for a folder in fsys, such as an
// embed.FS. TensorFlow reads only real files, so the model is copied to a
// temporary folder, which is removed when the model is closed.
func LoadSavedModelFS(fsys fs.FS, dir string, tags []string, options *SessionOptions) (*SavedModel, error) {
	if fsys == nil {
		return nil, fail("load model", invalidf("the file system is nil"))
	}
	dir, err := savedmodel.Resolve(fsys, dir)
	if err != nil {
		return nil, fail("load model", err)
	}
	copied, err := os.MkdirTemp("", "tflow-model-")
	if err != nil {
		return nil, fail("load model", err)
	}
	remove := func() { _ = os.RemoveAll(copied) }
	var model *SavedModel
	if err = copyModel(copied, fsys, dir); err == nil {
		model, err = loadSavedModel(copied, tags, options, remove)
	}
	if err != nil {
		remove()
	}
	return model, fail("load model "+dir, err)
}

// copyModel copies what links point to, as in a mounted volume or a Bazel sandbox.
func copyModel(to string, fsys fs.FS, dir string) error {
	sub, err := fs.Sub(fsys, dir)
	if err != nil {
		return err
	}
	return os.CopyFS(to, followLinks{sub})
}

// followLinks shows each link to a file as that file.
type followLinks struct{ fs.FS }

func (f followLinks) ReadDir(name string) ([]fs.DirEntry, error) {
	entries, err := fs.ReadDir(f.FS, name)
	for i, entry := range entries {
		if entry.Type() != fs.ModeSymlink {
			continue
		}
		if info, err := fs.Stat(f.FS, path.Join(name, entry.Name())); err == nil {
			entries[i] = fs.FileInfoToDirEntry(info)
		}
	}
	return entries, err
}

// loadSavedModel calls cleanUp when the session that it returns is freed.
func loadSavedModel(dir string, tags []string, options *SessionOptions, cleanUp func()) (*SavedModel, error) {
	dir, meta, err := readModel(dir, tags)
	if err != nil {
		return nil, err
	}
	model := &SavedModel{Graph: NewGraph(), Signatures: SignaturesOf(meta)}
	// Every question about the graph goes to this one reading. Those that link
	// it look up ops in model.Graph, so they must not be asked inside its use.
	reading := graphdef.Open(meta, model.Graph.OpDef)
	if err = checkModel(dir, reading); err == nil {
		err = model.startSession(dir, reading, options, cleanUp)
	}
	if err != nil {
		model.Close()
		return nil, err
	}
	model.Session.boundedCost = reading.BoundedCost()
	model.Session.rows = analyzeAllRows(reading, model.Signatures)
	return model, nil
}

// readModel returns the folder of the version to load, and its meta graph.
func readModel(dir string, tags []string) (string, *tfpb.MetaGraphDef, error) {
	dir, err := savedmodel.ResolveDir(dir)
	if err != nil {
		return "", nil, err
	}
	saved, err := savedmodel.Read(dir)
	if err != nil {
		return "", nil, err
	}
	meta, err := savedmodel.SelectMetaGraph(saved, tags)
	return dir, meta, err
}

// checkModel finds the faults that TensorFlow would report only at the first run, or badly.
func checkModel(dir string, reading *graphdef.Model) error {
	if err := savedmodel.CheckVariableFiles(dir, reading); err != nil {
		return err
	}
	if err := savedmodel.CheckVariablesRestored(reading); err != nil {
		return err
	}
	return graphdef.CheckCalls(reading.Meta.GetGraphDef().GetLibrary())
}

// startSession has TensorFlow load the model into m.Graph, and sets m.Session.
func (m *SavedModel) startSession(dir string, reading *graphdef.Model, options *SessionOptions, cleanUp func()) error {
	// Assets may be read long after loading, from another working directory.
	dir, err := filepath.Abs(dir)
	if err != nil {
		return err
	}
	setup, err := options.setup()
	if err != nil {
		return err
	}
	loadable, unstage, err := savedmodel.Stage(dir)
	if err != nil {
		return err
	}
	tags := reading.Meta.GetMetaInfoDef().GetTags()
	err = m.Graph.use(func(native capi.Graph) error {
		if err := checkOpsExist(native, reading); err != nil {
			return status.Wrapf(err, "%s", dir)
		}
		session, err := capi.LoadSession(native, loadable, tags, setup.target, setup.config)
		if err != nil {
			return status.Wrapf(adviseSoftPlacement(explainMissingKernel(err)), "%s", dir)
		}
		m.Graph.importCollections(native, reading.Meta, "")
		m.Session = adoptSession(session, m.Graph, setup, func() {
			unstage()
			cleanUp()
		})
		m.Session.tap.dir, m.Session.tap.tags = dir, tags
		return nil
	})
	if err != nil {
		unstage()
	}
	return err
}

func checkOpsExist(native capi.Graph, reading *graphdef.Model) error {
	missing := slices.DeleteFunc(slices.Sorted(maps.Keys(reading.Ops())), func(op string) bool {
		_, err := native.OpDef(op)
		return err == nil
	})
	if len(missing) == 0 {
		return nil
	}
	return status.Errorf(NotFound, "TensorFlow %s lacks the ops %q; if they come from an op library, such as "+
		"tensorflow-text's, name its .so file in SessionOptions.OpLibraries (tflow --op-library); "+
		"otherwise the model needs a newer TensorFlow", Version(), missing)
}

func adviseSoftPlacement(err error) error {
	if strings.Contains(err.Error(), "Cannot assign a device") {
		return status.Errorf(CodeOf(err), "the graph is pinned to a device that is absent or unfit; to run it "+
			"elsewhere, set SessionOptions.SoftPlacement (tflow --soft-placement): %w", err)
	}
	return err
}

// Close cancels the model's calls, waits for them, and frees its session and
// graph. Tensors that calls returned stay valid. Close may be called again.
func (m *SavedModel) Close() error {
	if m == nil {
		return nil
	}
	err := m.Session.Close()
	m.Graph.Close()
	if m.Session != nil {
		capi.TrimHeap()
	}
	return err
}
