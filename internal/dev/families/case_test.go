package families_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tflow-go/tflow/tf"
	"github.com/tflow-go/tflow/tf/op"
)

// An opCase is one line of a recording: an op, with one dtype for each of its type attributes.
type opCase struct {
	Op    string
	Types map[string]string
	// Attrs leaves out what the inputs imply.
	Attrs  map[string]json.RawMessage
	Inputs []input
	// Native and XLA are nil where Python's TensorFlow has no such kernel.
	Native, XLA *outcome

	line int
}

// An outcome is what Python made of a case.
type outcome struct {
	// Want holds the op's outputs, or if it has none, the new value of its variable.
	Want []value
	// Same says that XLA's results are the native ones.
	Same bool
	// Refused says how a kernel that is registered failed all the same: with a
	// status code, or in a way that is not tried again here. Those are "aborts",
	// "unbuilt" (Python could not build the op) and "garbled" (it returns uninitialised memory).
	Refused string
	// In a gradient's case, Want holds the gradients by the inputs at the
	// positions By, given the gradient Upstream of the first output.
	Upstream value
	By       []int
}

// An input is one of an op's arguments.
type input struct {
	values []value
	isList bool
}

func (in *input) UnmarshalJSON(data []byte) error {
	if in.isList = data[0] == '['; !in.isList {
		data = fmt.Appendf(nil, "[%s]", data)
	}
	return json.Unmarshal(data, &in.values)
}

func loadFamily(t *testing.T, family string) (cases []*opCase) {
	file, err := os.Open(filepath.Join("testdata", family+".jsonl"))
	require.NoError(t, err)
	defer file.Close()
	lines := json.NewDecoder(file)
	var header struct{ Format int }
	require.NoError(t, lines.Decode(&header))
	require.Equal(t, 1, header.Format)
	for lines.More() {
		c := &opCase{line: len(cases) + 2}
		require.NoError(t, lines.Decode(c), "line %d", c.line)
		if c.XLA != nil && c.XLA.Same {
			c.XLA = c.Native
		}
		cases = append(cases, c)
	}
	require.NotEmpty(t, cases)
	return cases
}

func (c *opCase) String() string {
	return fmt.Sprintf("line %d: %s%s", c.line, c.Op, strings.TrimPrefix(fmt.Sprint(c.Types), "map"))
}

// nodeName names the case's own operation, so that a trace shows it.
func (c *opCase) nodeName() string { return fmt.Sprintf("case%d", c.line) }

func (c *opCase) values() (values []value) {
	for _, in := range c.Inputs {
		values = append(values, in.values...)
	}
	return values
}

// dtype names the dtype of the op's data.
func (c *opCase) dtype() string {
	for _, attr := range []string{"T", "dtype", "Tparams", "SrcT", "LhsT", "K"} {
		if name, ok := c.Types[attr]; ok {
			return name
		}
	}
	return ""
}

// add adds the op to s. Its operands are in the order of c.values.
func (c *opCase) add(t *testing.T, s *op.Scope, operands []tf.Output) (*tf.Operation, []tf.Output) {
	spec := tf.OpSpec{Type: c.Op, Attrs: c.attrs(t, s)}
	for _, in := range c.Inputs {
		if in.isList {
			spec.Input = append(spec.Input, tf.OutputList(operands[:len(in.values)]))
		} else {
			spec.Input = append(spec.Input, operands[0])
		}
		operands = operands[len(in.values):]
	}
	operation := s.WithOpName(c.nodeName()).AddOperation(spec)
	require.NoError(t, s.Err(), c)
	outputs := make([]tf.Output, operation.NumOutputs())
	for i := range outputs {
		outputs[i] = operation.Output(i)
	}
	return operation, outputs
}

// attrs returns the attributes as the Go values that a program would write.
func (c *opCase) attrs(t *testing.T, s *op.Scope) map[string]any {
	attrs := map[string]any{}
	for _, def := range opDef(t, c.Op).GetAttr() {
		data, ok := c.Attrs[def.GetName()]
		if !ok {
			continue
		}
		var attr any
		switch def.GetType() {
		case "int":
			attr = decode[int64](t, data)
		case "list(int)":
			attr = decode[[]int64](t, data)
		case "type":
			attr = dtypes[decode[string](t, data)]
		case "list(type)":
			attr = []tf.DataType{dtypes[decode[[1]string](t, data)[0]]}
		case "tensor":
			attr = decode[value](t, data).tensor(t)
		case "func":
			attr = decode[body](t, data).function(s, def.GetName())
		default:
			attr = decode[any](t, data)
		}
		attrs[def.GetName()] = attr
	}
	require.ElementsMatch(t, slices.Collect(maps.Keys(c.Attrs)), slices.Collect(maps.Keys(attrs)), c)
	return attrs
}

func decode[T any](t *testing.T, data []byte) (decoded T) {
	require.NoError(t, json.Unmarshal(data, &decoded))
	return decoded
}

// A body is a function attribute. Each result is an op and the positions of its arguments.
type body struct {
	Args    []value
	Results [][]any
}

func (b body) function(s *op.Scope, name string) *tf.Function {
	args := make([]op.Arg, len(b.Args))
	for i, arg := range b.Args {
		args[i] = op.Arg{Type: arg.dtype, Shape: arg.shape()}
	}
	return op.NewFunction(s, name, args, func(s *op.Scope, args []tf.Output) (results []tf.Output) {
		for _, result := range b.Results {
			spec := tf.OpSpec{Type: result[0].(string)}
			for _, position := range result[1:] {
				spec.Input = append(spec.Input, args[int(position.(float64))])
			}
			results = append(results, s.AddOperation(spec).Output(0))
		}
		return results
	})
}

func (c *opCase) check(t *testing.T, want []value, got []*tf.Tensor) {
	t.Helper()
	if !assert.Len(t, got, len(want), c) {
		return
	}
	for i := range want {
		if mismatch := want[i].mismatch(got[i]); mismatch != "" {
			t.Errorf("%v, result %d: %s", c, i, mismatch)
		}
	}
}
