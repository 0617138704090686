package autodiff

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/tflow-go/tflow/internal/status"
	"github.com/tflow-go/tflow/third_party/tfpb"
)

// builder makes the gradients of one node. Its first error stays, and turns
// later calls into no-ops.
type builder struct {
	Node
	i       int     // which input is being differentiated
	x, y, g *Tensor // that input, the first output, and the first output's gradient

	built  map[string][]*Tensor // so that the inputs' gradients share their common terms
	pieces []*Tensor            // results that serve every item of a list input
	err    error
}

func (b *builder) fail(err error) *Tensor {
	b.err = cmp.Or(b.err, err)
	return &Tensor{}
}

// refuse reports a case for which the rule would be wrong.
func (b *builder) refuse(what string) *Tensor {
	return b.fail(status.Errorf(status.Unimplemented, "there is none for %s", what))
}

func (b *builder) at(tensors []*Tensor, i int) *Tensor {
	if b.err != nil || b.Add == nil && tensors == nil {
		return &Tensor{}
	}
	if i < 0 || i >= len(tensors) {
		return b.fail(status.Errorf(status.InvalidArgument, "it needs other inputs or outputs than the operation has"))
	}
	return tensors[i]
}

func (b *builder) in(i int) *Tensor  { return b.at(b.Inputs, i) }
func (b *builder) out(i int) *Tensor { return b.at(b.Outputs, i) }

// grad returns the gradient of an output, with zeros where none arrives.
func (b *builder) grad(i int) *Tensor {
	if g := b.at(b.Grads, i); g != nil {
		return g
	}
	return b.op("ZerosLike", b.out(i))
}

func (b *builder) allGrads() []*Tensor {
	grads := make([]*Tensor, len(b.Grads))
	for i := range grads {
		grads[i] = b.grad(i)
	}
	return grads
}

func attr[T any](b *builder, name string) T {
	value, err := b.Attr(name)
	typed, ok := value.(T)
	if !ok {
		b.fail(cmp.Or(err, status.Errorf(status.InvalidArgument, "attribute %q is a %T, not a %T", name, value, typed)))
	}
	return typed
}

// attrs copies some of the node's attributes.
func (b *builder) attrs(names ...string) Attrs {
	attrs := Attrs{}
	for _, name := range names {
		attrs[name] = attr[any](b, name)
	}
	return attrs
}

// op adds an operation and returns its first output. An argument is Attrs or an operand.
func (b *builder) op(opType string, args ...any) *Tensor { return b.nth(0, opType, args...) }

func (b *builder) nth(output int, opType string, args ...any) *Tensor {
	return b.at(b.outputs(opType, args...), output)
}

func (b *builder) outputs(opType string, args ...any) []*Tensor {
	if b.Add == nil {
		return nil
	}
	var attrs Attrs
	var inputs []any
	key := []byte(opType)
	for _, arg := range args {
		switch arg := arg.(type) {
		case Attrs:
			attrs, key = arg, fmt.Append(key, arg)
		case []*Tensor:
			inputs, key = append(inputs, arg), fmt.Append(key, arg)
		default:
			t := b.operand(arg)
			inputs, key = append(inputs, t), fmt.Appendf(key, " %p", t)
		}
	}
	return b.once(string(key), opType, attrs, inputs)
}

func (b *builder) once(key, opType string, attrs Attrs, inputs []any) []*Tensor {
	if b.Add != nil && b.err == nil && b.built[key] == nil {
		b.built[key], b.err = b.Add(opType, attrs, inputs)
	}
	return b.built[key]
}

// operand takes a *Tensor; an int or []int32 for an int32 constant; or a
// float64 for a constant of the type of b.x.
func (b *builder) operand(value any) *Tensor {
	switch v := value.(type) {
	case int:
		return b.constant(v, &tfpb.TensorProto{Dtype: tfpb.DataType_DT_INT32, IntVal: []int32{int32(v)}})
	case []int32:
		shape := &tfpb.TensorShapeProto{Dim: []*tfpb.TensorShapeProto_Dim{{Size: int64(len(v))}}}
		return b.constant(v, &tfpb.TensorProto{Dtype: tfpb.DataType_DT_INT32, IntVal: v, TensorShape: shape})
	case float64:
		return b.like(b.constant(v, &tfpb.TensorProto{Dtype: tfpb.DataType_DT_DOUBLE, DoubleVal: []float64{v}}), b.x)
	}
	return value.(*Tensor)
}

func (b *builder) constant(value any, tensor *tfpb.TensorProto) *Tensor {
	attrs := Attrs{"dtype": typeAttr(tensor.GetDtype()), "value": &tfpb.AttrValue{Value: &tfpb.AttrValue_Tensor{Tensor: tensor}}}
	return b.at(b.once(fmt.Sprintf("%T %[1]v", value), "Const", attrs, nil), 0)
}

func typeAttr(dtype tfpb.DataType) *tfpb.AttrValue {
	return &tfpb.AttrValue{Value: &tfpb.AttrValue_Type{Type: dtype}}
}

func (b *builder) list(operands ...any) []*Tensor {
	list := make([]*Tensor, len(operands))
	for i, operand := range operands {
		list[i] = b.operand(operand)
	}
	return list
}

func (b *builder) add(x, y any) *Tensor { return b.op("AddV2", x, y) }
func (b *builder) sub(x, y any) *Tensor { return b.op("Sub", x, y) }
func (b *builder) mul(x, y any) *Tensor { return b.op("Mul", x, y) }
func (b *builder) div(x, y any) *Tensor { return b.op("RealDiv", x, y) }
func (b *builder) neg(x any) *Tensor    { return b.op("Neg", x) }
func (b *builder) square(x any) *Tensor { return b.op("Square", x) }

func (b *builder) where(condition, x, y any) *Tensor { return b.op("SelectV2", condition, x, y) }

func (b *builder) cast(t *Tensor, dtype tfpb.DataType) *Tensor {
	return b.op("Cast", t, Attrs{"DstT": typeAttr(dtype)})
}

func (b *builder) like(t, model *Tensor) *Tensor { return b.cast(t, model.DType) }
func (b *builder) int32(t *Tensor) *Tensor       { return b.cast(t, tfpb.DataType_DT_INT32) }
func (b *builder) int64(t *Tensor) *Tensor       { return b.cast(t, tfpb.DataType_DT_INT64) }

func (t *Tensor) isComplex() bool {
	return t.DType == tfpb.DataType_DT_COMPLEX64 || t.DType == tfpb.DataType_DT_COMPLEX128
}

// conj conjugates t, which has the type of b.x.
func (b *builder) conj(t *Tensor) *Tensor {
	if b.x.isComplex() {
		return b.op("Conj", t)
	}
	return t
}

// chain multiplies the incoming gradient by a derivative.
func (b *builder) chain(derivative *Tensor) *Tensor { return b.mul(b.g, b.conj(derivative)) }

func (t *Tensor) hasStaticShape() bool {
	return t.Dims != nil && !slices.ContainsFunc(t.Dims, func(size int64) bool { return size < 0 || size > math.MaxInt32 })
}

func (b *builder) shape(t *Tensor) *Tensor {
	switch {
	case t.DType == tfpb.DataType_DT_RESOURCE:
		return b.op("VariableShape", t)
	case !t.hasStaticShape():
		return b.op("Shape", t)
	}
	dims := make([]int32, len(t.Dims))
	for i, size := range t.Dims {
		dims[i] = int32(size)
	}
	return b.operand(dims)
}

func (b *builder) rank(t *Tensor) *Tensor { return b.op("Size", b.shape(t)) }

// axis turns axes of t, which may count from the end, into int32s that do not.
func (b *builder) axis(axes, t *Tensor) *Tensor {
	return b.op("FloorMod", b.int32(axes), b.op("Maximum", b.rank(t), 1))
}

func (b *builder) flat(t any) *Tensor        { return b.op("Reshape", t, []int32{-1}) }
func (b *builder) count(n any) *Tensor       { return b.op("Range", 0, n, 1) }
func (b *builder) join(parts ...any) *Tensor { return b.op("ConcatV2", b.list(parts...), 0) }

// span returns vector[from:to].
func (b *builder) span(vector *Tensor, from, to any) *Tensor {
	return b.op("StridedSlice", vector, b.flat(from), b.flat(to), []int32{1})
}

// reshaped gives t the shape of b.x.
func (b *builder) reshaped(t *Tensor) *Tensor { return b.op("Reshape", t, b.shape(b.x)) }

// sumToInput sums t over the axes along which b.x was broadcast to t's shape.
func (b *builder) sumToInput(t *Tensor) *Tensor {
	return b.reshaped(b.op("Sum", t, b.op("BroadcastGradientArgs", b.shape(b.x), b.shape(t))))
}

// unbroadcast is sumToInput for a t with the shape of the first output.
func (b *builder) unbroadcast(t *Tensor) *Tensor {
	if b.x.hasStaticShape() && b.y.Dims != nil && slices.Equal(b.x.Dims, b.y.Dims) {
		return t
	}
	return b.sumToInput(t)
}

// each makes a rule from one for each input. Nil stands for an input with no gradient.
func each(inputs ...rule) rule {
	return func(b *builder) *Tensor {
		if b.i >= len(inputs) || inputs[b.i] == nil {
			return nil
		}
		return inputs[b.i](b)
	}
}

func passOn(b *builder) *Tensor { return b.g }
func zeros(b *builder) *Tensor  { return b.op("ZerosLike", b.x) }
