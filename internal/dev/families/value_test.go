package families_test

import (
	"encoding/json"
	"fmt"
	"math"
	"math/cmplx"
	"net/url"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tflow-go/tflow/tf"
)

// dtypes holds every dtype that has Go values, by name.
var dtypes = func() map[string]tf.DataType {
	all := map[string]tf.DataType{}
	for dt := range tf.DataType(100) {
		if tf.TypeOf(dt, nil) != nil {
			all[dt.String()] = dt
		}
	}
	return all
}()

// A value is a recorded tensor, such as "const int32[2] 0 1".
type value struct {
	// role is "" for a feed, "const" or "variable".
	role  string
	dtype tf.DataType
	dims  []int64
	// flat is a slice of the dtype's Go type.
	flat reflect.Value
}

var valueSyntax = regexp.MustCompile(`^(?:(const|variable) )?(\w+)(\[[\d,]*\])(.*)$`)

func (v *value) UnmarshalText(text []byte) error {
	parts := valueSyntax.FindStringSubmatch(string(text))
	if parts == nil || dtypes[parts[2]] == 0 {
		return fmt.Errorf("%q is not a tensor", text)
	}
	v.role, v.dtype = parts[1], dtypes[parts[2]]
	element := tf.TypeOf(v.dtype, nil)
	v.flat = reflect.Zero(reflect.SliceOf(element))
	for word := range strings.FieldsSeq(parts[4]) {
		parsed, err := parseElement(v.dtype, word)
		if err != nil {
			return err
		}
		v.flat = reflect.Append(v.flat, reflect.ValueOf(parsed).Convert(element))
	}
	return json.Unmarshal([]byte(parts[3]), &v.dims)
}

func parseElement(dt tf.DataType, word string) (any, error) {
	switch dt {
	case tf.String:
		return url.PathUnescape(word[1:])
	case tf.Bool:
		return strconv.ParseBool(word)
	case tf.Uint64:
		return strconv.ParseUint(word, 10, 64)
	case tf.Int64:
		return strconv.ParseInt(word, 10, 64)
	case tf.Complex64, tf.Complex128:
		var re, im float64
		_, err := fmt.Sscanf(word, "%g,%g", &re, &im)
		return complex(re, im), err
	}
	f, err := strconv.ParseFloat(word, 64)
	switch dt {
	case tf.Half:
		return tf.NewFloat16(float32(f)), err
	case tf.Bfloat16:
		return tf.NewBFloat16(float32(f)), err
	case tf.Float8e5m2:
		return tf.NewFloat8E5M2(float32(f)), err
	case tf.Float8e4m3fn:
		return tf.NewFloat8E4M3FN(float32(f)), err
	}
	return f, err
}

func (v value) shape() tf.Shape { return tf.MakeShape(append([]int64{}, v.dims...)...) }

func (v value) tensor(t *testing.T) *tf.Tensor {
	tensor, err := tf.NewTensor(v.flat.Interface())
	require.NoError(t, err)
	t.Cleanup(func() { tensor.Close() })
	require.NoError(t, tensor.Reshape(v.dims))
	return tensor
}

// tolerances allow for another processor or version of TensorFlow. Other dtypes must match exactly.
var tolerances = map[tf.DataType]float64{
	tf.Bfloat16: 2e-2, tf.Half: 3e-3,
	tf.Float: 1e-5, tf.Complex64: 1e-5,
	tf.Double: 1e-12, tf.Complex128: 1e-12,
}

// mismatch says how got differs from the value, or returns "".
func (v value) mismatch(got *tf.Tensor) string {
	if got.DataType() != v.dtype || !slices.Equal(got.Shape(), v.dims) {
		return fmt.Sprintf("got %v%v, want %v%v", got.DataType(), got.Shape(), v.dtype, v.dims)
	}
	for i, element := range flatten(reflect.ValueOf(got.Value())) {
		if !near(element, v.flat.Index(i).Interface(), tolerances[v.dtype]) {
			return fmt.Sprintf("element %d differs: got %v, want %v", i, got.Value(), v.flat)
		}
	}
	return ""
}

func flatten(nested reflect.Value) (elements []any) {
	if nested.Kind() != reflect.Slice {
		return []any{nested.Interface()}
	}
	for _, item := range nested.Seq2() {
		elements = append(elements, flatten(item)...)
	}
	return elements
}

func near(got, want any, tolerance float64) bool {
	a, inexact := widen(got)
	b, _ := widen(want)
	switch {
	case got == want || !inexact || cmplx.IsInf(b):
		return got == want
	case cmplx.IsNaN(b):
		return cmplx.IsNaN(a)
	}
	// A result that cancels to nearly zero keeps the error of its operands.
	return cmplx.Abs(a-b) <= tolerance*math.Max(cmplx.Abs(b), 0.25)
}

func widen(element any) (wide complex128, inexact bool) {
	switch e := element.(type) {
	case interface{ Float32() float32 }:
		return complex(float64(e.Float32()), 0), true
	case float32:
		return complex(float64(e), 0), true
	case float64:
		return complex(e, 0), true
	case complex64:
		return complex128(e), true
	case complex128:
		return e, true
	}
	return 0, false
}
