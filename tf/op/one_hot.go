package op

import (
	"github.com/tflow-go/tflow/internal/codec/element"
	"github.com/tflow-go/tflow/tf"
)

// OneHotEncode turns each index into depth values of a numeric or bool dtype:
// one at the index, and zero elsewhere. An index outside [0, depth) gives all
// zeros. The new axis is the last, unless [OneHotAxis] says otherwise.
//
// The indices are uint8, int8, int32 or int64. [OneHot] takes other values than
// one and zero, strings included, and a depth that is known only at run time.
func OneHotEncode(scope *Scope, indices tf.Output, depth int, dtype tf.DataType, optional ...OneHotAttr) tf.Output {
	switch dtype {
	case tf.Bool, tf.Half, tf.Bfloat16, tf.Float, tf.Double, tf.Complex64, tf.Complex128,
		tf.Int8, tf.Int16, tf.Int32, tf.Int64, tf.Uint8, tf.Uint16, tf.Uint32, tf.Uint64:
	default:
		scope.UpdateErr("OneHotEncode", invalidf("the dtype is %v, and must be bool, or a float, complex or integer type that TensorFlow computes in", dtype))
	}
	if depth < 0 {
		scope.UpdateErr("OneHotEncode", invalidf("the depth is %d, and must not be negative", depth))
	}
	parts := scope.SubScope("one_hot")
	constant := func(value int, dtype tf.DataType) tf.Output {
		t, err := element.Convert(value, dtype)
		scope.UpdateErr("OneHotEncode", err)
		defer t.Close()
		return Const(parts, t)
	}
	return OneHot(scope, indices, constant(depth, tf.Int32), constant(1, dtype), constant(0, dtype), optional...)
}
