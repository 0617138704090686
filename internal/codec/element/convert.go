package element

import (
	"fmt"
	"strconv"

	"github.com/tflow-go/tflow/internal/status"
	"github.com/tflow-go/tflow/tf"
)

// Convert returns a new tensor of dtype that holds value: an int, a dense
// *tf.Tensor, or anything that tf.NewTensor takes. Numbers must fit, as in
// [Type.AppendFloat].
func Convert(value any, dtype tf.DataType) (*tf.Tensor, error) {
	if n, ok := value.(int); ok {
		value = int64(n)
	}
	source, ok := value.(*tf.Tensor)
	if !ok {
		var err error
		if source, err = tf.NewTensor(value); err != nil {
			return nil, err
		}
		defer source.Close()
	}
	if source == nil || source.Layout() != tf.Dense {
		return nil, status.Errorf(tf.InvalidArgument, "the tensor is nil, sparse or ragged")
	}
	if source.DataType() == dtype {
		return source.Clone()
	}
	from, err := ValuesOf(source)
	if err != nil {
		return nil, err
	}
	to, err := from.convert(dtype)
	if err != nil {
		return nil, status.Errorf(tf.InvalidArgument, "%w", err)
	}
	return to.Tensor(source.Shape())
}

func (v Values) convert(dtype tf.DataType) (Values, error) {
	t, err := Of(dtype)
	if err != nil {
		return Values{}, fmt.Errorf("dtype %v holds no numbers", dtype)
	}
	if v.Class == String || t.Class == String || v.Class == Complex && t.Class != Complex {
		return Values{}, fmt.Errorf("%v values do not convert to %v", v.DType, dtype)
	}
	from, to := v.Part(), t.Part()
	var raw []byte
	for rest := v.Raw; len(rest) > 0; rest = rest[from.Size:] {
		var fits bool
		if from.Class == Float {
			raw, fits = to.AppendFloat(raw, from.Float(rest))
		} else {
			negative, magnitude := from.Integer(rest)
			raw, fits = to.AppendInteger(raw, negative, magnitude)
		}
		if !fits {
			return Values{}, t.Misfit(from.spell(rest))
		}
		if t.Class == Complex && v.Class != Complex {
			raw, _ = to.AppendFloat(raw, 0)
		}
	}
	return Values{Type: t, Raw: raw}, nil
}

func (t *Type) spell(raw []byte) string {
	if t.Class == Float {
		return fmt.Sprint(t.Float(raw))
	}
	negative, magnitude := t.Integer(raw)
	if negative {
		return "-" + strconv.FormatUint(magnitude, 10)
	}
	return strconv.FormatUint(magnitude, 10)
}
