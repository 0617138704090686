package train

import (
	"math"
	"slices"

	"github.com/tflow-go/tflow/internal/codec/element"
	"github.com/tflow-go/tflow/internal/status"
	"github.com/tflow-go/tflow/tf"
	"github.com/tflow-go/tflow/tf/op"
)

// One operation without a kernel fails every run of a session, so dtypes are
// checked against these lists as the graph is built.
var (
	floats          = []tf.DataType{tf.Half, tf.Bfloat16, tf.Float, tf.Double}
	floatsOrComplex = append(slices.Clip(floats), tf.Complex64, tf.Complex128)
	numbers         = append(slices.Clip(floatsOrComplex), tf.Int8, tf.Int16, tf.Int32, tf.Int64, tf.Uint8, tf.Uint16, tf.Uint32, tf.Uint64)
	storable        = append(slices.Clip(numbers), tf.Bool, tf.String)
)

func invalidf(format string, args ...any) error {
	return status.Errorf(tf.InvalidArgument, format, args...)
}

// accept records the first of the errors in the scope, and reports whether building can go on.
func accept(s *op.Scope, action string, errs ...error) bool {
	for _, err := range errs {
		s.UpdateErr("train."+action, err)
	}
	return s.Err() == nil
}

// expect returns an error unless ok.
func expect(ok bool, format string, args ...any) error {
	if ok {
		return nil
	}
	return invalidf(format, args...)
}

func checkDType(dtype tf.DataType, accepted []tf.DataType) error {
	return expect(slices.Contains(accepted, dtype), "the dtype is %v, and must be one of %v", dtype, accepted)
}

func checkFinite(name string, value float64) error {
	return expect(math.Abs(value) <= math.MaxFloat64, "%s is %v, and must be finite", name, value)
}

func checkPositive(name string, value float64) error {
	return expect(value > 0 && value <= math.MaxFloat64, "%s is %v, and must be finite and above 0", name, value)
}

func checkNotNegative(name string, value float64) error {
	return expect(value >= 0 && value <= math.MaxFloat64, "%s is %v, and must be finite and 0 or more", name, value)
}

// checkShape keeps the product of the sizes, and so that of any of them, within int64.
func checkShape(shape []int64) error {
	count := int64(1)
	for _, size := range shape {
		if size < 0 || size > math.MaxInt64/count {
			return invalidf("the shape is %v: sizes must not be negative, nor overflow when multiplied", shape)
		}
		count *= max(size, 1)
	}
	return nil
}

func product(sizes []int64) int64 {
	count := int64(1)
	for _, size := range sizes {
		count *= size
	}
	return count
}

// compatible reports whether one tensor could have both shapes.
func compatible(a, b tf.Shape) bool {
	x, errA := a.ToSlice()
	y, errB := b.ToSlice()
	return errA != nil || errB != nil || slices.EqualFunc(x, y, func(m, n int64) bool { return m == n || m < 0 || n < 0 })
}

// constant adds value, converted to dtype.
func constant(s *op.Scope, value any, dtype tf.DataType) tf.Output {
	t, err := element.Convert(value, dtype)
	accept(s, "Constant", err)
	defer t.Close()
	return op.Const(s, t)
}

// group adds an operation that waits for others.
func group(s *op.Scope, name string, operations ...*tf.Operation) *tf.Operation {
	return s.AddOperation(tf.OpSpec{Type: "NoOp", Name: name, ControlDependencies: operations})
}

// ancestors returns the roots and all that they wait for, not looking behind
// the operations that stop reports.
func ancestors(stop func(*tf.Operation) bool, roots ...*tf.Operation) map[*tf.Operation]bool {
	seen := map[*tf.Operation]bool{}
	for pending := slices.Clone(roots); len(pending) > 0; {
		next := pending[len(pending)-1]
		pending = pending[:len(pending)-1]
		if seen[next] {
			continue
		}
		seen[next] = true
		if stop != nil && stop(next) {
			continue
		}
		for _, input := range next.Inputs() {
			pending = append(pending, input.Op)
		}
		pending = append(pending, next.ControlInputs()...)
	}
	return seen
}
