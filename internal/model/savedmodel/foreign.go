package savedmodel

import (
	"bytes"
	"io"
	"io/fs"
	"path"
	"strconv"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/tflow-go/tflow/internal/status"
)

// What to tell someone who has something other than a SavedModel. Each follows "PATH is".
const (
	exportAdvice = `in Python, run keras.models.load_model(FILE).export("model_dir"), then load model_dir`

	isKeras      = "a Keras model, not a SavedModel: " + exportAdvice
	isHDF5       = "a Keras HDF5 file, not a SavedModel: " + exportAdvice
	isWeights    = `Keras weights with no graph, not a SavedModel: in Python, build the model, call model.load_weights(FILE) and model.export("model_dir"), then load model_dir`
	isGraphDef   = "a frozen GraphDef, not a SavedModel: read it with tf.Graph.Import, or export the model with tf.saved_model.save"
	isTFLite     = "a TensorFlow Lite model, which libtensorflow cannot run: load the SavedModel it was converted from"
	isONNX       = "an ONNX model, which libtensorflow cannot run: load the SavedModel it was converted from, or convert it to one"
	isArchive    = "an archive: unpack it and give the folder that holds " + BinaryFile
	isLFSPointer = `a Git LFS pointer, not the file itself: run "git lfs pull"`
	isUTF16      = "UTF-16 text, which TensorFlow cannot read: save it as UTF-8"
	isCheckpoint = "a training checkpoint, not a SavedModel: in Python, restore it and export the model with model.export or tf.saved_model.save"
)

// sniffSize covers tar's magic number and the first entry of a .keras archive.
const sniffSize = 512

var formatsBySuffix = []struct{ suffix, format string }{
	{".weights.h5", isWeights}, {".keras", isKeras}, {".h5", isHDF5}, {".hdf5", isHDF5},
	{".tflite", isTFLite}, {".onnx", isONNX}, {".ckpt", isCheckpoint}, {".index", isCheckpoint},
}

func formatByName(name string) string {
	name = strings.ToLower(name)
	for _, f := range formatsBySuffix {
		if strings.HasSuffix(name, f.suffix) {
			return f.format
		}
	}
	return ""
}

func formatByContent(data []byte) string {
	head := string(data[:min(len(data), sniffSize)])
	at := func(offset int, magic string) bool {
		return len(head) >= offset && strings.HasPrefix(head[offset:], magic)
	}
	const zip, gzip, xz, zstd = "PK\x03\x04", "\x1f\x8b", "\xfd7zXZ", "\x28\xb5\x2f\xfd"
	switch {
	case at(0, "\x89HDF\r\n\x1a\n"):
		return isHDF5
	case at(0, zip) && (strings.Contains(head, "keras_version") || strings.Contains(head, "model.weights.h5")):
		return isKeras
	case at(0, zip), at(0, gzip), at(0, xz), at(0, zstd), at(0, "BZh"), at(257, "ustar"):
		return isArchive
	case at(0, "\xff\xfe"), at(0, "\xfe\xff"):
		return isUTF16
	case at(4, "TFL3"):
		return isTFLite
	case at(0, "version https://git-lfs"):
		return isLFSPointer
	case at(0, "node {"), startsWithNode(data):
		return isGraphDef
	}
	return ""
}

// startsWithNode reports whether data opens as a binary GraphDef does: with
// field 1, a node, whose fields 1 and 2 are its name and op.
func startsWithNode(data []byte) bool {
	const field1, field2 = "\x0a", "\x12"
	data, ok := bytes.CutPrefix(data, []byte(field1))
	_, n := protowire.ConsumeVarint(data)
	if !ok || n < 0 {
		return false
	}
	data, ok = bytes.CutPrefix(data[n:], []byte(field1))
	_, n = protowire.ConsumeBytes(data)
	return ok && n >= 0 && bytes.HasPrefix(data[n:], []byte(field2))
}

// readHead returns a regular file's first bytes. They only improve a message,
// so a file that cannot be read has none.
func readHead(fsys fs.FS, name string) []byte {
	if info, err := fs.Stat(fsys, name); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	f, err := fsys.Open(name)
	if err != nil {
		return nil
	}
	defer func() { _ = f.Close() }()
	head, _ := io.ReadAll(io.LimitReader(f, sniffSize))
	return head
}

func formatOf(fsys fs.FS, name string) string {
	if format := formatByName(name); format != "" {
		return format
	}
	return formatByContent(readHead(fsys, name))
}

func formatError(name, format string) error {
	return status.Errorf(status.InvalidArgument, "%q is %s", name, format)
}

func foreignFileError(fsys fs.FS, name string) error {
	if format := formatOf(fsys, name); format != "" {
		return formatError(name, format)
	}
	return formatError(name, "not a SavedModel: give the folder that holds "+BinaryFile+" or "+TextFile)
}

func missingError(name string) error {
	advice := "give the folder that holds " + BinaryFile
	if strings.Contains(name, "://") {
		advice = "models are read from local folders, so copy it to one first"
	} else if format := formatByName(name); format != "" {
		advice = "by its name it would be " + format
	}
	return status.Errorf(status.NotFound, "%q: %w: %s", name, fs.ErrNotExist, advice)
}

// noModelError explains a folder with no model by what it holds instead.
func noModelError(fsys fs.FS, dir string, entries []fs.DirEntry) error {
	const maxExamined = 100
	var hint string
	for _, entry := range entries[:min(len(entries), maxExamined)] {
		name := join(dir, entry.Name())
		if entry.Name() == "model.weights.h5" && len(readHead(fsys, join(dir, "config.json"))) > 0 {
			return formatError(dir, isKeras)
		}
		if entry.Name() == "variables.index" {
			hint = "; this looks like a model's variables folder, so give the folder above it"
			break
		}
		if file, _ := modelFile(fsys, name); file != "" {
			hint = "; did you mean " + strconv.Quote(name) + "?"
			break
		}
		if hint == "" && path.Ext(name) != "" {
			if format := formatOf(fsys, name); format != "" {
				hint = "; " + strconv.Quote(name) + " is " + format
			}
		}
	}
	return status.Errorf(status.NotFound, "%q holds no %s or %s, and no numbered version folder with one%s",
		dir, BinaryFile, TextFile, hint)
}
