package rewrite

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/tflow-go/tflow/internal/model/compiledfunc"
	"github.com/tflow-go/tflow/internal/model/graphdef"
	"github.com/tflow-go/tflow/tf"
	"github.com/tflow-go/tflow/tf/op"
	"github.com/tflow-go/tflow/third_party/tfpb"
)

// The operands of an op under test. Any other Go value is a literal.
type (
	// data is fed, with those dimensions and the type under test.
	data []int64
	// indices are fed as int32, and flags as bool.
	indices []int64
	flags   []int64
	// list is an argument that takes several tensors.
	list []any
	// literal and frozen are constants of the type under test.
	literal float64
	frozen  float64
	// unfrozen is the handle of a variable that stays one, with those dimensions.
	unfrozen []int64
)

// A use is an op with its operands. It may be an operand itself.
type use struct {
	op       string
	attrs    map[string]any
	operands []any
}

// elementType, as an attribute, stands for the type under test.
type elementType struct{}

// A sweepGraph is a small model with one op under test.
type sweepGraph struct {
	t     *testing.T
	scope *op.Scope
	dtype tf.DataType
	// inputs are the placeholders, with the operand that each stands for.
	inputs   []tf.Output
	operands []any
	// assignments give the variables their values, and frozen has those that are to be frozen.
	assignments []*tf.Operation
	frozen      map[string]*tfpb.TensorProto
}

func (g *sweepGraph) add(u use) *tf.Operation {
	spec := tf.OpSpec{Type: u.op, Attrs: map[string]any{}}
	for name, value := range u.attrs {
		if spec.Attrs[name] = value; value == (elementType{}) {
			spec.Attrs[name] = g.dtype
		}
	}
	for _, operand := range u.operands {
		spec.Input = append(spec.Input, g.operand(operand))
	}
	operation := g.scope.AddOperation(spec)
	require.NoError(g.t, g.scope.Err())
	return operation
}

func (g *sweepGraph) operand(operand any) tf.Input {
	fed := func(dtype tf.DataType, dims []int64) tf.Output {
		input := op.Placeholder(g.scope, dtype, op.PlaceholderShape(tf.MakeShape(dims...)))
		g.inputs, g.operands = append(g.inputs, input), append(g.operands, operand)
		return input
	}
	switch operand := operand.(type) {
	case data:
		return fed(g.dtype, operand)
	case indices:
		return fed(tf.Int32, operand)
	case flags:
		return fed(tf.Bool, operand)
	case list:
		var outputs tf.OutputList
		for _, item := range operand {
			outputs = append(outputs, g.operand(item).(tf.Output))
		}
		return outputs
	case literal:
		return op.Const(g.scope, g.filled(nil, func(int) float64 { return float64(operand) }))
	case frozen:
		value := g.filled(nil, func(int) float64 { return float64(operand) })
		name, handle := g.variable(value)
		var err error
		g.frozen[name], err = value.Proto()
		require.NoError(g.t, err)
		return op.ReadVariableOp(g.scope, handle, g.dtype)
	case unfrozen:
		_, handle := g.variable(g.filled(operand, func(i int) float64 { return float64(i % 100) }))
		return handle
	case use:
		return g.add(operand).Output(0)
	default:
		return op.Const(g.scope, operand)
	}
}

func (g *sweepGraph) filled(dims []int64, element func(int) float64) *tf.Tensor {
	tensor := tensorOf(g.t, g.dtype, dims, element)
	g.t.Cleanup(func() { _ = tensor.Close() })
	return tensor
}

func (g *sweepGraph) variable(value *tf.Tensor) (name string, handle tf.Output) {
	name = fmt.Sprint("variable", len(g.assignments))
	handle = op.VarHandleOp(g.scope, g.dtype, tf.MakeShape(value.Shape()...), op.VarHandleOpSharedName(name))
	g.assignments = append(g.assignments, op.AssignVariableOp(g.scope, handle, op.Const(g.scope, value)))
	return name, handle
}

// A subject is one session with three ways to compute the same outputs.
type subject struct {
	op       string
	session  *tf.Session
	inputs   []tf.Output
	operands []any
	// hasConstant says that one operand of an elementwise op is a constant.
	hasConstant bool
	// compiled is nil if nothing could be compiled, and notCompiled says why anything was not.
	plain, frozen, compiled []tf.Output
	notCompiled             []string
}

// newSubject rewrites a graph of u by the rules that ruleOf gives.
func newSubject(t *testing.T, u use, dtype tf.DataType, ruleOf func(string) graphdef.XLARule) *subject {
	g := &sweepGraph{t: t, scope: op.NewScope(), dtype: dtype, frozen: map[string]*tfpb.TensorProto{}}
	defer g.scope.Graph().Close()
	signature := &tfpb.SignatureDef{Inputs: map[string]*tfpb.TensorInfo{}, Outputs: map[string]*tfpb.TensorInfo{}}
	info := func(o tf.Output) *tfpb.TensorInfo {
		return &tfpb.TensorInfo{Encoding: &tfpb.TensorInfo_Name{Name: fmt.Sprint(o.Op.Name(), ":", o.Index)}}
	}
	operation := g.add(u)
	for i := range operation.NumOutputs() {
		if i == 0 || u.attrs["is_training"] == nil { // The other outputs of a batch normalisation are for training.
			signature.Outputs[fmt.Sprint(i)] = info(op.Identity(g.scope, operation.Output(i)))
		}
	}
	for i, input := range g.inputs {
		signature.Inputs[fmt.Sprintf("%03d", i)] = info(input)
	}
	def, err := g.scope.Graph().GraphDef(tf.GraphDefOptions{})
	require.NoError(t, err)
	model, err := Open(&tfpb.MetaGraphDef{GraphDef: def, SignatureDef: map[string]*tfpb.SignatureDef{"s": signature}}, g.scope.Graph().OpDef)
	require.NoError(t, err)
	model.XLARuleOf = ruleOf
	rewritten := model.Start("s")
	require.NoError(t, rewritten.Apply(Freeze(g.frozen), HideValues))
	err = rewritten.Apply(Compile([]map[string][]int64{{}}))
	s := &subject{op: u.op, operands: g.operands, notCompiled: rewritten.NotCompiled}
	if err != nil {
		s.notCompiled = []string{err.Error()}
	}

	meta, graph := rewritten.MetaGraph(tf.Version()), tf.NewGraph()
	t.Cleanup(func() { _ = graph.Close() })
	serialized, err := proto.Marshal(meta.GetGraphDef())
	require.NoError(t, err)
	require.NoError(t, graph.Import(serialized, ""))
	find := func(names ...string) (outputs []tf.Output) {
		for _, name := range names {
			output, err := graph.AsOutput(name)
			require.NoError(t, err)
			outputs = append(outputs, output)
		}
		return outputs
	}
	frozenNames := graphdef.TensorNames(meta.GetSignatureDef()["s"].GetOutputs())
	s.inputs, s.plain = find(graphdef.TensorNames(signature.Inputs)...), find(graphdef.TensorNames(signature.Outputs)...)
	s.frozen = find(frozenNames...)
	functions, err := compiledfunc.Read(meta)
	require.NoError(t, err)
	for _, function := range functions {
		for _, name := range frozenNames {
			s.compiled = append(s.compiled, find(function.Outputs[name])...)
		}
	}
	s.session, err = tf.NewSession(graph, &tf.SessionOptions{InterOpThreads: -1})
	require.NoError(t, err)
	t.Cleanup(func() { _ = s.session.Close() })
	for _, assignment := range g.assignments {
		_, err := s.session.Run(nil, nil, []*tf.Operation{graph.Operation(assignment.Name())})
		require.NoError(t, err)
	}
	return s
}

// tensorOf converts each element to dtype. One that an integer type has no room for wraps around.
func tensorOf(t *testing.T, dtype tf.DataType, dims []int64, element func(int) float64) *tf.Tensor {
	tensor, err := tf.Zeros(dtype, dims...)
	require.NoError(t, err)
	elements := make([]float64, tensor.NumElements())
	for i := range elements {
		elements[i] = element(i)
	}
	require.NoError(t, codecs[dtype].write(tensor, elements))
	return tensor
}

// A codec moves a tensor's elements from and to float64.
type codec struct {
	write func(*tf.Tensor, []float64) error
	read  func(*tf.Tensor) ([]float64, error)
}

var codecs = map[tf.DataType]codec{
	tf.Float: floatCodec[float32](), tf.Half: floatCodec[float32](), tf.Bfloat16: floatCodec[float32](), tf.Double: floatCodec[float64](),
	tf.Int8: integerCodec[int8](), tf.Int16: integerCodec[int16](), tf.Int32: integerCodec[int32](), tf.Int64: integerCodec[int64](),
	tf.Uint8: integerCodec[uint8](),
	tf.Bool:  codecOf(func(x float64) bool { return x != 0 }, func(b bool) float64 { return map[bool]float64{true: 1}[b] }),
}

func floatCodec[T float32 | float64]() codec {
	return codecOf(func(x float64) T { return T(x) }, func(x T) float64 { return float64(x) })
}

func integerCodec[T int8 | int16 | int32 | int64 | uint8]() codec {
	return codecOf(func(x float64) T {
		if x >= 1<<63 {
			largest := int64(1<<63 - 1) // A float64 cannot hold it.
			return T(largest)
		}
		return T(int64(x))
	}, func(x T) float64 { return float64(x) })
}

func codecOf[T tf.Element](from func(float64) T, to func(T) float64) codec {
	return codec{
		write: func(t *tf.Tensor, elements []float64) error { return tf.Fill(t, convert(elements, from)) },
		read: func(t *tf.Tensor) ([]float64, error) {
			elements, err := tf.ToSlice[T](t)
			return convert(elements, to), err
		},
	}
}

func convert[A, B any](items []A, f func(A) B) []B {
	converted := slices.Grow([]B(nil), len(items))
	for _, item := range items {
		converted = append(converted, f(item))
	}
	return converted
}
