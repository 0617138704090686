package autodiff

// gatherNd adds a leading axis, since GatherNd takes a lone index and ScatterNd does not.
func gatherNd(b *builder) *Tensor {
	return b.op("ScatterNd", b.op("ExpandDims", b.in(1), 0), b.op("ExpandDims", b.g, 0), b.like(b.shape(b.x), b.in(1)))
}

func gatherUpdates(b *builder) *Tensor { return b.op("GatherNd", b.g, b.in(1)) }

var indexRules = map[string]rule{
	"Gather": gatherRows,
	"ResourceGather": func(b *builder) *Tensor {
		if attr[int64](b, "batch_dims") == 0 {
			return gatherRows(b)
		}
		return b.scatter(b.in(1), b.batchDims(), b.batchDims())
	},
	"GatherV2": func(b *builder) *Tensor {
		return b.scatter(b.in(1), b.batchDims(), b.axis(b.in(2), b.x))
	},
	"GatherNd":                gatherNd,
	"ResourceGatherNd":        gatherNd,
	"ScatterNd":               func(b *builder) *Tensor { return b.op("GatherNd", b.g, b.in(0)) },
	"TensorScatterAdd":        each(passOn, nil, gatherUpdates),
	"TensorScatterSub":        each(passOn, nil, negated(gatherUpdates)),
	"ScatterNdNonAliasingAdd": each(passOn, nil, gatherUpdates),
	"DynamicPartition":        unpartition,
	"DynamicStitch":           unstitch,
	"ParallelDynamicStitch":   unstitch,
	"OneHot": func(b *builder) *Tensor {
		on, off := 1.0, 0.0
		if b.i == 3 {
			on, off = off, on
		}
		return b.total(b.mul(b.g, b.op("OneHot", b.in(0), b.in(1), on, off, b.attrs("axis"))))
	},
	"TopKV2": func(b *builder) *Tensor {
		last := b.sub(b.rank(b.x), 1)
		return b.scatter(b.out(1), last, last)
	},
}

// positions numbers the elements of t, from first on.
func (b *builder) positions(t *Tensor, first any) *Tensor {
	return b.op("Reshape", b.add(b.count(b.op("Size", t)), first), b.shape(t))
}

func unpartition(b *builder) *Tensor {
	origins := b.outputs("DynamicPartition", b.positions(b.in(1), 0), b.in(1), b.attrs("num_partitions"))
	return b.reshaped(b.op("DynamicStitch", origins, b.allGrads()))
}

// unstitch gives nothing to a row that a later one with its index overwrote.
// It finds those by stitching the rows' numbers.
func unstitch(b *builder) *Tensor {
	n := len(b.Inputs) / 2
	if b.pieces == nil {
		first := b.operand(0)
		for _, indices := range b.Inputs[:n] {
			b.pieces = append(b.pieces, b.positions(indices, first))
			first = b.add(first, b.op("Size", indices))
		}
		b.pieces = append(b.pieces, b.op("DynamicStitch", b.Inputs[:n], b.pieces))
	}
	indices, numbers, winners := b.in(b.i-n), b.at(b.pieces, b.i-n), b.pieces[n]
	return b.rowsOrZeros(b.g, b.where(b.op("Equal", b.op("GatherV2", winners, indices, 0), numbers), indices, -1))
}

// rowsOrZeros gathers rows of t, with zeros for a negative index.
func (b *builder) rowsOrZeros(t, indices *Tensor) *Tensor {
	zeroRow := b.op("Fill", b.join([]int32{1}, b.span(b.shape(t), 1, b.rank(t))), 0.0)
	return b.op("GatherV2", b.join(zeroRow, t), b.op("Maximum", b.add(b.int32(indices), 1), 0), 0)
}

func (b *builder) batchDims() *Tensor {
	dims := int(attr[int64](b, "batch_dims"))
	if dims < 0 {
		return b.add(dims, b.rank(b.in(1)))
	}
	return b.operand(dims)
}

// gatherRows builds the pattern that SparseAttr describes.
func gatherRows(b *builder) *Tensor {
	shape, indices := b.shape(b.x), b.flat(b.in(1))
	rows := b.op("Reshape", b.g, b.join(b.shape(indices), b.span(shape, 1, b.rank(b.x))))
	return b.op("UnsortedSegmentSum", rows, indices, b.op("GatherV2", shape, 0, 0), Attrs{SparseAttr: true})
}

// scatter undoes a gather along an axis. It views the input as [batch, outer,
// axis, inner], and numbers the rows of its first three axes.
func (b *builder) scatter(indices, batchDims, axis *Tensor) *Tensor {
	size := func(t *Tensor, from, to any) *Tensor { return b.op("Prod", b.int64(b.span(b.shape(t), from, to)), 0) }
	reshape := func(t *Tensor, sizes ...*Tensor) *Tensor { return b.op("Reshape", t, b.op("Pack", sizes)) }
	zero, one, next := b.int64(b.operand(0)), b.int64(b.operand(1)), b.add(axis, 1)
	batch, outer := size(b.x, 0, batchDims), size(b.x, batchDims, axis)
	length, inner := size(b.x, axis, next), size(b.x, next, b.rank(b.x))
	picks, groups := size(indices, batchDims, b.rank(indices)), b.mul(batch, outer)

	starts := b.mul(reshape(b.op("Range", zero, groups, one), batch, outer, one), length)
	rows := b.add(starts, reshape(b.int64(indices), batch, one, picks))
	return b.reshaped(b.op("UnsortedSegmentSum", reshape(b.g, batch, outer, picks, inner), rows, b.mul(groups, length)))
}
