package graphdef_test

import (
	"math/rand/v2"
	"slices"

	"github.com/tflow-go/tflow/tf"
	"github.com/tflow-go/tflow/tf/op"
)

// A graphMaker adds random ops with no regard for the batch axis, so some keep rows apart and some do not.
// Every size is 1, 2, 3 or their product, so that the batch's size often fits where another is expected.
type graphMaker struct {
	*rand.Rand
	// pool holds the float tensors so far.
	pool []tf.Output
}

func rankOf(x tf.Output) int { return x.Shape().NumDimensions() }

func (g *graphMaker) pick() tf.Output {
	// Taking the later of two makes chains long.
	return g.pool[max(g.IntN(len(g.pool)), g.IntN(len(g.pool)))]
}

// axis is sometimes counted from the last.
func (g *graphMaker) axis(x tf.Output) int32 { return int32(g.IntN(2*rankOf(x)) - rankOf(x)) }

func (g *graphMaker) weights(s *op.Scope, shape ...int64) tf.Output {
	count := int64(1)
	for _, size := range shape {
		count *= size
	}
	return op.Reshape(s, op.Const(s, randomFloats(g.Rand, count)), op.Const(s, append([]int64{}, shape...)))
}

func randomFloats(random *rand.Rand, count int64) []float32 {
	values := make([]float32, count)
	for i := range values {
		values[i] = float32(random.IntN(41)-20) / 8
	}
	return values
}

func (g *graphMaker) smallShape(rank int) (shape []int64) {
	for range rank {
		shape = append(shape, 1+g.Int64N(3))
	}
	return shape
}

// sizeOf reads one size of a tensor when the graph runs.
func (g *graphMaker) sizeOf(s *op.Scope, x tf.Output) tf.Output {
	return op.GatherV2(s, op.Shape(s, x), op.Const(s, int32(g.IntN(rankOf(x)))), op.Const(s, int32(0)))
}

// shapeFrom mixes constants, the sizes of tensors and their products.
func (g *graphMaker) shapeFrom(s *op.Scope, x tf.Output, rank int, open bool) tf.Output {
	sizes := make([]tf.Output, rank)
	for i := range sizes {
		switch g.IntN(5) {
		case 0, 1:
			sizes[i] = op.Const(s, 1+g.Int32N(3))
		case 2:
			sizes[i] = op.Mul(s, g.sizeOf(s, x), g.sizeOf(s, x))
		default:
			sizes[i] = g.sizeOf(s, x)
		}
	}
	if open {
		sizes[g.IntN(rank)] = op.Const(s, int32(-1))
	}
	return op.Pack(s, sizes)
}

// indices turns floats into zeros and ones.
func indices(s *op.Scope, x tf.Output) tf.Output {
	return op.Cast(s, op.Greater(s, x, op.Const(s, float32(0))), tf.Int32)
}

func (g *graphMaker) einsum(s *op.Scope, x, y tf.Output) tf.Output {
	letters := func(count int) string {
		all := []byte("abcde")
		g.Shuffle(4, func(i, j int) { all[i], all[j] = all[j], all[i] })
		return string(all[:count])
	}
	a, b := letters(rankOf(x)), letters(rankOf(y))
	kept := slices.DeleteFunc([]byte(letters(4)), func(letter byte) bool {
		return !slices.Contains([]byte(a+b), letter) || g.IntN(4) == 0
	})
	return op.Einsum(s, []tf.Output{x, y}, a+","+b+"->"+string(kept))
}

func (g *graphMaker) stridedSlice(s *op.Scope, x tf.Output) tf.Output {
	count := 1 + g.IntN(rankOf(x))
	var begin, end, strides []int32
	for range count {
		begin, end, strides = append(begin, g.Int32N(3)-1), append(end, g.Int32N(4)-1), append(strides, []int32{1, 1, 1, 2, -1}[g.IntN(5)])
	}
	often := func() int64 { return g.Int64N(1<<count) | g.Int64N(1<<count) }
	seldom := func() int64 { return int64(1) << g.IntN(3*count) & (1<<count - 1) }
	return op.StridedSlice(s, x, op.Const(s, begin), op.Const(s, end), op.Const(s, strides),
		op.StridedSliceBeginMask(often()), op.StridedSliceEndMask(often()),
		op.StridedSliceShrinkAxisMask(seldom()), op.StridedSliceNewAxisMask(seldom()), op.StridedSliceEllipsisMask(seldom()))
}

// keepingShape returns a step that a loop or a branch can take.
func (g *graphMaker) keepingShape(x tf.Output) func(*op.Scope, tf.Output) tf.Output {
	axis := g.axis(x)
	return []func(*op.Scope, tf.Output) tf.Output{
		op.Sin,
		op.Softmax,
		func(s *op.Scope, x tf.Output) tf.Output { return op.Cumsum(s, x, op.Const(s, axis)) },
		func(s *op.Scope, x tf.Output) tf.Output { return op.ReverseV2(s, x, op.Const(s, []int32{axis})) },
		func(s *op.Scope, x tf.Output) tf.Output {
			return op.Roll(s, x, op.Const(s, int32(1)), op.Const(s, axis))
		},
		func(s *op.Scope, x tf.Output) tf.Output {
			return op.Sub(s, x, op.Mean(s, x, op.Const(s, axis), op.MeanKeepDims(true)))
		},
	}[g.IntN(6)]
}

func (g *graphMaker) loop(s *op.Scope, x tf.Output) tf.Output {
	steps, step := g.sizeOf(s, g.pick()), g.keepingShape(x)
	return op.WhileLoop(s, []tf.Output{op.Const(s, int32(0)), x},
		func(s *op.Scope, state []tf.Output) tf.Output { return op.Less(s, state[0], steps) },
		func(s *op.Scope, state []tf.Output) []tf.Output {
			return []tf.Output{op.Add(s, state[0], op.Const(s, int32(1))), step(s, state[1])}
		})[1]
}

func (g *graphMaker) branch(s *op.Scope, x, y tf.Output) tf.Output {
	condition := op.Greater(s, g.sizeOf(s, y), op.Const(s, int32(2)))
	if g.IntN(3) == 0 {
		largest := op.Max(s, op.Reshape(s, y, op.Const(s, []int32{-1})), op.Const(s, int32(0)))
		condition = op.Greater(s, largest, op.Const(s, float32(2)))
	}
	arm := func() func(*op.Scope) []tf.Output {
		step := g.keepingShape(x)
		return func(s *op.Scope) []tf.Output { return []tf.Output{step(s, x)} }
	}
	return op.Cond(s, condition, arm(), arm())[0]
}

// ops returns the ways to make a tensor from x and y.
func (g *graphMaker) ops(s *op.Scope, x, y tf.Output) []func() tf.Output {
	axis := func() tf.Output { return op.Const(s, g.axis(x)) }
	small := func(count int, least int32) tf.Output {
		values := make([]int32, count)
		for i := range values {
			values[i] = least + g.Int32N(3)/2
		}
		return op.Const(s, values)
	}
	return []func() tf.Output{
		func() tf.Output { return g.keepingShape(x)(s, x) },
		func() tf.Output { return op.Add(s, x, y) },
		func() tf.Output { return op.Mul(s, x, g.weights(s, g.smallShape(1+g.IntN(3))...)) },
		func() tf.Output { return op.Select(s, op.Less(s, y, op.Const(s, float32(0))), x, op.Sin(s, x)) },
		func() tf.Output { return op.Add(s, x, op.Cast(s, g.sizeOf(s, y), tf.Float)) },
		func() tf.Output { return op.Sum(s, x, axis(), op.SumKeepDims(g.IntN(2) == 0)) },
		func() tf.Output { return op.Cast(s, op.ArgMax(s, indices(s, x), axis()), tf.Float) },
		func() tf.Output { values, _ := op.TopKV2(s, x, op.Const(s, int32(1))); return values },
		func() tf.Output {
			var order []int32
			for _, from := range g.Perm(rankOf(x)) {
				order = append(order, int32(from))
			}
			return op.Transpose(s, x, op.Const(s, order))
		},
		func() tf.Output { return op.Reshape(s, x, g.shapeFrom(s, x, 1+g.IntN(3), true)) },
		func() tf.Output { return op.Reshape(s, x, g.shapeFrom(s, g.pool[0], 2+g.IntN(2), true)) },
		func() tf.Output { return op.Reshape(s, x, op.Shape(s, y)) },
		func() tf.Output { return op.ExpandDims(s, x, axis()) },
		func() tf.Output { return op.Squeeze(s, x, op.SqueezeAxis([]int64{int64(g.axis(x))})) },
		func() tf.Output { return op.Tile(s, x, small(rankOf(x), 1)) },
		func() tf.Output { return op.Tile(s, g.weights(s, 1, 2), g.shapeFrom(s, x, 2, false)) },
		func() tf.Output {
			return op.Add(s, x, op.Fill(s, g.shapeFrom(s, y, 2, false), op.Const(s, float32(1))))
		},
		func() tf.Output { return op.BroadcastTo(s, x, op.Shape(s, y)) },
		func() tf.Output {
			return op.Pad(s, x, op.Reshape(s, small(2*rankOf(x), 0), op.Const(s, []int32{-1, 2})))
		},
		func() tf.Output { return op.ConcatV2(s, []tf.Output{x, y}, axis()) },
		func() tf.Output { return op.Pack(s, []tf.Output{x, y}, op.PackAxis(int64(g.axis(x)))) },
		func() tf.Output { return append(op.Split(s, axis(), x, 2), x)[0] },
		func() tf.Output { return g.stridedSlice(s, x) },
		func() tf.Output {
			// Each size is -1, which takes the rest, or 1.
			sizes := op.Sub(s, op.Mul(s, small(rankOf(x), 0), op.Const(s, int32(2))), op.Const(s, int32(1)))
			return op.Slice(s, x, small(rankOf(x), 0), sizes)
		},
		func() tf.Output {
			return op.GatherV2(s, x, indices(s, y), op.Const(s, int32(g.IntN(rankOf(x)))), op.GatherV2BatchDims(g.Int64N(2)))
		},
		func() tf.Output { return op.GatherV2(s, g.weights(s, 2, 2), indices(s, x), op.Const(s, g.Int32N(2))) },
		func() tf.Output { return op.GatherNd(s, g.weights(s, 2, 2, 3), indices(s, x)) },
		func() tf.Output {
			return op.BatchMatMulV2(s, x, y, op.BatchMatMulV2AdjX(g.IntN(2) == 0), op.BatchMatMulV2AdjY(g.IntN(2) == 0))
		},
		func() tf.Output { return op.BatchMatMulV2(s, x, g.weights(s, g.smallShape(2+g.IntN(2))...)) },
		func() tf.Output { return g.einsum(s, x, y) },
		func() tf.Output { return g.einsum(s, x, g.weights(s, g.smallShape(2)...)) },
		func() tf.Output { return g.loop(s, x) },
		func() tf.Output { return g.branch(s, x, y) },
	}
}

// grow adds that many tensors to the pool. An op that TensorFlow refuses to add is dropped.
func (g *graphMaker) grow(graph *tf.Graph, count int) {
	for count += len(g.pool); len(g.pool) < count; {
		s := op.NewScopeWithGraph(graph).SubScope(graph.UniqueName("step"))
		choices := g.ops(s, g.pick(), g.pick())
		if made := choices[g.IntN(len(choices))](); s.Err() == nil && rankOf(made) >= 1 && rankOf(made) <= 4 {
			g.pool = append(g.pool, made)
		}
	}
}
