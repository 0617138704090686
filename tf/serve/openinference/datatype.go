package openinference

import (
	"cmp"
	"strings"

	"github.com/tflow-go/tflow/tf"
)

// datatypes holds the protocol's name for each dtype that it can carry.
var datatypes = map[tf.DataType]string{
	tf.Bool: "BOOL", tf.String: "BYTES",
	tf.Int8: "INT8", tf.Int16: "INT16", tf.Int32: "INT32", tf.Int64: "INT64",
	tf.Uint8: "UINT8", tf.Uint16: "UINT16", tf.Uint32: "UINT32", tf.Uint64: "UINT64",
	tf.Half: "FP16", tf.Bfloat16: "BF16", tf.Float: "FP32", tf.Double: "FP64",
}

// datatypeOf names the datatype of a signature's entry, and reports whether the protocol
// can carry it. Otherwise the name is one that no client knows, such as "COMPLEX64" or "RAGGED_FP32".
func datatypeOf(info tf.TensorInfo) (name string, carried bool) {
	name, carried = datatypes[info.DType]
	if carried && info.Layout == tf.Dense {
		return name, true
	}
	name = cmp.Or(name, strings.ToUpper(info.DType.String()))
	switch info.Layout {
	case tf.Ragged:
		name = "RAGGED_" + name
	case tf.Sparse:
		name = "SPARSE_" + name
	}
	return name, false
}
