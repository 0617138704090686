package families_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tflow-go/tflow/tf"
	"github.com/tflow-go/tflow/tf/op"
)

type eager struct {
	t       *testing.T
	context *tf.Context
	// scope holds the functions among the attributes.
	scope *op.Scope
}

func newEager(t *testing.T) *eager {
	context, err := tf.NewContext(nil)
	require.NoError(t, err)
	t.Cleanup(func() { context.Close() })
	return &eager{t, context, newTrial(t).scope}
}

func (e *eager) execute(opType string, attrs map[string]any, inputs ...tf.EagerInput) (tf.TensorHandles, error) {
	results, err := e.context.Execute(e.t.Context(), tf.EagerOp{Type: opType, Attrs: attrs, Input: inputs})
	e.t.Cleanup(func() { results.Close() })
	return results, err
}

func (e *eager) handle(v value) *tf.TensorHandle {
	handle, err := tf.NewTensorHandle(v.tensor(e.t))
	require.NoError(e.t, err)
	e.t.Cleanup(func() { handle.Close() })
	return handle
}

func (e *eager) operand(v value) (*tf.TensorHandle, error) {
	handle := e.handle(v)
	if v.role != "variable" {
		return handle, nil
	}
	variable, err := e.execute("VarHandleOp", map[string]any{"dtype": v.dtype, "shape": v.shape(), "shared_name": anonymous})
	require.NoError(e.t, err)
	_, err = e.execute("AssignVariableOp", nil, variable[0], handle)
	return variable[0], err
}

// anonymous is the shared name that gives each handle a resource of its own.
const anonymous = "cd2c89b7-88b7-44c8-ad83-06c2a9158347"

func runEagerly(t *testing.T, cases []*opCase) (all []*tf.Tensor, err error) {
	e := newEager(t)
	for _, c := range cases {
		results, err := e.run(c)
		if err != nil {
			return nil, err
		}
		all = append(all, results...)
	}
	return all, nil
}

func (e *eager) run(c *opCase) (results []*tf.Tensor, err error) {
	var inputs []tf.EagerInput
	for _, in := range c.Inputs {
		var handles tf.TensorHandles
		for _, v := range in.values {
			handle, err := e.operand(v)
			if err != nil {
				return nil, err
			}
			handles = append(handles, handle)
		}
		if in.isList {
			inputs = append(inputs, handles)
		} else {
			inputs = append(inputs, handles[0])
		}
	}
	handles, err := e.execute(c.Op, c.attrs(e.t, e.scope), inputs...)
	if err != nil {
		return nil, err
	}
	for i, in := range c.Inputs {
		if v := in.values[0]; v.role == "variable" && len(handles) == 0 {
			read, err := e.execute("ReadVariableOp", map[string]any{"dtype": v.dtype}, inputs[i])
			if err != nil {
				return nil, err
			}
			handles = append(handles, read...)
		}
	}
	for _, handle := range handles {
		result, err := handle.ToTensor()
		require.NoError(e.t, err, c)
		e.t.Cleanup(func() { result.Close() })
		results = append(results, result)
	}
	return results, nil
}
