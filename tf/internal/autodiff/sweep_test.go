package autodiff_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tflow-go/tflow/internal/dev/tftest"
	"github.com/tflow-go/tflow/tf"
	"github.com/tflow-go/tflow/tf/op"
	"github.com/tflow-go/tflow/third_party/tfpb"
)

func TestMain(m *testing.M) { tftest.Main(m) }

type attrs = map[string]any

// varying is an input to differentiate by. Its values are distinct, so that
// none sits on a kink, and lie within [low, low+width].
type varying struct {
	dims       []int64
	low, width float64
	values     []float64 // if set, in place of those
	isVariable bool
}

func v(dims ...int64) varying        { return varying{dims: dims, low: -1.03, width: 2} }
func positive(dims ...int64) varying { return varying{dims: dims, low: 0.2, width: 0.6} }

func variable(dims ...int64) varying {
	input := v(dims...)
	input.isVariable = true
	return input
}

// A sweepCase is one op. An input is a varying, a []varying, a constant's value or a []any of those.
type sweepCase struct {
	opType string
	attrs  attrs
	inputs []any
	dtype  tf.DataType
}

func on(opType string, args ...any) sweepCase {
	c := sweepCase{opType: opType, dtype: tf.Double}
	for _, arg := range args {
		switch arg := arg.(type) {
		case attrs:
			c.attrs = arg
		case tf.DataType:
			c.dtype = arg
		case int:
			c.inputs = append(c.inputs, int32(arg))
		default:
			c.inputs = append(c.inputs, arg)
		}
	}
	return c
}

// trial is a case's graph, between float64 inputs and outputs.
type trial struct {
	*testing.T
	scope   *op.Scope
	random  *rand.Rand
	session *tf.Session
	feeds   map[tf.Output]*tf.Tensor
	fed, by []tf.Output
	assigns []*tf.Operation
}

func newTrial(t *testing.T) *trial {
	r := &trial{T: t, scope: op.NewScope(), random: rand.New(rand.NewPCG(1, 2)), feeds: map[tf.Output]*tf.Tensor{}}
	t.Cleanup(func() { r.scope.Graph().Close() })
	return r
}

func (r *trial) feed(input varying, static bool) tf.Output {
	count := int64(1)
	for _, size := range input.dims {
		count *= size
	}
	values := input.values
	if values == nil {
		offset := 0.1 + 0.3*r.random.Float64()
		for _, rank := range r.random.Perm(int(count)) {
			values = append(values, input.low+input.width*(float64(rank)+offset)/float64(count))
		}
	}
	tensor, err := tf.FromSlice(values, input.dims...)
	require.NoError(r, err)
	r.Cleanup(func() { tensor.Close() })
	var shape tf.Shape
	if static {
		shape = tf.MakeShape(input.dims...)
	}
	placeholder := op.Placeholder(r.scope, tf.Double, op.PlaceholderShape(shape))
	r.feeds[placeholder] = tensor
	return placeholder
}

func (r *trial) input(input varying, dtype tf.DataType, static bool) tf.Output {
	part := func() tf.Output {
		x := r.feed(input, static)
		r.fed = append(r.fed, x)
		if input.isVariable {
			handle := op.VarHandleOp(r.scope, tf.Double, x.Shape(), op.VarHandleOpSharedName("v"))
			r.assigns, x = append(r.assigns, op.AssignVariableOp(r.scope, handle, x)), handle
		}
		r.by = append(r.by, x)
		return x
	}
	switch dtype {
	case tf.Complex128:
		return op.Complex(r.scope, part(), part(), op.ComplexTout(dtype))
	case tf.Float:
		return op.Cast(r.scope, part(), dtype)
	}
	return part()
}

func (r *trial) build(c sweepCase, static bool) (y []tf.Output) {
	spec := tf.OpSpec{Type: c.opType, Attrs: c.attrs}
	for _, input := range c.inputs {
		switch input := input.(type) {
		case varying:
			spec.Input = append(spec.Input, r.input(input, c.dtype, static))
		case []varying:
			var list tf.OutputList
			for _, item := range input {
				list = append(list, r.input(item, c.dtype, static))
			}
			spec.Input = append(spec.Input, list)
		case []any:
			var list tf.OutputList
			for _, item := range input {
				list = append(list, op.Const(r.scope, item))
			}
			spec.Input = append(spec.Input, list)
		default:
			spec.Input = append(spec.Input, op.Const(r.scope, input))
		}
	}
	operation := r.scope.AddOperation(spec)
	for i := range operation.NumOutputs() {
		switch o := operation.Output(i); o.DataType() {
		case tf.Complex128:
			y = append(y, op.Real(r.scope, o, op.RealTout(tf.Double)), op.Imag(r.scope, o, op.ImagTout(tf.Double)))
		case tf.Float, tf.Double:
			y = append(y, op.Cast(r.scope, o, tf.Double))
		}
	}
	require.NoError(r, r.scope.Err())
	if c.opType == "FusedBatchNormV3" {
		return y[:1]
	}
	return y
}

func (r *trial) run(fetches []tf.Output) (values [][]float64, shapes [][]int64) {
	if r.assigns != nil {
		_, err := r.session.Run(r.feeds, nil, r.assigns)
		require.NoError(r, err)
	}
	tensors, err := r.session.Run(r.feeds, fetches, nil)
	require.NoError(r, err)
	for _, tensor := range tensors {
		flat, err := tf.ToSlice[float64](tensor)
		require.NoError(r, err)
		values, shapes = append(values, flat), append(shapes, tensor.Shape())
		tensor.Close()
	}
	return values, shapes
}

// check compares the gradient of a weighted sum of the outputs with central differences.
func (r *trial) check(y []tf.Output, precision tf.DataType, options *tf.SessionOptions) {
	var dy, terms []tf.Output
	for i, o := range y {
		// The weights vary by position, and are constants to the gradient.
		count := op.Cast(r.scope, op.Size(r.scope, o), tf.Double)
		positions := op.Range(r.scope, op.Const(r.scope, 0.0), count, op.Const(r.scope, 1.0))
		weights := op.Sin(r.scope, op.Add(r.scope, positions, op.Const(r.scope, float64(i+1))))
		dy = append(dy, op.Reshape(r.scope, weights, op.Shape(r.scope, o)))
		terms = append(terms, op.Sum(r.scope, op.Mul(r.scope, weights, op.Reshape(r.scope, o, op.Const(r.scope, []int32{-1}))), op.Const(r.scope, int32(0))))
	}
	loss := []tf.Output{op.AddN(r.scope, terms)}
	gradients := op.Gradients(r.scope, y, r.by, dy...)
	graph, err := r.scope.Finalize()
	require.NoError(r, err)
	r.session, err = tf.NewSession(graph, options)
	require.NoError(r, err)
	defer r.session.Close()

	step, tolerance := 1e-6, 1e-6
	if precision == tf.Float {
		step, tolerance = 2e-3, 3e-3
	}
	got, shapes := r.run(gradients)
	for i, x := range r.fed {
		require.Equal(r, r.feeds[x].Shape(), shapes[i], "input %d", i)
		values, err := tf.View[float64](r.feeds[x])
		require.NoError(r, err)
		for j, value := range values {
			values[j] = value + step
			above, _ := r.run(loss)
			values[j] = value - step
			below, _ := r.run(loss)
			values[j] = value
			want := (above[0][0] - below[0][0]) / (2 * step)
			require.InDelta(r, want, got[i][j], tolerance*max(1, math.Abs(want)), "input %d, element %d", i, j)
		}
	}
}

func TestGradientsMatchFiniteDifferences(t *testing.T) {
	// Grappler would take most of the time. The tests of whole models keep it.
	quick := &tf.SessionOptions{InterOpThreads: -1, Grappler: &tfpb.RewriterConfig{DisableMetaOptimizer: true}}
	for _, c := range sweepCases() {
		precision := c.dtype
		if strings.HasPrefix(c.opType, "Resize") || c.opType == "Cast" {
			precision = tf.Float
		}
		for _, static := range both {
			t.Run(fmt.Sprintf("%s/%v/static=%t", c.opType, c.dtype, static), func(t *testing.T) {
				t.Log(c.attrs, c.inputs)
				r := newTrial(t)
				r.check(r.build(c, static), precision, quick)
			})
		}
	}
}
