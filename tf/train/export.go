package train

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"google.golang.org/protobuf/proto"

	"github.com/tflow-go/tflow/internal/model/savedmodel"
	"github.com/tflow-go/tflow/internal/status"
	"github.com/tflow-go/tflow/tf"
	"github.com/tflow-go/tflow/third_party/tfpb"
)

// Signature is one way to call an exported model.
type Signature struct {
	// Inputs are placeholders, and Outputs what is computed from them, by the
	// names that callers use.
	Inputs, Outputs map[string]tf.Output
}

// Export writes a SavedModel, tagged "serve", as the next numbered version in
// base, and returns its folder: "base/1", then "base/2". [tf.LoadSavedModel]
// takes either that folder or base. The usual signature is "serving_default".
//
// The version appears only once it is whole and on the disk, so an interrupted
// Export harms no earlier one.
//
// The model holds only the operations and variables that the signatures need,
// with no devices. It runs the operations in the graph's "table_initializer"
// collection as it loads. Files that they read are not copied.
func Export(ctx context.Context, session *tf.Session, base string, signatures map[string]Signature) (dir string, err error) {
	dir, err = export(ctx, session, base, signatures)
	return dir, status.Wrapf(err, "train: export")
}

func export(ctx context.Context, session *tf.Session, base string, signatures map[string]Signature) (string, error) {
	if ctx == nil || session == nil {
		return "", invalidf("the context or the session is nil")
	}
	part, err := selectPart(signatures)
	if err != nil {
		return "", err
	}
	meta, err := part.metaGraph()
	if err != nil {
		return "", err
	}
	model, err := proto.MarshalOptions{Deterministic: true}.Marshal(
		&tfpb.SavedModel{SavedModelSchemaVersion: 1, MetaGraphs: []*tfpb.MetaGraphDef{meta}})
	if err != nil {
		return "", err
	}
	var values []*tf.Tensor
	if len(part.variables) > 0 {
		if values, err = fetchValues(ctx, session, part.variables); err != nil {
			return "", err
		}
		defer closeAll(values)
	}
	var version string
	err = stage(ctx, base, func(staging string) error {
		for _, file := range []string{savedmodel.BinaryFile, savedmodel.TextFile} {
			if _, err := os.Stat(filepath.Join(base, file)); err == nil {
				return status.Errorf(tf.AlreadyExists, "%q is itself a model, which would hide the new one: give a folder for numbered versions", base)
			}
		}
		number, err := nextNumber(base, "")
		if err != nil {
			return err
		}
		version = fmt.Sprint(number)
		if err := writeModel(filepath.Join(staging, version), model, part.keys(), values); err != nil {
			return err
		}
		if err := ctx.Err(); err != nil {
			return err
		}
		return publish(staging, base, version)
	})
	if err != nil {
		return "", err
	}
	return filepath.Join(base, version), nil
}

func writeModel(dir string, model []byte, keys []string, values []*tf.Tensor) error {
	variables := filepath.Join(dir, "variables")
	if err := os.MkdirAll(variables, 0o777); err != nil {
		return err
	}
	if len(keys) > 0 {
		if err := writeBundle(filepath.Join(variables, "variables"), keys, values); err != nil {
			return err
		}
	}
	return os.WriteFile(filepath.Join(dir, savedmodel.BinaryFile), model, 0o666)
}
