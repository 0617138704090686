package optimize

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tflow-go/tflow/tf"
	"github.com/tflow-go/tflow/tf/op"
)

// A midwayCase is a model in which an ordinary row becomes an edge value on its way.
type midwayCase struct {
	build func(s *op.Scope, x tf.Output) tf.Output
	row   []float32
}

func (c midwayCase) check(t *testing.T, v variant) {
	t.Helper()
	dir := exportModel(t, func(s *op.Scope, x tf.Output) map[string]tf.Output {
		return map[string]tf.Output{"y": c.build(s, busy(s, x))}
	})
	var compiledFor []tf.Tensors
	if v.XLA {
		compiledFor = append(compiledFor, rowOf(t, 1, 2, 3, 4))
	}
	model := loadAs(t, dir, serving, v, compiledFor...)
	requireSameAnswers(t, dir, serving, model, 1e-5, rowOf(t, c.row...))
	if v.XLA {
		assert.Equal(t, 1, compiledCalls(t, model, serving, compiledFor[0]))
	}
}

func TestCompilingAppliesNoIdentityOfAlgebra(t *testing.T) {
	reversed := func(s *op.Scope, x tf.Output) tf.Output { return op.ReverseV2(s, x, op.Const(s, []int32{1})) }
	isNonNegative := func(f func(*op.Scope, tf.Output) tf.Output) func(*op.Scope, tf.Output) tf.Output {
		return func(s *op.Scope, x tf.Output) tf.Output {
			return op.GreaterEqual(s, f(s, op.Mul(s, op.Cast(s, x, tf.Int32), op.Const(s, int32(2)))), op.Const(s, int32(0)))
		}
	}
	for name, c := range map[string]midwayCase{
		"log of an overflow": {func(s *op.Scope, x tf.Output) tf.Output { return op.Log(s, op.Exp(s, x)) }, []float32{1, 2, 3, 100}},
		"product with an overflow": {func(s *op.Scope, x tf.Output) tf.Output {
			return op.Mul(s, op.Exp(s, x), op.Exp(s, reversed(s, x)))
		}, []float32{-20, 2, 3, 100}},
		"log of a negative power": {func(s *op.Scope, x tf.Output) tf.Output {
			return op.Log(s, op.Pow(s, x, newVariable(s, float32(41)).Read(s)))
		}, []float32{1, 2, 3, -1}},
		"log of a subnormal share": {func(s *op.Scope, x tf.Output) tf.Output { return op.Log(s, op.Softmax(s, x)) }, []float32{0, 88, 0, 88}},
		"abs of the least integer": {isNonNegative(op.Abs), []float32{1, 2, 3, 1 << 30}},
		"square that wraps around": {isNonNegative(op.Square), []float32{1, 2, 3, 23171}},
	} {
		t.Run(name, func(t *testing.T) { c.check(t, compiled) })
	}
}

func TestFoldingKeepsOverflowsAndZeros(t *testing.T) {
	layer := func(s *op.Scope, x tf.Output, scale float32) tf.Output {
		product := op.MatMul(s, x, newVariable(s, [][]float32{{1, 0}, {0, 2}, {0, 0}, {1, 1}}, 4, 2).Read(s))
		return op.Mul(s, product, newVariable(s, scale).Read(s))
	}
	rectified := func(s *op.Scope, x tf.Output) tf.Output {
		return op.Relu(s, op.AddV2(s, layer(s, x, 3), newVariable(s, float32(1)).Read(s)))
	}
	for name, c := range map[string]midwayCase{
		"fourth power": {func(s *op.Scope, x tf.Output) tf.Output { return rectified(s, op.Square(s, op.Square(s, x))) }, []float32{1, 1, 1e10, 1}},
		"huge factor": {func(s *op.Scope, x tf.Output) tf.Output {
			return rectified(s, op.Mul(s, x, op.Const(s, float32(1e30))))
		}, []float32{1, 1, 1e10, 1}},
		"zero divisor": {func(s *op.Scope, x tf.Output) tf.Output {
			return rectified(s, op.RealDiv(s, x, newVariable(s, float32(0)).Read(s)))
		}, []float32{0, 1, 1, 1}},
		"log of a zero weight": {func(s *op.Scope, x tf.Output) tf.Output {
			return rectified(s, op.AddV2(s, x, op.Log(s, newVariable(s, float32(0)).Read(s))))
		}, []float32{1, 1, 1, 1}},
		"float16": {func(s *op.Scope, x tf.Output) tf.Output {
			return rectified(s, op.Cast(s, op.Cast(s, x, tf.Half), tf.Float))
		}, []float32{1, 1, 1e5, 1}},
		"loop":          {func(s *op.Scope, x tf.Output) tf.Output { return rectified(s, twice(s, x, op.Log)) }, []float32{9, 9, 0.5, 9}},
		"exponential":   {func(s *op.Scope, x tf.Output) tf.Output { return layer(s, op.Exp(s, x), 1e-6) }, []float32{1, 88.5, 1, 1}},
		"negative zero": {func(s *op.Scope, x tf.Output) tf.Output { return op.Reciprocal(s, layer(s, x, -2)) }, []float32{0, 0, 0, 0}},
	} {
		t.Run(name, func(t *testing.T) { c.check(t, variant{Frozen: true, Folded: true}) })
	}
}
