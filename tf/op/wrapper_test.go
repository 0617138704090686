package op_test

import (
	"bytes"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"image"
	"image/color"
	"image/png"
	"log"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/tflow-go/tflow/internal/dev/tftest"
	"github.com/tflow-go/tflow/internal/native/capi"
	"github.com/tflow-go/tflow/tf"
	"github.com/tflow-go/tflow/tf/op"
	"github.com/tflow-go/tflow/third_party/tfpb"
)

func ExampleMatMul() {
	s := op.NewScope()
	x := op.Const(s, [][]float32{{1, 2}, {3, 4}})
	product := op.MatMul(s, x, x, op.MatMulTransposeB(true))
	graph, err := s.Finalize()
	if err != nil {
		log.Fatal(err)
	}
	session, err := tf.NewSession(graph, nil)
	if err != nil {
		log.Fatal(err)
	}
	defer session.Close()
	out, err := session.Run(nil, []tf.Output{product}, nil)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(out[0].Value())
	// Output: [[5 11] [11 25]]
}

func wrappedSession(t *testing.T, s *op.Scope) *tf.Session {
	t.Helper()
	graph, err := s.Finalize()
	require.NoError(t, err)
	session, err := tf.NewSession(graph, nil)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, session.Close()) })
	return session
}

func wrappedValues(t *testing.T, s *op.Scope, fetches ...tf.Output) []any {
	t.Helper()
	tensors, err := wrappedSession(t, s).Run(nil, fetches, nil)
	require.NoError(t, err)
	var values []any
	for _, tensor := range tensors {
		values = append(values, tensor.Value())
		tensor.Close()
	}
	return values
}

func TestWrappersCompute(t *testing.T) {
	matrix := [][]float32{{1, 2}, {3, 4}}
	for name, c := range map[string]struct {
		build func(s *op.Scope) []tf.Output
		want  []any
	}{
		"list input and list output": {func(s *op.Scope) []tf.Output {
			axis := op.Const(s, int32(0))
			joined := op.ConcatV2(s, []tf.Output{op.Const(s, []int32{1}), op.Const(s, []int32{2, 3, 4})}, axis)
			return op.Split(s, axis, joined, 2)
		}, []any{[]int32{1, 2}, []int32{3, 4}}},
		"several outputs": {func(s *op.Scope) []tf.Output {
			values, indices := op.TopKV2(s, op.Const(s, []float32{5, 9, 7}), op.Const(s, int32(2)))
			return []tf.Output{values, indices}
		}, []any{[]float32{9, 7}, []int32{1, 2}}},
		"an output after a list": {func(s *op.Scope) []tf.Output {
			splits := []tf.Output{op.Const(s, []int64{0, 1, 3})}
			nested, values := op.RaggedGather(s, splits, op.Const(s, []int32{7, 8, 9}), op.Const(s, []int32{1}), 1)
			return append(nested, values)
		}, []any{[]int64{0, 2}, []int32{8, 9}}},
		"renamed attribute": {func(s *op.Scope) []tf.Output {
			x := op.Const(s, [][]int32{{7}})
			return []tf.Output{op.Squeeze(s, x, op.SqueezeAxis([]int64{0})), op.Squeeze(s, x, nil)}
		}, []any{[]int32{7}, int32(7)}},
		"required and optional attributes": {func(s *op.Scope) []tf.Output {
			x := op.Const(s, []string{"a", "b"})
			return []tf.Output{
				op.StringToHashBucketFast(s, x, 1),
				op.StaticRegexReplace(s, op.Const(s, "aa"), "a", "b", op.StaticRegexReplaceReplaceGlobal(false)),
			}
		}, []any{[]int64{0, 0}, "ba"}},
		"tensor attribute": {func(s *op.Scope) []tf.Output {
			value, err := tf.NewTensor(matrix)
			s.UpdateErr("NewTensor", err)
			defer value.Close()
			return []tf.Output{op.HostConst(s, *value, tf.Float)}
		}, []any{matrix}},
		"ref arguments": {func(s *op.Scope) []tf.Output {
			assigned := op.Assign(s, op.VariableV2(s, tf.ScalarShape(), tf.Int32), op.Const(s, int32(2)))
			return []tf.Output{op.AssignAdd(s, assigned, op.Const(s, int32(3)))}
		}, []any{int32(5)}},
		"XLA": {func(s *op.Scope) []tf.Output {
			x := op.Const(s, matrix)
			return []tf.Output{op.XlaEinsum(s, x, x, "ab,bc->ac")}
		}, []any{[][]float32{{7, 10}, {15, 22}}}},
	} {
		t.Run(name, func(t *testing.T) {
			s := op.NewScope()
			assert.Equal(t, c.want, wrappedValues(t, s, c.build(s)...))
		})
	}
}

func TestWrappersTakeFunctions(t *testing.T) {
	function := func(name string, body func(*op.Scope, tf.Output) tf.Output) *tf.Function {
		s := op.NewScope()
		x := op.Placeholder(s, tf.Float)
		y := body(s, x)
		require.NoError(t, s.Err())
		f, err := s.Graph().ToFunction(name, []tf.Output{x}, []tf.Output{y})
		require.NoError(t, err)
		return f
	}
	square, negate := function("square", op.Square), function("negate", op.Neg)
	s := op.NewScope()
	x, types := []tf.Output{op.Const(s, float32(3))}, []tf.DataType{tf.Float}
	called := op.PartitionedCall(s, x, types, square)
	chosen := op.Case(s, op.Const(s, int32(1)), x, types, []*tf.Function{square, negate})
	assert.Equal(t, []any{float32(9), float32(-3)}, wrappedValues(t, s, append(called, chosen...)...))
}

func TestWrapperWithNoOutputsReturnsItsOperation(t *testing.T) {
	s := op.NewScope()
	check := op.Assert(s, op.Const(s, false), []tf.Output{op.Const(s, "out of range")})
	_, err := wrappedSession(t, s).Run(nil, nil, []*tf.Operation{check})
	assert.ErrorContains(t, err, "out of range")
}

func TestWrappersReturnZeroValuesAfterAnError(t *testing.T) {
	s := op.NewScope()
	x := op.Const(s, []float32{1, 2})
	assert.Zero(t, op.MatMul(s, x, x))
	first := s.Err()
	require.ErrorContains(t, first, "MatMul")
	for _, s := range []*op.Scope{s, nil} {
		values, indices := op.TopKV2(s, x, x)
		assert.Zero(t, values)
		assert.Zero(t, indices)
		assert.Nil(t, op.Unpack(s, x, 2))
		assert.Nil(t, op.NoOp(s))
	}
	assert.Equal(t, first, s.Err())
}

func TestWrappersRefuseEmptyAttributes(t *testing.T) {
	s := op.NewScope()
	op.HostConst(s, tf.Tensor{}, tf.Float)
	assert.ErrorContains(t, s.Err(), `"value"`)
	s = op.NewScope()
	op.PartitionedCall(s, nil, nil, nil)
	assert.ErrorContains(t, s.Err(), `"f"`)
}

func TestWrappersRunAProgramForTheOfficialBinding(t *testing.T) {
	picture := image.NewGray(image.Rect(0, 0, 2, 1))
	picture.SetGray(0, 0, color.Gray{Y: 10})
	picture.SetGray(1, 0, color.Gray{Y: 30})
	var encoded bytes.Buffer
	require.NoError(t, png.Encode(&encoded, picture))
	file := filepath.Join(t.TempDir(), "picture.png")
	require.NoError(t, os.WriteFile(file, encoded.Bytes(), 0o600))

	root := op.NewScope()
	constant := func(value any) tf.Output { return op.Const(root.SubScope("const"), value) }
	pixels := op.DecodePng(root.SubScope("decode"), op.ReadFile(root, constant(file)), op.DecodePngChannels(3))
	batch := op.ExpandDims(root, op.Cast(root, pixels, tf.Float), constant(int32(0)))
	options := []op.ResizeNearestNeighborAttr{op.ResizeNearestNeighborAlignCorners(false)}
	resized := op.ResizeNearestNeighbor(root, batch, constant([]int32{1, 4}), options...)
	summed := op.Conv2D(root, resized, constant([][][][]float32{{{{1}, {1}, {1}}}}), []int64{1, 1, 1, 1}, "SAME")
	mean := op.Mean(root, summed, constant([]int32{1, 2}), op.MeanKeepDims(true))
	centered := op.Squeeze(root, op.Sub(root, summed, mean), op.SqueezeAxis([]int64{0, 1, 3}))
	assert.Equal(t, []any{[]float32{-30, -30, 30, 30}, []int32{1, 2, 3}},
		wrappedValues(t, root, centered, op.Shape(root, pixels)))
}

// wrappedAndRegistered returns the names of the wrappers, and the runtime's ops.
func wrappedAndRegistered(t *testing.T) (map[string]bool, []*tfpb.OpDef) {
	files, err := filepath.Glob("ops_*_gen.go")
	require.NoError(t, err)
	wrapped := map[string]bool{"Const": true} // written by hand
	for _, name := range files {
		file, err := parser.ParseFile(token.NewFileSet(), name, nil, parser.SkipObjectResolution)
		require.NoError(t, err)
		for _, declaration := range file.Decls {
			if f, ok := declaration.(*ast.FuncDecl); ok && f.Type.Params.List[0].Names[0].Name == "scope" {
				wrapped[f.Name.Name] = true
			}
		}
	}
	_, err = capi.Load()
	require.NoError(t, err)
	var registry tfpb.OpList
	require.NoError(t, proto.Unmarshal(capi.RegisteredOps(), &registry))
	require.Greater(t, len(registry.Op), 1500)
	return wrapped, registry.Op
}

func TestEveryPublicOpHasAWrapper(t *testing.T) {
	wrapped, registered := wrappedAndRegistered(t)
	for _, def := range registered {
		assert.Equal(t, !strings.HasPrefix(def.Name, "_"), wrapped[def.Name], def.Name)
	}
}

func TestEveryWrapperHasAnOp(t *testing.T) {
	missing, registered := wrappedAndRegistered(t)
	for _, def := range registered {
		delete(missing, def.Name)
	}
	for name := range missing {
		s := op.NewScope()
		s.AddOperation(tf.OpSpec{Type: name})
		require.ErrorContains(t, s.Err(), "not registered '"+name+"'")
		require.NoError(t, s.Graph().Close())
	}
	if len(missing) > 0 {
		tftest.RuntimeLacks(t, "%d ops: %v", len(missing), slices.Sorted(maps.Keys(missing)))
	}
}
