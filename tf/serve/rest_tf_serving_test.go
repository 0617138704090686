package serve

import (
	"bytes"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/tflow-go/tflow/internal/dev/tftest"
	"github.com/tflow-go/tflow/tf"
	"github.com/tflow-go/tflow/tf/example"
	"github.com/tflow-go/tflow/tf/op"
	"github.com/tflow-go/tflow/third_party/tfpb"
)

// These tests send what TensorFlow Serving's own tests of its REST API do, and expect the same values and statuses.

func TestTFServingCalls(t *testing.T) {
	s := newTestServer(t)
	require.NoError(t, os.Symlink(tftest.PublicModel(t, "half_plus_two_v1"), s.path("00000123")))
	s.serve(ModelConfig{Labels: map[string]int64{"Some_Label": 123}})
	h := s.handler(HandlerOptions{})
	for _, model := range []string{"m", "m/versions/123", "m/labels/Some_Label"} {
		expectReplies(t, h,
			exchange{model + ":predict", `{"instances": [[1.0, 2.0], [3.0, 4.0]]}`, `{"predictions": [[2.5, 3.0], [3.5, 4.0]]}`},
			exchange{model + ":predict", `{"instances": [1.0, 2.0]}`, `{"predictions": [2.5, 3.0]}`},
			exchange{model + ":predict", `{"signature_name": "serving_default", "instances": [3.0, 4.0]}`, `{"predictions": [3.5, 4.0]}`},
			exchange{model + ":predict", `{"signature_name": "serving_default", "inputs": [3.0, 4.0]}`, `{"outputs": [3.5, 4.0]}`},
			exchange{model + ":regress", `{"signature_name": "regress_x_to_y", "examples": [{"x": 80.0}]}`, `{"results": [42.0]}`},
			exchange{model + ":classify", `{"signature_name": "classify_x_to_y", "examples": [{"x": 20.0}]}`, `{"results": [[["", 12.0]]]}`},
		)
		_, reply := get(h, model)
		assert.JSONEq(t, `{"model_version_status": [{"version": "123", "state": "AVAILABLE", "status": {"error_code": "OK", "error_message": ""}}]}`, reply)
	}
	for _, body := range []string{``, `instances = [1, 2]`, `{"instances": ["x", "y"]}`, `{"signature_name": 100}`, `{"instances": 1}`} {
		code, reply := post(h, "m:predict", body)
		assert.Equal(t, http.StatusBadRequest, code, reply)
	}
	for path, want := range map[string]int{"foo": 404, "foo/versions/50": 404, "m/versions/99": 404, "m/labels/Other": 400} {
		code, reply := post(h, path+":predict", `{"instances": [1]}`)
		assert.Equal(t, want, code, reply)
	}
}

func TestMalformedURLsAreNoModelRequests(t *testing.T) {
	s := newTestServer(t)
	h := s.handler(HandlerOptions{})
	for _, request := range []string{
		"GET foo", "POST foo", "GET models", "POST models", "GET models/debug/name", "GET models/foo:predict", "POST models/foo/metadata",
		"GET models/foo/version/50:predict", "POST models/foo/version/50:regress", "POST models/foo/versions/word:regress",
		"POST models/foo/versions/18446744073709551615:regress", "POST models/foo/label/a:regress", "POST models/foo/versions/50/labels/a:regress",
	} {
		method, path, _ := strings.Cut(request, " ")
		code, _ := send(h, httptest.NewRequest(method, "/v1/"+path, nil))
		assert.Equal(t, http.StatusBadRequest, code, request)
	}
	assert.NotContains(t, scrape(t, s.Server), "request_count{")
}

// shapesModel has signatures that take any shape, and others whose Gather or TopK is not known to.
func shapesModel(t *testing.T) []byte {
	s := op.NewScope()
	placeholder := func(dims ...int64) tf.Output {
		return op.Placeholder(s, tf.Float, op.PlaceholderShape(tf.MakeShape(append([]int64{}, dims...)...)))
	}
	scalar, column, other := placeholder(), placeholder(-1, 1), placeholder(-1, 1)
	top, _ := op.TopKV2(s, op.Mul(s, column, scalar), op.Const(s, int32(1)))
	return savedModelOf(t, s, map[string]*tfpb.SignatureDef{
		"double": {Inputs: infos{"x": info(scalar)}, Outputs: infos{"y": info(op.Add(s, scalar, scalar))}},
		"sum":    {Inputs: infos{"x": info(column, -1, 1)}, Outputs: infos{"y": info(op.Sum(s, column, op.Const(s, int32(1))), -1)}},
		"add":    {Inputs: infos{"a": info(column, -1, 1), "b": info(other, -1, 1)}, Outputs: infos{"y": info(op.Add(s, column, other), -1, 1)}},
		"top":    {Inputs: infos{"x": info(column, -1, 1), "scale": info(scalar)}, Outputs: infos{"y": info(top, -1, 1)}},
		"serving_default": {
			Inputs: infos{"x": info(scalar)}, Outputs: infos{"y": info(op.Gather(s, op.Const(s, []float32{5, 6}), op.Cast(s, scalar, tf.Int32)))},
		},
	})
}

func TestShapesThatTFServingDoesNotCheck(t *testing.T) {
	s := newTestServer(t)
	s.write(1, "saved_model.pb", shapesModel(t))
	x, err := proto.Marshal(&tfpb.TensorProto{Dtype: tfpb.DataType_DT_FLOAT, TensorShape: &tfpb.TensorShapeProto{Dim: []*tfpb.TensorShapeProto_Dim{{Size: 1}}}})
	require.NoError(t, err)
	var warmUp bytes.Buffer
	writer, err := example.NewWriter(&warmUp, example.Uncompressed)
	require.NoError(t, err)
	require.NoError(t, writer.Write(wireField(6, wireField(1, wireField(2, wireField(1, []byte("x")), wireField(2, x))))))
	require.NoError(t, writer.Close())
	s.write(1, warmUpFile, warmUp.Bytes())

	for _, batching := range []*BatchOptions{nil, {}} {
		s.serve(ModelConfig{Batching: batching})
		h := s.handler(HandlerOptions{})
		body := func(signature, data string) string { return fmt.Sprintf(`{"signature_name": %q, %s}`, signature, data) }
		expectReplies(t, h,
			exchange{"m:predict", body("double", `"instances": [1, 2]`), `{"predictions": [2.0, 4.0]}`},
			exchange{"m:predict", body("sum", `"instances": [[1, 2], [3, 4]]`), `{"predictions": [3.0, 7.0]}`},
			exchange{"m:predict", body("add", `"inputs": {"a": [[1, 2]], "b": 10}`), `{"outputs": [[11.0, 12.0]]}`},
			exchange{"m:predict", body("top", `"instances": [{"x": [2], "scale": 3}]`), `{"predictions": [[6.0]]}`},
			exchange{"m:predict", `{"instances": [1]}`, `{"predictions": [6.0]}`},
		)
		for _, refused := range []string{
			body("top", `"inputs": {"x": [[1, 2]], "scale": 3}`), `{"instances": [0, 1]}`,
			body("add", `"inputs": {"a": [[1, 2]], "b": [[1], [2]]}`), body("double", `"inputs": [[[[[[1, 2]]]]]]`),
		} {
			code, reply := post(h, "m:predict", refused)
			assert.Equal(t, http.StatusBadRequest, code, refused)
			assert.Contains(t, reply, "the signature takes")
		}
	}
}
