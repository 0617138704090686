package tf

import (
	"slices"

	"github.com/tflow-go/tflow/internal/native/capi"
	"github.com/tflow-go/tflow/internal/status"
)

// ConcatRows joins dense tensors along their first dimension, copying each
// straight into the result. They must agree in dtype and in all other
// dimensions, and they stay the caller's.
func ConcatRows(parts ...*Tensor) (*Tensor, error) {
	t, err := concatRows(parts)
	return t, fail("concatenate rows", err)
}

func concatRows(parts []*Tensor) (*Tensor, error) {
	if len(parts) == 0 {
		return nil, invalidf("there are no tensors")
	}
	held := make([]*buffer, 0, 128) // A constant capacity keeps most lists off the heap.
	defer func() {
		for _, b := range held {
			b.Release()
		}
	}()
	dt, rows := parts[0].DataType(), int64(0)
	for i, part := range parts {
		b, err := part.acquireRows()
		if err != nil {
			return nil, status.Wrapf(err, "tensor %d", i)
		}
		held = append(held, b)
		if part.DataType() != dt || !slices.Equal(b.shape[1:], held[0].shape[1:]) {
			return nil, invalidf("tensor %d is %v and tensor 0 is %v, but only their first dimensions may differ", i, part, parts[0])
		}
		rows += b.shape[0]
		if rows < 0 { // Empty tensors can have any number of rows.
			return nil, invalidf("the tensors have more rows together than int64 holds")
		}
	}
	dims := slices.Clone(held[0].shape)
	dims[0] = rows
	if dt == String {
		var elements [][]byte
		for _, b := range held {
			elements = append(elements, b.strings()...)
		}
		return newStrings(dims, elements)
	}
	joined, raw, err := newUnfilled(dt, dims)
	if err != nil {
		return nil, err
	}
	for _, b := range held {
		raw = raw[copy(raw, b.bytes()):]
	}
	return joined, nil
}

// SplitRows cuts a dense tensor along its first dimension, into new tensors
// that have the given numbers of rows. It copies each straight from t, which
// stays the caller's. Rows that are left over, such as padding, are dropped.
func SplitRows(t *Tensor, rows ...int64) ([]*Tensor, error) {
	parts, err := splitRows(t, rows)
	return parts, fail("split rows", err)
}

func splitRows(t *Tensor, rows []int64) ([]*Tensor, error) {
	b, err := t.acquireRows()
	if err != nil {
		return nil, err
	}
	defer b.Release()
	left := b.shape[0]
	for _, count := range rows {
		if count < 0 || count > left {
			return nil, invalidf("a tensor of %d rows cannot be split into %v", b.shape[0], slices.Clone(rows))
		}
		left -= count
	}

	dt, dims := t.DataType(), slices.Clone(b.shape)
	var elements [][]byte
	if dt == String {
		elements = b.strings()
	}
	raw, rowElements := b.bytes(), b.count()/max(b.shape[0], 1)
	parts := make([]*Tensor, len(rows))
	for i, count := range rows {
		dims[0] = count
		if dt == String {
			parts[i], err = newStrings(dims, elements[:count*rowElements])
			elements = elements[count*rowElements:]
		} else {
			var own []byte
			parts[i], own, err = newUnfilled(dt, dims)
			raw = raw[copy(own, raw):]
		}
		if err != nil {
			closeAll(parts)
			return nil, err
		}
	}
	return parts, nil
}

// acquireRows is acquire for a tensor that must be made of rows of host values.
func (t *Tensor) acquireRows() (*buffer, error) {
	b, err := t.acquire()
	if err != nil {
		return nil, err
	}
	if t.Layout() != Dense || len(b.shape) == 0 || t.DataType().elementType() == nil {
		b.Release()
		return nil, invalidf("it is %v, but only dense numbers and strings of rank 1 or more have rows", t)
	}
	return b, nil
}

// newStrings copies elements straight from the memory of other tensors, which the caller holds.
func newStrings(dims []int64, elements [][]byte) (*Tensor, error) {
	info, err := allocateStrings[string](dims, nil)
	if err != nil {
		return nil, err
	}
	capi.CopyNativeStrings(info.Data(), elements)
	return adoptTensor(&info), nil
}
