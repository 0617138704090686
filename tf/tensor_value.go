package tf

import (
	"reflect"
	"unsafe"

	"github.com/tflow-go/tflow/internal/native/capi"
)

// maxEmptyRows bounds the slices that Value builds for a tensor with no
// elements, whose shape alone could ask for more than any memory.
const maxEmptyRows = 1 << 24

// NewTensor converts a Go value to a tensor. The value is a scalar of an
// [Element] type, or slices or arrays of one, nested to any depth, whose rows
// have equal lengths. Here a []byte is a vector of uint8; to feed bytes as
// strings, use [FromSlice], which is also faster.
func NewTensor(value any) (*Tensor, error) {
	return finishTensor(allocateValue(reflect.ValueOf(value)))
}

func allocateValue(v reflect.Value) (capi.TensorInfo, error) {
	dt, dims, err := inspectValue(v)
	if err != nil {
		return capi.TensorInfo{}, err
	}
	if _, err := checkAllocation(dt, dims); err != nil {
		return capi.TensorInfo{}, err
	}
	if v.Kind() != reflect.Slice {
		// Rows are read by address, and only a slice's elements have one.
		boxed := reflect.New(v.Type()).Elem()
		boxed.Set(v)
		v = boxed
	}
	if dt == String {
		var values []string
		err := eachRow(v, dims, 0, func(row unsafe.Pointer, n int) { values = append(values, unsafe.Slice((*string)(row), n)...) })
		if err != nil {
			return capi.TensorInfo{}, err
		}
		return allocateStrings(dims, values)
	}
	info, err := allocate(dt, dims)
	if err != nil {
		return info, err
	}
	rest := bytesOf(&info)
	err = eachRow(v, dims, 0, func(row unsafe.Pointer, n int) { rest = rest[copy(rest, unsafe.Slice((*byte)(row), n*dt.Size())):] })
	if err == nil {
		err = checkNibbles(dt, bytesOf(&info))
	}
	if err != nil {
		info.Tensor.Delete()
	}
	return info, err
}

// inspectValue takes the dtype from v's type and the dimensions from its first rows.
func inspectValue(v reflect.Value) (DataType, []int64, error) {
	if !v.IsValid() {
		return 0, nil, invalidf("the value is nil")
	}
	var dims []int64
	t, row := v.Type(), v
	for ; t.Kind() == reflect.Slice || t.Kind() == reflect.Array; t = t.Elem() {
		size := 0
		switch {
		case len(dims) == maxRank:
			return 0, nil, invalidf("the value is nested more than %d deep", maxRank)
		case row.IsValid():
			size = row.Len()
		case t.Kind() == reflect.Array:
			size = t.Len()
		}
		dims = append(dims, int64(size))
		if row.IsValid() && size > 0 {
			row = row.Index(0)
		} else {
			row = reflect.Value{}
		}
	}
	dt := dtypeOfGoType(t)
	if dt == 0 {
		return 0, nil, invalidf("a %v is not a number, bool or string, nor slices or arrays of one", v.Type())
	}
	return dt, dims, nil
}

// eachRow visits the memory of v's innermost rows, and checks their lengths.
func eachRow(v reflect.Value, dims []int64, depth int, visit func(row unsafe.Pointer, n int)) error {
	if depth == len(dims) {
		visit(v.Addr().UnsafePointer(), 1)
		return nil
	}
	n := v.Len()
	if int64(n) != dims[depth] {
		return invalidf("rows of dimension %d have lengths %d and %d; for uneven rows use NewRagged", depth, dims[depth], n)
	}
	if depth == len(dims)-1 && n > 0 {
		visit(v.Index(0).Addr().UnsafePointer(), n)
		return nil
	}
	for i := range n {
		if err := eachRow(v.Index(i), dims, depth+1, visit); err != nil {
			return err
		}
	}
	return nil
}

// Value returns a copy of the tensor as a scalar or as nested slices, of the
// type that [TypeOf] gives. A ragged tensor gives rows of uneven length, and a
// sparse one its stored values.
//
// It returns nil for a tensor that is closed or has no host values. [ToSlice]
// reports those as errors, and is faster.
func (t *Tensor) Value() any {
	b, err := t.acquire()
	if err != nil {
		return nil
	}
	defer b.Release()
	dt, count := t.DataType(), int(b.count())
	var value reflect.Value
	switch element := dt.elementType(); {
	case element == nil:
		return nil
	case dt == String:
		value = reflect.ValueOf(goStrings(b))
	default:
		value = reflect.MakeSlice(reflect.SliceOf(element), count, count)
		raw := unsafe.Slice((*byte)(value.UnsafePointer()), count*dt.Size())
		copy(raw, b.bytes())
		widenNibbles(dt, raw)
	}
	if len(b.shape) == 0 {
		return value.Index(0).Interface()
	}
	for d := len(b.shape) - 1; d > 0; d-- {
		rows, err := countElements(b.shape[:d])
		if err != nil || count == 0 && rows > maxEmptyRows {
			return nil
		}
		value = groupRows(value, int(rows), func(i int) int { return i * int(b.shape[d]) })
	}
	if t.Layout() == Ragged {
		all := t.state.composite.rowSplits
		for d := len(all) - 1; d >= 0; d-- {
			value = groupRows(value, len(all[d])-1, func(i int) int { return int(all[d][i]) })
		}
	}
	return value.Interface()
}

// groupRows cuts items into rows, of which row i begins at start(i).
func groupRows(items reflect.Value, rows int, start func(int) int) reflect.Value {
	grouped := reflect.MakeSlice(reflect.SliceOf(items.Type()), rows, rows)
	for i := range rows {
		end := start(i + 1)
		grouped.Index(i).Set(items.Slice3(start(i), end, end))
	}
	return grouped
}
