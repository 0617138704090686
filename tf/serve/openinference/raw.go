package openinference

import (
	"bytes"
	"encoding/binary"
	"math"

	"github.com/tflow-go/tflow/internal/codec/element"
	"github.com/tflow-go/tflow/internal/status"
	"github.com/tflow-go/tflow/tf"
	"github.com/tflow-go/tflow/tf/serve/internal/errs"
)

// rawContents are little-endian elements in row-major order, as in HTTP's binary
// data and gRPC's raw contents. Each string follows its length.
type rawContents []byte

// lengthBytes is the size of the number that precedes a string.
const lengthBytes = 4

func (raw rawContents) Tensor(dtype tf.DataType, shape []int64, count int64) (*tf.Tensor, error) {
	if dtype == tf.String {
		values, err := raw.strings(count)
		if err != nil {
			return nil, err
		}
		return tf.FromSlice(values, shape...)
	}
	if want := count * int64(dtype.Size()); int64(len(raw)) != want {
		return nil, errs.Invalidf("there are %d bytes, but %s of shape %v takes %d", len(raw), datatypes[dtype], shape, want)
	}
	return tf.ReadTensor(dtype, shape, bytes.NewReader(raw))
}

func (raw rawContents) strings(count int64) ([]string, error) {
	values := make([]string, 0, min(count, int64(len(raw)/lengthBytes)))
	for int64(len(values)) < count {
		if len(raw) < lengthBytes {
			return nil, errs.Invalidf("the bytes end after %d of %d strings", len(values), count)
		}
		length := binary.LittleEndian.Uint32(raw)
		raw = raw[lengthBytes:]
		if int64(length) > int64(len(raw)) {
			return nil, errs.Invalidf("string %d has length %d, but only %d bytes are left", len(values), length, len(raw))
		}
		values, raw = append(values, string(raw[:length])), raw[length:]
	}
	if len(raw) > 0 {
		return nil, errs.Invalidf("%d bytes are left after the %d strings of the shape", len(raw), count)
	}
	return values, nil
}

// rawContentsOf copies the elements of a dense tensor.
func rawContentsOf(t *tf.Tensor) ([]byte, error) {
	values, err := element.ValuesOf(t)
	if err != nil || t.DataType() != tf.String {
		return values.Raw, err
	}
	var raw []byte
	for _, value := range values.Strings {
		if int64(len(value)) > math.MaxUint32 {
			return nil, status.Errorf(status.OutOfRange, "a string has %d bytes, which is more than the protocol can carry", len(value))
		}
		raw = append(binary.LittleEndian.AppendUint32(raw, uint32(len(value))), value...)
	}
	return raw, nil
}
