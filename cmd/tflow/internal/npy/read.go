package npy

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/tflow-go/tflow/internal/codec/element"
	"github.com/tflow-go/tflow/tf"
)

// nativeStringBytes is what a string takes in a tensor, before its contents.
const nativeStringBytes = 24

// Decode reads a .npy file as a tensor of the given dtype. Floats are rounded
// to a narrower dtype; a value that overflows it, or is no whole number where
// one is needed, is an error.
func Decode(data []byte, dtype tf.DataType) (*tf.Tensor, error) {
	t, err := decode(data, dtype)
	if err != nil {
		return nil, fmt.Errorf("npy: read: %w", err)
	}
	return t, nil
}

func decode(data []byte, dtype tf.DataType) (*tf.Tensor, error) {
	h, data, err := parse(data)
	if err != nil {
		return nil, err
	}
	to, err := element.Of(dtype)
	if err != nil {
		return nil, err
	}
	if (to.Class == element.String) != (h.kind.Class == element.String) {
		return nil, to.Misfit(fmt.Sprintf("an array of %v", h.kind.DType))
	}
	size := int64(to.Size)
	if to.Class == element.String {
		size = nativeStringBytes
	}
	if h.count*size > MaxBytes {
		return nil, fmt.Errorf("a %v tensor of shape %v is over the limit of %d bytes", dtype, h.shape, MaxBytes)
	}
	data = h.toLittleEndian(h.toRowMajor(data))
	values := element.Values{Type: to}
	switch {
	case to.Class == element.String:
		values.Strings, err = h.strings(data)
	case to == h.kind && to.Class != element.Bool: // NumPy takes any non-zero byte for true.
		values.Raw = data
	default:
		values.Raw, err = h.convert(data, to)
	}
	if err != nil {
		return nil, err
	}
	return values.Tensor(h.shape)
}

func (h *header) toRowMajor(data []byte) []byte {
	if !h.fortran || len(data) == 0 {
		return data
	}
	// Axes of size 1 do not affect the order, and would slow every step.
	shape := slices.DeleteFunc(slices.Clone(h.shape), func(size int64) bool { return size == 1 })
	strides, index := make([]int64, len(shape)), make([]int64, len(shape))
	stride := h.itemSize
	for axis, size := range shape {
		strides[axis], stride = stride, stride*size
	}
	ordered := make([]byte, 0, len(data))
	for offset := int64(0); len(ordered) < len(data); {
		ordered = append(ordered, data[offset:offset+h.itemSize]...)
		for axis := len(shape) - 1; axis >= 0; axis-- {
			offset += strides[axis]
			if index[axis]++; index[axis] < shape[axis] {
				break
			}
			offset, index[axis] = offset-shape[axis]*strides[axis], 0
		}
	}
	return ordered
}

func (h *header) toLittleEndian(data []byte) []byte {
	word := h.kind.Part().Size
	if h.unicode {
		word = 4
	}
	if !h.bigEndian || word < 2 {
		return data
	}
	data = bytes.Clone(data)
	for chunk := range slices.Chunk(data, word) {
		slices.Reverse(chunk)
	}
	return data
}

// strings drops the zeros that pad each item, as NumPy does.
func (h *header) strings(data []byte) ([]string, error) {
	list := make([]string, h.count)
	var text []byte
	for i := range h.count {
		item := data[i*h.itemSize:][:h.itemSize]
		if h.unicode {
			for text = text[:0]; len(item) > 0; item = item[4:] {
				code := binary.LittleEndian.Uint32(item)
				if !utf8.ValidRune(rune(code)) {
					return nil, h.at(i, fmt.Errorf("U+%04X is not a character that UTF-8 can hold", code))
				}
				text = utf8.AppendRune(text, rune(code))
			}
			item = text
		}
		list[i] = string(bytes.TrimRight(item, "\x00"))
	}
	return list, nil
}

func (h *header) convert(data []byte, to *element.Type) ([]byte, error) {
	raw := make([]byte, 0, h.count*int64(to.Size))
	fromPart, toPart := h.kind.Part(), to.Part()
	for i := range h.count {
		item := data[i*h.itemSize:][:h.itemSize]
		var fits bool
		if fromPart.Class == element.Float {
			raw, fits = toPart.AppendFloat(raw, fromPart.Float(item))
		} else {
			negative, magnitude := fromPart.Integer(item)
			raw, fits = toPart.AppendInteger(raw, negative, magnitude)
		}
		var imaginary float64
		if h.kind.Class == element.Complex {
			imaginary = fromPart.Float(item[fromPart.Size:])
		}
		if fits && to.Class == element.Complex {
			raw, fits = toPart.AppendFloat(raw, imaginary)
		} else if imaginary != 0 {
			fits = false
		}
		if !fits {
			return nil, h.at(i, to.Misfit(h.spell(item)))
		}
	}
	return raw, nil
}

func (h *header) spell(item []byte) string {
	part := h.kind.Part()
	switch bits := max(32, 8*part.Size); h.kind.Class {
	case element.Float:
		return strconv.FormatFloat(part.Float(item), 'g', -1, bits)
	case element.Complex:
		return strconv.FormatComplex(complex(part.Float(item), part.Float(item[part.Size:])), 'g', -1, 2*bits)
	}
	negative, magnitude := part.Integer(item)
	if negative {
		return "-" + strconv.FormatUint(magnitude, 10)
	}
	return strconv.FormatUint(magnitude, 10)
}

// at adds the position of the element with the given row-major offset to err.
func (h *header) at(offset int64, err error) error {
	if len(h.shape) == 0 {
		return err
	}
	index := make([]int64, len(h.shape))
	for axis, size := range slices.Backward(h.shape) {
		index[axis], offset = offset%size, offset/size
	}
	return fmt.Errorf("at %s: %w", element.Position(index), err)
}
