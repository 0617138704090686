package train_test

import (
	"encoding/json"
	"math"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tflow-go/tflow/internal/codec/element"
	"github.com/tflow-go/tflow/internal/dev/tftest"
	"github.com/tflow-go/tflow/tf"
	"github.com/tflow-go/tflow/tf/op"
	"github.com/tflow-go/tflow/tf/train"
)

func TestMain(m *testing.M) { tftest.Main(m) }

func newScope(t *testing.T) *op.Scope {
	s := op.NewScope()
	t.Cleanup(func() { s.Graph().Close() })
	return s
}

// A trainer is a scope with a session on its graph.
type trainer struct {
	*op.Scope
	t       *testing.T
	session *tf.Session
}

// open starts a session, and leaves the variables as they are.
func open(t *testing.T, s *op.Scope) trainer {
	t.Helper()
	require.NoError(t, s.Err())
	session, err := tf.NewSession(s.Graph(), nil)
	require.NoError(t, err)
	t.Cleanup(func() { session.Close() })
	return trainer{s, t, session}
}

// start is open with the variables initialized.
func start(t *testing.T, s *op.Scope) trainer {
	t.Helper()
	r := open(t, s)
	r.run(train.InitializeVariables(s))
	return r
}

func (r trainer) run(targets ...*tf.Operation) {
	r.t.Helper()
	require.NoError(r.t, r.Err())
	_, err := r.session.Run(nil, nil, targets)
	require.NoError(r.t, err)
}

func (r trainer) fetchAll(outputs []tf.Output, targets ...*tf.Operation) []*tf.Tensor {
	r.t.Helper()
	require.NoError(r.t, r.Err())
	out, err := r.session.Run(nil, outputs, targets)
	require.NoError(r.t, err)
	for _, tensor := range out {
		r.t.Cleanup(func() { tensor.Close() })
	}
	return out
}

func (r trainer) fetch(output tf.Output, targets ...*tf.Operation) *tf.Tensor {
	r.t.Helper()
	return r.fetchAll([]tf.Output{output}, targets...)[0]
}

func (r trainer) value(v *train.Variable) any { return r.fetch(v.Read(r.Scope)).Value() }

// flat lists a tensor's numbers, with each complex one as its two parts.
func flat(t *testing.T, tensor *tf.Tensor) (numbers []float64) {
	values, err := element.ValuesOf(tensor)
	require.NoError(t, err)
	for part, raw := values.Part(), values.Raw; len(raw) > 0; raw = raw[part.Size:] {
		if part.Class == element.Float {
			numbers = append(numbers, part.Float(raw))
		} else if negative, magnitude := part.Integer(raw); negative {
			numbers = append(numbers, -float64(magnitude))
		} else {
			numbers = append(numbers, float64(magnitude))
		}
	}
	return numbers
}

// recorded reads a file of scripts/record_training.py: numbers by case and dtype.
func recorded(t *testing.T, name string) map[string]map[tf.DataType][]float64 {
	text, err := os.ReadFile("testdata/python_" + name + ".json")
	require.NoError(t, err)
	var named map[string]map[string][]float64
	require.NoError(t, json.Unmarshal(text, &named))
	cases := map[string]map[tf.DataType][]float64{}
	for name, byName := range named {
		cases[name] = map[tf.DataType][]float64{}
		for dtype := tf.Float; dtype <= tf.Uint64; dtype++ {
			if numbers, ok := byName[dtype.String()]; ok {
				cases[name][dtype] = numbers
			}
		}
		require.NotEmpty(t, byName)
		require.Len(t, cases[name], len(byName))
	}
	return cases
}

// assertClose allows so many roundings of the largest number. Integers must be equal.
func assertClose(t *testing.T, want []float64, got *tf.Tensor, roundings float64) {
	t.Helper()
	epsilon := map[tf.DataType]float64{
		tf.Half: 0x1p-10, tf.Bfloat16: 0x1p-7, tf.Float: 0x1p-23, tf.Complex64: 0x1p-23, tf.Double: 0x1p-52, tf.Complex128: 0x1p-52,
	}[got.DataType()]
	var largest float64
	for _, number := range want {
		largest = max(largest, math.Abs(number))
	}
	numbers := flat(t, got)
	require.Len(t, numbers, len(want))
	assert.InDeltaSlice(t, want, numbers, roundings*epsilon*largest, "%v", got.DataType())
}

// assertRefused checks that each build leaves its message in the scope.
func assertRefused(t *testing.T, builds map[string]func(s *op.Scope)) {
	for message, build := range builds {
		t.Run(message, func(t *testing.T) {
			s := newScope(t)
			build(s)
			assert.ErrorIs(t, s.Err(), tf.InvalidArgument)
			assert.ErrorContains(t, s.Err(), message)
			assert.NotPanics(t, func() { build(nil) })
		})
	}
}
