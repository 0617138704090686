package tf_test

import (
	"math"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/tflow-go/tflow/internal/dev/tftest"
	"github.com/tflow-go/tflow/tf"
)

func TestMain(m *testing.M) { tftest.Main(m) }

const endless = int64(math.MaxInt64)

func tensor[T tf.Element](t testing.TB, data []T, dims ...int64) *tf.Tensor {
	t.Helper()
	x, err := tf.FromSlice(data, dims...)
	require.NoError(t, err)
	t.Cleanup(func() { x.Close() })
	return x
}

func vector[T tf.Element](t testing.TB, data ...T) *tf.Tensor { return tensor(t, data, -1) }

func scalar[T tf.Element](t testing.TB, value T) *tf.Tensor { return tensor(t, []T{value}) }

func values[T tf.Element](t testing.TB, x *tf.Tensor) []T {
	t.Helper()
	data, err := tf.ToSlice[T](x)
	require.NoError(t, err)
	return data
}

func loadDir(t testing.TB, dir string, options *tf.SessionOptions) *tf.SavedModel {
	t.Helper()
	model, err := tf.LoadSavedModel(dir, nil, options)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, model.Close()) })
	return model
}

func load(t testing.TB, fixture string) *tf.SavedModel {
	return loadDir(t, tftest.Fixture(fixture), nil)
}

func prepare(t testing.TB, model *tf.SavedModel, signature string) *tf.Func {
	t.Helper()
	fn, err := model.Func(signature)
	require.NoError(t, err)
	return fn
}

func call(t testing.TB, fn *tf.Func, inputs tf.Tensors) tf.Tensors {
	t.Helper()
	outputs, err := fn.Call(t.Context(), inputs)
	require.NoError(t, err)
	t.Cleanup(func() { outputs.Close() })
	return outputs
}

// requireAffine checks a model of y = 0.5x + 2.
func requireAffine(t testing.TB, model *tf.SavedModel) {
	t.Helper()
	out := call(t, prepare(t, model, ""), tf.Tensors{"x": vector[float32](t, 0, 2, 5)})
	require.Equal(t, []float32{2, 3, 4.5}, out["y"].Value())
}

func copyFixture(t testing.TB, fixture string, to ...string) string {
	t.Helper()
	dir := filepath.Join(to...)
	if dir == "" {
		dir = t.TempDir()
	}
	require.NoError(t, os.CopyFS(dir, os.DirFS(tftest.Fixture(fixture))))
	return dir
}

func marshal(t testing.TB, m proto.Message) []byte {
	t.Helper()
	data, err := proto.Marshal(m)
	require.NoError(t, err)
	return data
}

// requireError checks an error's code and the parts of its message.
func requireError(t testing.TB, err error, code tf.Code, parts ...string) {
	t.Helper()
	require.ErrorIs(t, err, code)
	for _, part := range parts {
		require.ErrorContains(t, err, part)
	}
}

// A builder adds operations to a graph that closes with the test.
type builder struct {
	*tf.Graph
	t testing.TB
}

func newBuilder(t testing.TB) builder {
	g := tf.NewGraph()
	t.Cleanup(func() { g.Close() })
	return builder{g, t}
}

func (b builder) add(opType, name string, attrs map[string]any, inputs ...tf.Input) tf.Output {
	b.t.Helper()
	op, err := b.AddOperation(tf.OpSpec{Type: opType, Name: name, Attrs: attrs, Input: inputs})
	require.NoError(b.t, err)
	return op.Output(0)
}

func (b builder) placeholder(name string, dt tf.DataType) tf.Output {
	return b.add("Placeholder", name, map[string]any{"dtype": dt})
}

func (b builder) constant(name string, value any) tf.Output {
	x, err := tf.NewTensor(value)
	require.NoError(b.t, err)
	defer x.Close()
	return b.add("Const", name, map[string]any{"dtype": x.DataType(), "value": x})
}

func (b builder) session(options *tf.SessionOptions) *tf.Session {
	b.t.Helper()
	s, err := tf.NewSession(b.Graph, options)
	require.NoError(b.t, err)
	b.t.Cleanup(func() { require.NoError(b.t, s.Close()) })
	return s
}

// eval returns the value of one output.
func eval(t testing.TB, s *tf.Session, fetch tf.Output, feeds map[tf.Output]*tf.Tensor) any {
	t.Helper()
	results, err := s.Run(feeds, []tf.Output{fetch}, nil)
	require.NoError(t, err)
	defer results[0].Close()
	return results[0].Value()
}
