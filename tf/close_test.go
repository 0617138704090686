package tf_test

import (
	"context"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tflow-go/tflow/internal/dev/tftest"
	"github.com/tflow-go/tflow/tf"
	"github.com/tflow-go/tflow/tf/op"
)

func TestCloseFreesTheVariablesOfASessionThatJustFailed(t *testing.T) {
	if !measuring(t, "TF_ENABLE_ONEDNN_OPTS=0") {
		return
	}
	b := newBuilder(t)
	scope, size := op.NewScopeWithGraph(b.Graph), b.placeholder("size", tf.Int32)
	v := op.VarHandleOp(scope, tf.Float, tf.MakeShape(-1), op.VarHandleOpSharedName("v"))
	assign := []*tf.Operation{op.AssignVariableOp(scope, v, op.Fill(scope, size, op.Const(scope, float32(1))))}
	s := b.session(nil)
	_, err := s.Run(map[tf.Output]*tf.Tensor{size: vector[int32](t, 128*mib/4)}, nil, assign)
	require.NoError(t, err)
	_, err = s.Run(map[tf.Output]*tf.Tensor{size: vector[int32](t, -1)}, nil, assign)
	require.ErrorIs(t, err, tf.InvalidArgument)

	before := tftest.RSS(t)
	require.NoError(t, s.Close())
	assert.Greater(t, before-tftest.RSS(t), int64(100*mib))
}

// TensorFlow ends such a run before it has unlocked the call's kernel, so a
// session that is deleted too early has its freed memory written to.
func TestCloseRightAfterACallThatCannotStart(t *testing.T) {
	if isChild, _ := tftest.InChild(t, "MALLOC_PERTURB_=170"); !isChild {
		return
	}
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "saved_model.pbtxt"), []byte(strings.ReplaceAll(`meta_graphs {
		meta_info_def { tags: "serve" }
		graph_def {
			node { name: "x" op: "Placeholder" attr { key: "dtype" value { BOOL } } }
			node { name: "y" op: "StatefulPartitionedCall" input: "x"
				attr { key: "Tin" value { list { BOOL } } } attr { key: "Tout" value { list { BOOL } } }
				attr { key: "f" value { func { name: "nowhere" } } } }
			library { function {
				signature { name: "nowhere" input_arg { name: "x" BOOL } output_arg { name: "y" BOOL } }
				node_def { name: "not" op: "LogicalNot" input: "x" device: "/job:absent" }
				ret { key: "y" value: "not:y:0" } attr { key: "_noinline" value { b: true } } } }
		} }`, "BOOL", "type: DT_BOOL")), 0o600))
	x := scalar(t, true)
	for range 30 {
		model := loadDir(t, dir, &tf.SessionOptions{InterOpThreads: runtime.GOMAXPROCS(0)})
		feeds := map[tf.Output]*tf.Tensor{model.Graph.Operation("x").Output(0): x}
		_, err := model.Session.Run(feeds, []tf.Output{model.Graph.Operation("y").Output(0)}, nil)
		require.NoError(t, model.Close())
		require.ErrorContains(t, err, "/job:absent")
	}
}

func TestCloseFreesWhatAnAbandonedRunHeld(t *testing.T) {
	require.Zero(t, tftest.Settle(0))
	for range 10 {
		model, n := load(t, "loop"), scalar(t, endless)
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(20*time.Millisecond, cancel)
		_, err := prepare(t, model, "").Call(ctx, tf.Tensors{"n": n})
		require.ErrorIs(t, err, tf.Canceled)
		n.Close()
		require.NoError(t, model.Session.Close())
		require.Zero(t, tf.MemoryStats().Tensors)
		require.NoError(t, model.Close())
	}
}

func TestCloseFreesAContextWithQueuedOps(t *testing.T) {
	require.Zero(t, tftest.Settle(0))
	const side = 512
	c, err := tf.NewContext(&tf.ContextOptions{Async: true})
	require.NoError(t, err)
	x := tensor(t, make([]float32, side*side), side, side)
	h := handleOf(t, x)
	for range 20 {
		results, err := c.Execute(t.Context(), tf.EagerOp{Type: "MatMul", Input: []tf.EagerInput{h, h}})
		require.NoError(t, err)
		results.Close()
	}
	h.Close()
	x.Close()
	require.NoError(t, c.Close())
	assert.Zero(t, tf.MemoryStats().Objects)
}
