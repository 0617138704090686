package openinference

import (
	"github.com/tflow-go/tflow/tf"
	"github.com/tflow-go/tflow/tf/serve/internal/errs"
	"github.com/tflow-go/tflow/tf/serve/openinference/internal/inferencepb"
)

// typedContents are elements in the repeated field for their datatype. The message is nil if the client sent none.
type typedContents struct {
	*inferencepb.InferTensorContents
}

// count returns the number of elements in all the fields.
func (c typedContents) count() int {
	return len(c.GetBoolContents()) + len(c.GetIntContents()) + len(c.GetInt64Contents()) + len(c.GetUintContents()) +
		len(c.GetUint64Contents()) + len(c.GetFp32Contents()) + len(c.GetFp64Contents()) + len(c.GetBytesContents())
}

func (c typedContents) Tensor(dtype tf.DataType, shape []int64, count int64) (*tf.Tensor, error) {
	switch {
	case int64(c.count()) != count:
		return nil, errs.Invalidf("the contents have %d elements, but the shape %v has %d", c.count(), shape, count)
	case count == 0:
		return tf.Zeros(dtype, shape...)
	}
	f := field{dtype: dtype, shape: shape, count: c.count()}
	switch dtype {
	case tf.Bool:
		return fromField(f, "bool_contents", c.BoolContents)
	case tf.Int8:
		return fromWiderField[int8](f, "int_contents", c.IntContents)
	case tf.Int16:
		return fromWiderField[int16](f, "int_contents", c.IntContents)
	case tf.Int32:
		return fromField(f, "int_contents", c.IntContents)
	case tf.Int64:
		return fromField(f, "int64_contents", c.Int64Contents)
	case tf.Uint8:
		return fromWiderField[uint8](f, "uint_contents", c.UintContents)
	case tf.Uint16:
		return fromWiderField[uint16](f, "uint_contents", c.UintContents)
	case tf.Uint32:
		return fromField(f, "uint_contents", c.UintContents)
	case tf.Uint64:
		return fromField(f, "uint64_contents", c.Uint64Contents)
	case tf.Float:
		return fromField(f, "fp32_contents", c.Fp32Contents)
	case tf.Double:
		return fromField(f, "fp64_contents", c.Fp64Contents)
	case tf.String:
		values := make([]string, len(c.BytesContents))
		for i, value := range c.BytesContents {
			values[i] = string(value)
		}
		return fromField(f, "bytes_contents", values)
	}
	return nil, errs.Invalidf("%s has no field in the contents, and must be sent in raw_input_contents", datatypes[dtype])
}

// A field describes the tensor that one repeated field must hold.
type field struct {
	dtype tf.DataType
	shape []int64
	count int
}

func fromField[T tf.Element](f field, name string, values []T) (*tf.Tensor, error) {
	if len(values) != f.count {
		return nil, errs.Invalidf("the elements of %s belong in %s, which has %d of the %d", datatypes[f.dtype], name, len(values), f.count)
	}
	return tf.FromSlice(values, f.shape...)
}

// fromWiderField is fromField for the small integers, which travel as 32 bits.
func fromWiderField[Narrow int8 | int16 | uint8 | uint16, Wide int32 | uint32](f field, name string, values []Wide) (*tf.Tensor, error) {
	narrowed := make([]Narrow, len(values))
	for i, value := range values {
		narrowed[i] = Narrow(value)
		if Wide(narrowed[i]) != value {
			return nil, errs.Invalidf("element %d is %d, which does not fit %s", i, value, datatypes[f.dtype])
		}
	}
	return fromField(f, name, narrowed)
}
