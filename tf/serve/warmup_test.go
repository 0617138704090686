package serve

import (
	"bytes"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/tflow-go/tflow/tf"
	"github.com/tflow-go/tflow/tf/example"
	"github.com/tflow-go/tflow/tf/optimize"
	"github.com/tflow-go/tflow/third_party/tfpb"
)

// pythonWarmUp returns what scripts/record_warmup.py wrote.
func pythonWarmUp(t testing.TB) []byte {
	data, err := os.ReadFile("testdata/warmup_requests")
	require.NoError(t, err)
	return data
}

func TestWarmUpFromPython(t *testing.T) {
	s := newTestServer(t)
	s.publish(1)
	s.write(1, warmUpFile, pythonWarmUp(t))
	s.serve(ModelConfig{})
	assert.Regexp(t, `(?s)"warmed up".* requests=5\n.*msg=available`, s.logs.String())

	var got []any
	for request, err := range (&version{dir: s.path(1)}).warmUpRequests() {
		require.NoError(t, err)
		outputs, err := s.Model("m").Signature(request.signature).Call(t.Context(), request.inputs)
		require.NoError(t, err)
		for _, key := range []string{"y", keyScores, keyRegression} {
			if outputs[key] != nil {
				got = append(got, outputs[key].Value())
			}
		}
		outputs.Close()
	}
	assert.Equal(t, []any{[]float32{101, 102, 105}, [][]float32{{3, 103}}, []float32{104, 106}, [][]float32{{7, 107}}, []float32{107}}, got)
}

func wireField(number protowire.Number, parts ...[]byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(nil, number, protowire.BytesType), slices.Concat(parts...))
}

func TestBadWarmUpFilesFailTheLoad(t *testing.T) {
	predict := func(size int64, more ...byte) []byte {
		x, err := proto.Marshal(&tfpb.TensorProto{Dtype: tfpb.DataType_DT_FLOAT, TensorShape: &tfpb.TensorShapeProto{Dim: []*tfpb.TensorShapeProto_Dim{{Size: size}}}})
		require.NoError(t, err)
		return wireField(6, wireField(1, wireField(2, wireField(1, []byte("x")), wireField(2, x)), more))
	}
	for want, records := range map[string][][]byte{
		"more than 1000 records":            make([][]byte, 1001),
		"record 1: not a PredictionLog":     {predict(1), []byte("{}")},
		"can be replayed":                   {wireField(5)},
		"there are no examples":             {wireField(2)},
		"more than the limit":               {predict(1 << 40)},
		`no output "z"`:                     {predict(1, wireField(3, []byte("z"))...)},
		"classify needs a signature":        {wireField(2, wireField(1, wireField(2, wireField(1, wireField(1)))))},
		`request 0: version 1 has no signa`: {predict(1, wireField(1, wireField(3, []byte("z")))...)},
	} {
		var file bytes.Buffer
		writer, err := example.NewWriter(&file, example.Uncompressed)
		require.NoError(t, err)
		for _, record := range records {
			require.NoError(t, writer.Write(record))
		}
		require.NoError(t, writer.Close())
		s := newTestServer(t)
		s.publish(1)
		s.write(1, warmUpFile, file.Bytes())
		s.configure(ModelConfig{})
		require.ErrorContains(t, s.Sync(t.Context()), want)
	}
}

func TestASampleChecksEachVersion(t *testing.T) {
	x, err := tf.FromSlice([]float32{9}, 1)
	require.NoError(t, err)
	defer x.Close()
	s := newTestServer(t)
	s.publish(1)
	s.write(2, "saved_model.pb", servingModel(t, 200, 4))
	s.configure(ModelConfig{Sample: tf.Tensors{"x": x}})
	s.expect(1)
	require.ErrorContains(t, s.status(2).Err, "warm up")
}

func TestOptimizeTakesTheWarmUpRequests(t *testing.T) {
	s := newTestServer(t)
	s.publish(1)
	s.configure(ModelConfig{
		Batching: &BatchOptions{AllowedSizes: []int{2, 4}},
		Optimize: true, OptimizeOptions: []optimize.Option{optimize.WithBudget(100 * time.Millisecond)},
	})
	s.expect(1)
	assert.Contains(t, s.logs.String(), "no warm-up request or sample")
	s.publish(2)
	s.write(2, warmUpFile, pythonWarmUp(t))
	s.expect(2)
	assert.Contains(t, s.logs.String(), "msg=optimized model=m version=2 signature=serving_default samples=1")
	s.publish(3)
	s.write(3, warmUpFile, bytes.Repeat(pythonWarmUp(t), 3)) // Each copy has one request for that signature, and four for others.
	s.expect(3)
	assert.Contains(t, s.logs.String(), "msg=optimized model=m version=3 signature=serving_default samples=3")
}

func FuzzParsePredictionLog(f *testing.F) {
	require.NoError(f, tf.Init()) // Opening the library must not count against an input's time.
	for record, err := range example.NewReader(bytes.NewReader(pythonWarmUp(f))).All() {
		require.NoError(f, err)
		f.Add(record)
	}
	f.Fuzz(func(t *testing.T, record []byte) {
		before := tf.MemoryStats().Tensors
		requests, inputs, err := parsePredictionLog(record)
		if err != nil {
			require.Empty(t, inputs)
		} else if len(requests) > 0 {
			require.NotNil(t, inputs)
		}
		inputs.Close()
		require.LessOrEqual(t, tf.MemoryStats().Tensors, before)
	})
}
