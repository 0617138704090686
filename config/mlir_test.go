package config_test

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/tflow-go/tflow/config"
	"github.com/tflow-go/tflow/internal/dev/tftest"
	"github.com/tflow-go/tflow/tf"
	"github.com/tflow-go/tflow/tf/op"
	"github.com/tflow-go/tflow/third_party/tfpb"
)

func floatFunction(t *testing.T, name string, body func(*op.Scope, tf.Output) tf.Output) *tf.Function {
	s := op.NewScope()
	defer s.Graph().Close()
	f := op.NewFunction(s, name, []op.Arg{{Type: tf.Float}}, func(s *op.Scope, args []tf.Output) []tf.Output {
		return []tf.Output{body(s, args[0])}
	})
	require.NoError(t, s.Err())
	return f
}

func (e eagerTest) call(f *tf.Function) error {
	results, err := e.Call(e.t.Context(), f, e.handle([][]float32{{1, 2}, {3, 4}}))
	results.Close()
	return err
}

func runInSession(t *testing.T, body func(*op.Scope, tf.Output) tf.Output) error {
	s := op.NewScope()
	defer s.Graph().Close()
	result := body(s, op.Const(s, float32(1)))
	require.NoError(t, s.Err())
	session, err := tf.NewSession(s.Graph(), nil)
	if err != nil {
		return err
	}
	defer session.Close()
	results, err := session.Run(nil, []tf.Output{result}, nil)
	for _, tensor := range results {
		tensor.Close()
	}
	return err
}

// markedForTPU runs as plain Neg unless the bridge takes it up, and rejects it.
func markedForTPU(s *op.Scope, x tf.Output) tf.Output {
	attrs := map[string]any{"_tpu_replicate": "cluster", "_replication_info": "cluster", "_xla_compile_device_type": "TPU"}
	return s.AddOperation(tf.OpSpec{Type: "Neg", Input: []tf.Input{x}, Attrs: attrs}).Output(0)
}

const nextStep = "next step\n"

// stepsThatLogged says, for each step of a child's output, whether it holds a line.
func stepsThatLogged(output, line string) (logged []bool) {
	for _, step := range strings.Split(output, nextStep)[1:] {
		logged = append(logged, strings.Contains(step, line))
	}
	return logged
}

func TestMLIRBridgeReachesCallsAndSessions(t *testing.T) {
	t.Parallel()
	if tftest.RuntimeBefore(t, 2, 18) {
		tftest.RuntimeLacks(t, "an MLIR bridge that takes up a TPU graph when there is no TPU")
	}
	steps := []bool{false, true, false}
	if isChild, output := tftest.InChild(t, "TF_CPP_MIN_LOG_LEVEL=0", "TF_CPP_VMODULE=mlir_graph_optimization_pass=1"); !isChild {
		// That pass is the bridge of sessions, and logs only its first run.
		assert.Equal(t, steps[:2], stepsThatLogged(output, "Running MLIR Graph Optimization V1 Compat Pass")[:2])
		return
	}
	off, err := proto.Marshal(&tfpb.ConfigProto{Experimental: &tfpb.ConfigProto_Experimental{
		MlirBridgeRollout: tfpb.ConfigProto_Experimental_MLIR_BRIDGE_ROLLOUT_DISABLED,
	}})
	require.NoError(t, err)
	e, optedOut := newEagerTest(t, nil), newEagerTest(t, &tf.ContextOptions{Config: off})
	f := floatFunction(t, "marked", markedForTPU)
	for _, enabled := range steps {
		fmt.Fprint(os.Stderr, nextStep)
		require.NoError(t, config.SetMLIRBridge(enabled))
		callErr, sessionErr := e.call(f), runInSession(t, markedForTPU)
		if enabled {
			require.ErrorContains(t, callErr, "bridge")
		} else {
			require.NoError(t, errors.Join(callErr, sessionErr))
		}
		require.NoError(t, optedOut.call(f))
	}
}

func TestMLIRBridgeRefusesToBeOverridden(t *testing.T) {
	for flag, enabled := range map[string]bool{"--tf_mlir_enable_mlir_bridge": false, "--tf_mlir_enable_mlir_bridge=false": true} {
		t.Setenv("TF_XLA_FLAGS", "--tf_xla_auto_jit=0 "+flag)
		require.ErrorContains(t, config.SetMLIRBridge(enabled), flag)
	}
}

func TestMLIRGraphOptimizationRunsOnlyWhenOn(t *testing.T) {
	t.Parallel()
	isChild, output := tftest.InChild(t, "TF_CPP_MIN_LOG_LEVEL=0", "TF_CPP_VMODULE=graph_optimization_pass=2")
	if !isChild {
		ran := stepsThatLogged(output, "Run MLIR Graph Optimization Passes")
		if strings.Contains(output, "lacks that pass") {
			assert.Equal(t, []bool{false, false}, ran, "the refusal is needless")
			tftest.RuntimeLacks(t, "MLIR's graph optimization pass")
		}
		assert.Equal(t, []bool{false, true, false, true}, ran)
		return
	}
	e, f := newEagerTest(t, nil), floatFunction(t, "negate", op.Neg)
	next := func(e eagerTest) {
		fmt.Fprint(os.Stderr, nextStep)
		require.NoError(t, e.call(f))
	}
	next(e)
	if err := config.SetMLIRGraphOptimization(true); errors.Is(err, errors.ErrUnsupported) {
		t.Log(err)
		on, err := proto.Marshal(&tfpb.ConfigProto{Experimental: &tfpb.ConfigProto_Experimental{EnableMlirGraphOptimization: true}})
		require.NoError(t, err)
		next(newEagerTest(t, &tf.ContextOptions{Config: on}))
		return
	}
	next(e)
	madeWhileOn := newEagerTest(t, nil)
	require.NoError(t, config.SetMLIRGraphOptimization(false))
	next(madeWhileOn)

	require.NoError(t, config.SetMLIRGraphOptimization(true))
	fmt.Fprint(os.Stderr, nextStep)
	require.NoError(t, runInSession(t, func(s *op.Scope, x tf.Output) tf.Output {
		// A function that is inlined is no longer one.
		attrs := map[string]any{"f": f, "Tout": f.OutputTypes(), "_noinline": true}
		return s.AddOperation(tf.OpSpec{Type: "StatefulPartitionedCall", Input: []tf.Input{tf.OutputList{x}}, Attrs: attrs}).Output(0)
	}))
}
