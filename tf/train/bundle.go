package train

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tflow-go/tflow/internal/model/savedmodel"
	"github.com/tflow-go/tflow/tf"
	"github.com/tflow-go/tflow/tf/op"
)

// A bundle is TensorFlow's pair of files, PREFIX.index and PREFIX.data-*, which
// holds tensors by key. They are read and written in a graph of their own, so
// the user's may be finalized, and its session on another machine.

// writeBundle takes no context: a cancelled run would go on writing after its folder is removed.
func writeBundle(prefix string, keys []string, values []*tf.Tensor) error {
	s := op.NewScope()
	defer s.Graph().Close()
	feeds, inputs := map[tf.Output]*tf.Tensor{}, make([]tf.Output, len(values))
	for i, value := range values {
		inputs[i] = op.Placeholder(s, value.DataType())
		feeds[inputs[i]] = value
	}
	save := op.SaveV2(s, op.Const(s, prefix), op.Const(s, keys), wholeTensors(s, keys), inputs)
	_, err := runOnce(context.Background(), s, feeds, nil, save)
	return err
}

func readBundle(ctx context.Context, prefix string, keys []string, dtypes ...tf.DataType) ([]*tf.Tensor, error) {
	s := op.NewScope()
	defer s.Graph().Close()
	return runOnce(ctx, s, nil, op.RestoreV2(s, op.Const(s, prefix), op.Const(s, keys), wholeTensors(s, keys), dtypes))
}

// plainPrefix returns a prefix that readBundle can take, and a function to call
// when done. RestoreV2 looks for the index by pattern but opens it by name, so
// a path like "run [1]" works only through links.
func plainPrefix(prefix string) (plain string, remove func(), err error) {
	if !savedmodel.IsPattern(prefix) {
		return prefix, func() {}, nil
	}
	if prefix, err = filepath.Abs(prefix); err != nil {
		return "", nil, err
	}
	entries, err := os.ReadDir(filepath.Dir(prefix))
	if err != nil {
		return "", nil, err
	}
	links, err := os.MkdirTemp("", "tflow-checkpoint-")
	if err != nil {
		return "", nil, err
	}
	plain, remove = filepath.Join(links, "ckpt"), func() { os.RemoveAll(links) }
	for _, entry := range entries {
		if extension, ok := strings.CutPrefix(entry.Name(), filepath.Base(prefix)+"."); ok {
			if err := os.Symlink(prefix+"."+extension, plain+"."+extension); err != nil {
				remove()
				return "", nil, err
			}
		}
	}
	return plain, remove, nil
}

// wholeTensors asks for no slice of any key's tensor.
func wholeTensors(s *op.Scope, keys []string) tf.Output {
	return op.Const(s, make([]string, len(keys)))
}

func runOnce(ctx context.Context, s *op.Scope, feeds map[tf.Output]*tf.Tensor, fetches []tf.Output, targets ...*tf.Operation) ([]*tf.Tensor, error) {
	graph, err := s.Finalize()
	if err != nil {
		return nil, err
	}
	session, err := tf.NewSession(graph, nil)
	if err != nil {
		return nil, err
	}
	defer session.Close()
	return session.RunContext(ctx, feeds, fetches, targets)
}

// fetchValues reads the variables in one run.
func fetchValues(ctx context.Context, session *tf.Session, variables []*Variable) ([]*tf.Tensor, error) {
	fetches := make([]tf.Output, len(variables))
	for i, v := range variables {
		fetches[i] = v.snapshot
	}
	return session.RunContext(ctx, nil, fetches, nil)
}

// assignValues runs the variables' initializers on other values. That takes
// one run, unless variables of an imported graph share an initial value.
func assignValues(ctx context.Context, session *tf.Session, variables []*Variable, values []*tf.Tensor) error {
	for done := make([]bool, len(variables)); slices.Contains(done, false); {
		feeds := map[tf.Output]*tf.Tensor{}
		var targets []*tf.Operation
		for i, v := range variables {
			if input := v.initialValue(); !done[i] && feeds[input] == nil {
				feeds[input], targets, done[i] = values[i], append(targets, v.initializer), true
			}
		}
		if _, err := session.RunContext(ctx, feeds, nil, targets); err != nil {
			return err
		}
	}
	return nil
}

func closeAll(tensors []*tf.Tensor) {
	for _, t := range tensors {
		t.Close()
	}
}
