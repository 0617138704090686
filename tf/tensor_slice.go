package tf

import (
	"bytes"
	"reflect"
	"slices"

	"github.com/tflow-go/tflow/internal/native/capi"
	"github.com/tflow-go/tflow/internal/status"
)

// FromSlice returns a tensor with a copy of data, in row-major order. One size
// may be -1, to be worked out from len(data). No dims means a scalar.
func FromSlice[T Element](data []T, dims ...int64) (*Tensor, error) {
	dims, err := fitShape(dims, int64(len(data)))
	if err != nil {
		return nil, fail("new tensor", err)
	}
	dt := DataTypeOf[T]()
	if dt == String || dt == Int4 || dt == Uint4 {
		return finishTensor(allocateSlice(data, dims))
	}
	t, raw, err := newUnfilled(dt, dims)
	copy(raw, castSlice[byte](data))
	return t, fail("new tensor", err)
}

// Scalar returns a tensor of rank 0.
func Scalar[T Element](value T) (*Tensor, error) { return FromSlice([]T{value}) }

func allocateSlice[T Element](data []T, dims []int64) (capi.TensorInfo, error) {
	switch values := any(data).(type) {
	case []string:
		return allocateStrings(dims, values)
	case [][]byte:
		return allocateStrings(dims, values)
	}
	return allocateCopy(DataTypeOf[T](), dims, castSlice[byte](data))
}

// ToSlice returns a copy of the tensor's values, in row-major order. T must
// match its dtype, except that float32 also reads float16, bfloat16 and float8.
func ToSlice[T Element](t *Tensor) ([]T, error) {
	b, err := t.acquire()
	if err != nil {
		return nil, fail("read tensor", err)
	}
	defer b.Release()
	dt := t.DataType()
	if want := DataTypeOf[T](); want != dt {
		if converter, ok := narrowFloats[dt]; ok && want == Float {
			return any(converter.widen(b.bytes())).([]T), nil
		}
		return nil, fail("read tensor", wrongElement[T](dt))
	}
	switch any((*T)(nil)).(type) {
	case *string:
		return any(goStrings(b)).([]T), nil
	case *[]byte:
		return any(mapSlice(b.strings(), bytes.Clone)).([]T), nil
	}
	values := slices.Clone(castSlice[T](b.bytes()))
	widenNibbles(dt, castSlice[byte](values))
	return values, nil
}

func goStrings(b *buffer) []string {
	return mapSlice(b.strings(), func(s []byte) string { return string(s) })
}

// View returns the tensor's own memory as a slice, with no copy.
//
// The slice is valid until the tensor is closed, and using it later can crash
// the process. The collector never frees a viewed tensor, so it must be closed.
// Write through a view only to a tensor that you made, and not during a run
// that reads it: an output may share memory with the model or with an input.
// Strings and four-bit integers have no view.
func View[T Element](t *Tensor) ([]T, error) {
	var view []T
	err := t.change(func(b *buffer) error {
		switch dt := t.DataType(); {
		case dt == String || dt == Int4 || dt == Uint4:
			return invalidf("%v tensors have no view; use ToSlice and Fill", dt)
		case dt != DataTypeOf[T]():
			return wrongElement[T](dt)
		}
		t.state.viewed = true
		b.pin()
		view = castSlice[T](b.bytes())
		return nil
	})
	return view, fail("view tensor", err)
}

// Fill overwrites all of a tensor's values, so that one input serves many
// calls. T is as for [ToSlice]; float32 values are rounded to narrower floats.
//
// It writes in place, unless something else still reads that memory, such as a
// cancelled run or an output that passed the input through. Then the tensor
// moves to new memory, or, if it has a view, Fill fails.
func Fill[T Element](t *Tensor, data []T) error {
	return fail("fill tensor", t.change(func(b *buffer) error {
		dt := t.DataType()
		if count := b.count(); count != int64(len(data)) {
			return invalidf("the tensor holds %d elements, but there are %d", count, len(data))
		}
		if have := DataTypeOf[T](); have != dt {
			if converter, ok := narrowFloats[dt]; ok && have == Float {
				return t.state.overwrite(b, converter.narrow(castSlice[float32](data)))
			}
			return wrongElement[T](dt)
		}
		if dt == String {
			return t.state.replace(allocateSlice(data, b.shape))
		}
		return t.state.overwrite(b, castSlice[byte](data))
	}))
}

func (s *tensorState) overwrite(b *buffer, raw []byte) error {
	if err := checkNibbles(s.dtype, raw); err != nil || len(raw) == 0 {
		return err
	}
	switch {
	case b.Users() == 1 && !b.isShared():
		copy(b.bytes(), raw)
		return nil
	case s.viewed:
		return status.Errorf(FailedPrecondition, "the tensor has a view, and a run or another tensor shares its memory")
	}
	return s.replace(allocateCopy(s.dtype, b.shape, raw))
}

func wrongElement[T Element](dt DataType) error {
	if dt.elementType() == nil {
		return invalidf("%v tensors have no host values", dt)
	}
	return invalidf("the tensor is %v, whose Go type is %v, not %v", dt, dt.elementType(), reflect.TypeFor[T]())
}
