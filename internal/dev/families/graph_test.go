package families_test

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/tflow-go/tflow/tf"
	"github.com/tflow-go/tflow/tf/op"
	"github.com/tflow-go/tflow/third_party/tfpb"
)

// A trial is one graph that holds many cases.
type trial struct {
	t     *testing.T
	scope *op.Scope
	feeds map[tf.Output]*tf.Tensor
	// assignments give the variables their first values.
	assignments []*tf.Operation
}

func newTrial(t *testing.T) *trial {
	r := &trial{t: t, scope: op.NewScope(), feeds: map[tf.Output]*tf.Tensor{}}
	t.Cleanup(func() { r.scope.Graph().Close() })
	return r
}

// operand returns v in its role, for use in s, which may be a function's scope.
func (r *trial) operand(s *op.Scope, v value) tf.Output {
	tensor := v.tensor(r.t)
	switch v.role {
	case "const":
		return op.Const(s, tensor)
	case "variable":
		name := op.VarHandleOpSharedName(fmt.Sprint("variable", len(r.assignments)))
		handle := op.VarHandleOp(r.scope, v.dtype, v.shape(), name)
		r.assignments = append(r.assignments, op.AssignVariableOp(r.scope, handle, op.Const(r.scope, tensor)))
		return handle
	}
	placeholder := op.Placeholder(r.scope, v.dtype, op.PlaceholderShape(v.shape()))
	r.feeds[placeholder] = tensor
	return placeholder
}

func (r *trial) operands(s *op.Scope, c *opCase) (operands []tf.Output) {
	for _, v := range c.values() {
		operands = append(operands, r.operand(s, v))
	}
	return operands
}

// add adds the cases to s, and returns their results in order.
func (r *trial) add(s *op.Scope, cases []*opCase) (results []tf.Output, operations []*tf.Operation) {
	for _, c := range cases {
		operands := r.operands(s, c)
		operation, outputs := c.add(r.t, s, operands)
		results, operations = append(results, outputs...), append(operations, operation)
		for i, v := range c.values() {
			if v.role == "variable" && len(outputs) == 0 {
				results = append(results, op.ReadVariableOp(s.WithControlDependencies(operation), operands[i], v.dtype))
			}
		}
	}
	return results, operations
}

type caller func(*op.Scope, *tf.Function, ...tf.Output) []tf.Output

// call adds the cases as one function, and calls it.
func (r *trial) call(cases []*opCase, call caller) []tf.Output {
	f := op.NewFunction(r.scope, "cases", nil, func(s *op.Scope, _ []tf.Output) []tf.Output {
		results, operations := r.add(s, cases)
		// This last result keeps the ops that have none.
		return append(results, op.Const(s.WithControlDependencies(operations...), true))
	})
	require.NoError(r.t, r.scope.Err())
	return call(r.scope, f)
}

// run returns the results, and the names of the operations that TensorFlow's executor ran.
func (r *trial) run(fetches []tf.Output, targets ...*tf.Operation) (results []*tf.Tensor, ran []string, err error) {
	require.NoError(r.t, r.scope.Err())
	// Rewrites would fold, merge or replace the kernels under test.
	config, err := proto.Marshal(&tfpb.ConfigProto{GraphOptions: &tfpb.GraphOptions{
		OptimizerOptions: &tfpb.OptimizerOptions{OptLevel: tfpb.OptimizerOptions_L0},
		RewriteOptions:   &tfpb.RewriterConfig{DisableMetaOptimizer: true},
	}})
	require.NoError(r.t, err)
	session, err := tf.NewSession(r.scope.Graph(), &tf.SessionOptions{Config: config})
	require.NoError(r.t, err)
	defer session.Close()
	if len(r.assignments) > 0 {
		if _, err := session.Run(nil, nil, r.assignments); err != nil {
			return nil, nil, err
		}
	}
	var trace tfpb.RunMetadata
	results, err = session.RunContext(r.t.Context(), r.feeds, fetches, targets, tf.WithTrace(&trace))
	for _, result := range results {
		r.t.Cleanup(func() { result.Close() })
	}
	for _, device := range trace.GetStepStats().GetDevStats() {
		for _, node := range device.GetNodeStats() {
			ran = append(ran, path.Base(node.GetNodeName()))
		}
	}
	return results, ran, err
}

// isIn reports whether a trace names the case's operation, which in a function may have gained a suffix.
func (c *opCase) isIn(ran []string) bool {
	return slices.ContainsFunc(ran, func(name string) bool { return strings.HasPrefix(name+"_", c.nodeName()+"_") })
}

// runNatively runs each case with its own kernel.
func runNatively(t *testing.T, cases []*opCase) ([]*tf.Tensor, error) {
	r := newTrial(t)
	fetches, targets := r.add(r.scope, cases)
	results, _, err := r.run(fetches, targets...)
	return results, err
}

// runCompiled runs the cases as one XLA computation. The proof is in the trace:
// the call gave every result, and the executor ran none of the cases' operations.
func runCompiled(t *testing.T, cases []*opCase) ([]*tf.Tensor, error) {
	r := newTrial(t)
	fetches := r.call(cases, op.CallXLA)
	results, ran, err := r.run(fetches)
	if err != nil {
		return nil, err
	}
	require.Contains(t, ran, fetches[0].Op.Name())
	for _, c := range cases {
		require.False(t, c.isIn(ran), "%v ran outside XLA", c)
	}
	return results[:len(results)-1], nil
}

// TestProofOfCompilation shows that runCompiled's evidence would betray a call that XLA did not compile.
func TestProofOfCompilation(t *testing.T) {
	startSweep(t)
	join := loadFamily(t, "segment")
	join = join[slices.IndexFunc(join, func(c *opCase) bool { return c.Op == "UnsortedSegmentJoin" }):][:1]

	r := newTrial(t)
	_, ran, err := r.run(r.call(join, op.Call))
	require.NoError(t, err)
	require.True(t, join[0].isIn(ran), ran)

	_, err = runCompiled(t, join)
	require.ErrorContains(t, err, "XLA_CPU_JIT", "XLA has no such kernel, and nothing may stand in for it")
}
