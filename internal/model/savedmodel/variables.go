package savedmodel

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/tflow-go/tflow/internal/model/graphdef"
	"github.com/tflow-go/tflow/internal/status"
	"github.com/tflow-go/tflow/third_party/tfpb"
)

const (
	indexFile = "variables/variables.index"
	// maxShards bounds the work that a damaged index can ask for.
	maxShards = 99999
)

// CheckVariableFiles names the checkpoint files that the model in dir needs
// and lacks. TensorFlow loads a model with no index, and then fails every run.
func CheckVariableFiles(dir string, model *graphdef.Model) error {
	if !model.RestoresState() {
		return nil
	}
	var missing []string
	for _, name := range append([]string{indexFile}, shardFiles(dir)...) {
		if _, err := os.Stat(join(dir, name)); errors.Is(err, fs.ErrNotExist) {
			missing = append(missing, name)
		} else if err != nil {
			return status.Wrapf(err, "find the model's variables")
		}
	}
	if len(missing) == 0 {
		return nil
	}
	return status.Errorf(status.NotFound, "the model has variables, but %q lacks %s: copy the whole model folder, variables/ included",
		dir, quoteList(missing))
}

// shardFiles names the data files that the index asks for. Without a readable
// index it gives a pattern, if no data file is there.
func shardFiles(dir string) []string {
	shards := shardCount(readHead(osFS{}, join(dir, indexFile)))
	if shards == 0 {
		const pattern = "variables/variables.data-*"
		if found, _ := fs.Glob(os.DirFS(dir), pattern); len(found) == 0 {
			return []string{pattern}
		}
	}
	names := make([]string, shards)
	for i := range names {
		names[i] = fmt.Sprintf("variables/variables.data-%05d-of-%05d", i, shards)
	}
	return names
}

// shardCount reads the header of a checkpoint index, or returns 0. The index
// is an uncompressed sorted table whose first entry, under the empty key, is
// the header: two zero key lengths, then the length of the value and the value.
func shardCount(index []byte) int {
	entry, ok := bytes.CutPrefix(index, []byte{0, 0})
	value, n := protowire.ConsumeBytes(entry)
	var header tfpb.BundleHeaderProto
	if !ok || n < 0 || proto.Unmarshal(value, &header) != nil {
		return 0
	}
	if shards := int(header.GetNumShards()); shards > 0 && shards <= maxShards {
		return shards
	}
	return 0
}

// CheckVariablesRestored refuses a TF2 export whose signatures use variables
// that loading leaves unset. tf.saved_model.save does that to a Keras 3 model:
// the checkpoint fills copies of the weights. TF1 exports pass, since their
// callers may run initializers of their own.
func CheckVariablesRestored(model *graphdef.Model) error {
	if model.Meta.GetObjectGraphDef() == nil {
		return nil
	}
	unset := model.UnrestoredVariables()
	if len(unset) == 0 {
		return nil
	}
	return status.Errorf(status.FailedPrecondition,
		"the model's signatures use variables that its checkpoint does not restore (%s), "+
			"as happens when a Keras 3 model is saved with tf.saved_model.save: "+
			`export it with model.export("model_dir") or keras.export.ExportArchive instead`,
		quoteList(sortedSet(unset)))
}
