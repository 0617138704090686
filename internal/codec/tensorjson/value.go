package tensorjson

import (
	"fmt"
	"maps"
	"slices"

	"github.com/tflow-go/tflow/tf"
)

// DecodeValue is DecodeTensor for a value that is already parsed, as package
// pyliteral gives it. It goes through text so that one set of rules applies.
func DecodeValue(value any, info tf.TensorInfo) (*tf.Tensor, error) {
	return decodeTensor(&scanner{text: appendValue(nil, value)}, info)
}

func appendValue(text []byte, value any) []byte {
	switch value := value.(type) {
	case nil:
		return append(text, "null"...)
	case string:
		return appendString(text, value)
	case float64:
		return appendFloat(text, value, 64)
	case []any:
		text = append(text, '[')
		for i, item := range value {
			text = appendValue(appendSeparator(text, int64(i)), item)
		}
		return append(text, ']')
	case map[string]any:
		text = append(text, '{')
		for i, key := range slices.Sorted(maps.Keys(value)) {
			text = appendQuoted(appendSeparator(text, int64(i)), key)
			text = appendValue(append(text, ':'), value[key])
		}
		return append(text, '}')
	}
	return fmt.Append(text, value) // Go and JSON spell integers and booleans alike.
}
