package tensorjson

import (
	"encoding/binary"
	"errors"
	"fmt"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tflow-go/tflow/internal/dev/tftest"
	"github.com/tflow-go/tflow/tf"
)

func TestMain(m *testing.M) { tftest.Main(m) }

type infos = map[string]tf.TensorInfo

var errNoSignature = errors.New("no such signature")

var signatures = map[string]infos{
	"":        {"x": {DType: tf.Float, Shape: tf.MakeShape(-1, 4)}},
	"pair":    {"a": {DType: tf.Int64}, "b": {DType: tf.String}},
	"default": {"x": {DType: tf.Int32}, "k": {DType: tf.Int32, HasDefault: true}},
	"text":    {"s": {DType: tf.String}},
	"b64":     {"b64": {DType: tf.String}},
	"complex": {"z": {DType: tf.Complex64}},
	"sparse":  {"x": {DType: tf.Int32, Layout: tf.Sparse}},
	"ragged":  {"x": {DType: tf.Int32, Layout: tf.Ragged, RaggedRank: 1}},
	"ragged2": {"x": {DType: tf.String, Layout: tf.Ragged, RaggedRank: 2}},
}

func lookup(name string) (tf.Signature, error) {
	if signatures[name] == nil {
		return tf.Signature{}, errNoSignature
	}
	return tf.Signature{Inputs: signatures[name]}, nil
}

// reencode decodes a request and prints its inputs.
func reencode(text string) (string, error) {
	request, err := Decode([]byte(text), lookup)
	if err != nil {
		return "", err
	}
	printed, err := AppendTensors(nil, request.Inputs)
	return string(printed), errors.Join(err, request.Inputs.Close())
}

var forms = []struct{ signature, data, want string }{
	{"", `"inputs": [[1, 2]]`, `{"x": [[1.0, 2.0]]}`},
	{"", `"inputs": {"x": 1.5}`, `{"x": 1.5}`},
	{"", `"instances": [[1], {"x": [2]}]`, `{"x": [[1.0], [2.0]]}`},
	{"pair", `"inputs": {"b": "signature_name", "a": [1]}`, `{"a": [1], "b": "signature_name"}`},
	{"pair", `"instances": [{"a": 1, "b": ["]"]}, {"b": [{"b64": "/w=="}], "a": 2}]`, `{"a": [1, 2], "b": [["]"], [{"b64": "/w=="}]]}`},
	{"default", `"inputs": [1]`, `{"x": [1]}`},
	{"default", `"inputs": {"x": [1], "k": 2}`, `{"k": 2, "x": [1]}`},
	{"text", `"inputs": {"b64": "aGk"}`, `{"s": "hi"}`},
	{"text", `"instances": [{"b64": "_w"}, {"s": "\ud83d\ude00\/\u001b"}]`, `{"s": [{"b64": "/w=="}, "😀/\u001b"]}`},
	{"b64", `"inputs": {"b64": "aGk"}`, `{"b64": "aGk"}`},
	{"complex", `"instances": [{"imag": 2, "real": 1}, 3]`, `{"z": [{"real": 1.0, "imag": 2.0}, {"real": 3.0, "imag": 0.0}]}`},
	{"sparse", `"inputs": {"values": [7], "indices": [[0, 1]], "dense_shape": [2, 2]}`, `{"x": {"indices": [[0, 1]], "values": [7], "dense_shape": [2, 2]}}`},
	{"sparse", `"inputs": {"x": {"values": [], "indices": [], "dense_shape": [2]}}`, `{"x": {"indices": [], "values": [], "dense_shape": [2]}}`},
	{
		"sparse", `"instances": [{"values": [7], "indices": [[0]], "dense_shape": [1]}, {"values": [8], "indices": [[2]], "dense_shape": [3]}]`,
		`{"x": {"indices": [[0, 0], [1, 2]], "values": [7, 8], "dense_shape": [2, 3]}}`,
	},
	{"ragged", `"inputs": [[], [1, 2], [3]]`, `{"x": [[], [1, 2], [3]]}`},
	{"ragged", `"inputs": []`, `{"x": []}`},
	{"ragged", `"instances": [[[1, 2]], [], [[3, 4], [5, 6]]]`, `{"x": [[[1, 2]], [], [[3, 4], [5, 6]]]}`},
	{"ragged2", `"inputs": [[], [["a"], []], [["b", "c"]]]`, `{"x": [[], [["a"], []], [["b", "c"]]]}`},
}

func TestRequestForms(t *testing.T) {
	for _, c := range forms {
		for _, layout := range []string{`{"signature_name": %q, %s}`, `{%[2]s, "signature_name": %[1]q}`, `{%[2]s, "signature\u005fname": %[1]q}`} {
			text := fmt.Sprintf(layout, c.signature, c.data)
			got, err := reencode(text)
			require.NoError(t, err, text)
			assert.Equal(t, c.want, got, text)
		}
	}
}

func TestValuesLandInRowMajorOrder(t *testing.T) {
	request, err := Decode([]byte(`{"instances": [[1, 2, 3], [4, 5, 6]], "signature_name": null}`), lookup)
	require.NoError(t, err)
	defer request.Inputs.Close()
	assert.True(t, request.Rows)
	assert.Equal(t, [][]float32{{1, 2, 3}, {4, 5, 6}}, request.Inputs["x"].Value())
}

func TestEmptyListsTakeTheSignaturesShape(t *testing.T) {
	for text, want := range map[string][]int64{"[]": {0, 0, 4}, "[[], []]": {2, 0, 4}, "[[[]]]": {1, 1, 0}} {
		tensor, err := DecodeTensor([]byte(text), tf.TensorInfo{DType: tf.Float, Shape: tf.MakeShape(-1, -1, 4)})
		require.NoError(t, err)
		assert.Equal(t, want, tensor.Shape())
		require.NoError(t, tensor.Close())
	}
}

func TestMistakesAreExplained(t *testing.T) {
	in := func(signature, data string) string { return fmt.Sprintf(`{"signature_name": %q, %s}`, signature, data) }
	for text, want := range map[string]string{
		``:                                  `expected {"inputs": …} or {"instances": […]}, but the text ends`,
		`{}`:                                "no data",
		`{"x": [1]}`:                        `unknown key "x"; the valid ones are ["inputs" "instances" "signature_name"]`,
		`{'inputs': [1]}`:                   "double quotes",
		`{"inputs": 1} {"inputs": 2}`:       "the end of the text",
		`{"inputs": 1, "instances": [1]}`:   "not both",
		`{"inputs": {"x": 1, "x": 2}}`:      `the input "x" appears twice`,
		`{"inputs": {"y": 1}}`:              `unknown input "y"; the valid ones are ["x"]`,
		`{"inputs": [1, 2,]}`:               "no comma after the last",
		`{"inputs": [1, 2`:                  "the text ends",
		`{"inputs": [[1], 2]}`:              "at [1]: expected a list",
		`{"inputs": [[], 2]}`:               "at [1]: expected a list",
		`{"inputs": [1, []]}`:               "at [1]: expected a single value",
		"{\"inputs\":\r\n [[1, 2], [3]]}":   `line 2, column 11: input "x": at [1]: uneven lists: this one has length 1, and those before it 2`,
		`{"instances": [[1], [2], [null]]}`: `input "x": at [2][0]: null does not fit float32`,
		`{"instances": []}`:                 "empty",

		`{"inputs": ` + strings.Repeat("[", 1e6):                                        "more than 64 deep",
		`{"inputs": ` + strings.Repeat("[", 1e6) + `"signature_name"`:                   "more than 64 deep",
		in("pair", `"inputs": [1]`):                                                     `the inputs ["a" "b"] by name`,
		in("pair", `"instances": [{"a": 1}, {"a": 2, "b": ""}]`):                        `instances[1] and those before it differ in whether they give "b"`,
		in("pair", `"instances": [{"a": 1, "b": ""}, {"a": 2}]`):                        `whether they give "b"`,
		in("text", `"inputs": "caf`+"\xe9"+`"`):                                         "0xE9 is not UTF-8",
		in("text", `"inputs": "\ud83d"`):                                                "surrogate",
		in("text", `"inputs": {"b64": "*"}`):                                            "base64",
		in("complex", `"inputs": {"real": 1}`):                                          `needs the keys ["imag" "real"]`,
		in("ragged", `"inputs": [1]`):                                                   "ragged rank 1",
		in("sparse", `"inputs": [1]`):                                                   "a sparse tensor",
		in("sparse", `"inputs": {"indices": [[2]], "values": [1], "dense_shape": [2]}`): "not within dense_shape",
		in("sparse", `"inputs": {"indices": [[0]], "values": [], "dense_shape": [2]}`):  "each of the 1 indices",
	} {
		_, err := reencode(text)
		assert.ErrorContains(t, err, want)
	}
	_, err := reencode(`{"inputs": 1, "signature_name": "absent"}`)
	assert.Same(t, errNoSignature, err)
}

func TestTextAsWindowsSavesIt(t *testing.T) {
	const text = "{\r\n\t\"signature_name\": \"text\",\r\n\t\"inputs\": \"é😀\"\r\n}\r\n"
	for _, bom := range []string{"", "\uFEFF"} {
		files := []string{bom + text}
		for _, order := range []binary.ByteOrder{binary.LittleEndian, binary.BigEndian} {
			file, err := binary.Append(nil, order, utf16.Encode([]rune(bom+text)))
			require.NoError(t, err)
			files = append(files, string(file))
			_, err = reencode(string(file[:len(file)-1]))
			require.Error(t, err, "the last character is cut in two")
		}
		for _, file := range files {
			got, err := reencode(file)
			require.NoError(t, err)
			assert.Equal(t, `{"s": "é😀"}`, got)
		}
	}
}

func FuzzDecode(f *testing.F) {
	for _, c := range forms {
		f.Add(fmt.Sprintf(`{%s, "signature_name": %q}`, c.data, c.signature))
	}
	f.Add(`{"inputs": [[-0.0, 1e-45, NaN, 3.4028235E+38]]}`)
	f.Fuzz(func(t *testing.T, text string) {
		request, err := Decode([]byte(text), lookup)
		if err != nil {
			return
		}
		defer request.Inputs.Close()
		printed, err := AppendTensors(nil, request.Inputs)
		require.NoError(t, err)
		again, err := reencode(fmt.Sprintf(`{"signature_name": %q, "inputs": %s}`, request.SignatureName, printed))
		require.NoError(t, err)
		require.Equal(t, string(printed), again)
	})
}

func ExampleDecode() {
	signature := tf.Signature{Inputs: map[string]tf.TensorInfo{"id": {DType: tf.Int64}}}
	request, err := Decode([]byte(`{"instances": [9007199254740993, 1e3]}`),
		func(string) (tf.Signature, error) { return signature, nil })
	if err != nil {
		panic(err)
	}
	defer request.Inputs.Close()
	text, err := AppendTensors(nil, request.Inputs)
	fmt.Println(string(text), err)
	// Output: {"id": [9007199254740993, 1000]} <nil>
}
