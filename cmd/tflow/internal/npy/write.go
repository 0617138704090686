package npy

import (
	"encoding/binary"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/tflow-go/tflow/internal/codec/element"
	"github.com/tflow-go/tflow/tf"
)

// widened maps the dtypes that NumPy lacks to ones that hold all their values.
var widened = map[tf.DataType]tf.DataType{
	tf.Bfloat16: tf.Float, tf.Float8e5m2: tf.Float, tf.Float8e4m3fn: tf.Float,
	tf.Int4: tf.Int8, tf.Qint8: tf.Int8, tf.Qint16: tf.Int16, tf.Qint32: tf.Int32,
	tf.Uint4: tf.Uint8, tf.Quint8: tf.Uint8, tf.Quint16: tf.Uint16,
}

// Encode returns a .npy file of the values that t stores: for a sparse or
// ragged tensor, only the present ones. Strings become NumPy's bytes type,
// floats that NumPy lacks float32, and quantized values plain integers.
func Encode(t *tf.Tensor) ([]byte, error) {
	file, err := encode(t)
	if err != nil {
		return nil, fmt.Errorf("npy: write: %w", err)
	}
	return file, nil
}

func encode(t *tf.Tensor) ([]byte, error) {
	values, err := element.ValuesOf(t)
	if err != nil {
		return nil, err
	}
	h := &header{kind: values.Type, itemSize: int64(values.Size), shape: t.ValuesShape()}
	if values.Class == element.String {
		return h.encodeStrings(values.Strings)
	}
	if dtype, ok := widened[values.DType]; ok {
		h.count = int64(len(values.Raw) / values.Size)
		if values.Type, err = element.Of(dtype); err != nil {
			return nil, err
		}
		if values.Raw, err = h.convert(values.Raw, values.Type); err != nil {
			return nil, err
		}
	}
	order := "<"
	if values.Size == 1 {
		order = "|"
	}
	for code, dtype := range dtypes {
		if dtype == values.DType {
			return append(h.encode(order+code), values.Raw...), nil
		}
	}
	return nil, fmt.Errorf("NumPy has no type for %v", values.DType)
}

func (h *header) encodeStrings(list []string) ([]byte, error) {
	width := 1
	for i, item := range list {
		if strings.HasSuffix(item, "\x00") {
			return nil, h.at(int64(i), errors.New("the string ends in a zero byte, which NumPy would drop; use JSON"))
		}
		width = max(width, len(item))
	}
	if len(list) > MaxBytes/width {
		return nil, fmt.Errorf("%d strings padded to %d bytes are over the limit of %d bytes; use JSON", len(list), width, MaxBytes)
	}
	file := h.encode("|S" + strconv.Itoa(width))
	for _, item := range list {
		file = append(append(file, item...), make([]byte, width-len(item))...)
	}
	return file, nil
}

// encode returns the start of a version 1.0 file, up to its data.
func (h *header) encode(descr string) []byte {
	sizes := make([]string, len(h.shape))
	for i, size := range h.shape {
		sizes[i] = strconv.FormatInt(size, 10)
	}
	if len(sizes) == 1 {
		sizes[0] += ","
	}
	text := fmt.Sprintf("{'descr': '%s', 'fortran_order': False, 'shape': (%s), }", descr, strings.Join(sizes, ", "))
	const prefix, alignment = len(magic) + 4, 64
	text += strings.Repeat(" ", alignment-1-(prefix+len(text))%alignment) + "\n"
	return append(binary.LittleEndian.AppendUint16([]byte(magic+"\x01\x00"), uint16(len(text))), text...)
}
