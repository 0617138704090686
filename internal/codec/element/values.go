package element

import (
	"bytes"

	"github.com/tflow-go/tflow/tf"
)

// Values is a flat run of elements in Go memory.
type Values struct {
	*Type
	// Raw holds the little-endian elements of every class but String.
	Raw     []byte
	Strings []string
}

// ValuesOf copies the values that t stores: all of a dense tensor's, and the
// present ones of a sparse or ragged tensor.
func ValuesOf(t *tf.Tensor) (Values, error) {
	kind, err := Of(t.DataType())
	if err != nil {
		return Values{}, err
	}
	if kind.Class == String {
		strs, err := tf.ToSlice[string](t)
		return Values{Type: kind, Strings: strs}, err
	}
	var raw bytes.Buffer
	_, err = t.WriteContentsTo(&raw)
	return Values{Type: kind, Raw: raw.Bytes()}, err
}

// Tensor copies the values into a new dense tensor.
func (v Values) Tensor(shape []int64) (*tf.Tensor, error) {
	if v.Class == String {
		return tf.FromSlice(v.Strings, shape...)
	}
	return tf.ReadTensor(v.DType, shape, bytes.NewReader(v.Raw))
}
