package autodiff

func reshape(b *builder) *Tensor { return b.reshaped(b.g) }

// undo is the rule of a linear op whose adjoint takes the same further inputs and attributes.
func undo(opType string, attrs ...string) rule {
	return func(b *builder) *Tensor {
		args := []any{b.g, b.attrs(attrs...)}
		for _, input := range b.Inputs[1:] {
			args = append(args, input)
		}
		return b.op(opType, args...)
	}
}

func transpose(opType string) rule {
	return func(b *builder) *Tensor { return b.op(opType, b.g, b.op("InvertPermutation", b.axis(b.in(1), b.x))) }
}

var arrayRules = map[string]rule{
	"Identity": passOn, "RefIdentity": passOn, "Snapshot": passOn, "EnsureShape": passOn, "PlaceholderWithDefault": passOn, "ReadVariableOp": passOn,
	"IdentityN":     func(b *builder) *Tensor { return b.at(b.Grads, b.i) },
	"CheckNumerics": undo("CheckNumerics", "message"),

	"Reshape": reshape, "ExpandDims": reshape, "Squeeze": reshape,
	"Transpose":          transpose("Transpose"),
	"ConjugateTranspose": transpose("ConjugateTranspose"),
	"BroadcastTo":        func(b *builder) *Tensor { return b.unbroadcast(b.g) },
	"Fill":               func(b *builder) *Tensor { return b.total(b.g) },
	"Tile":               tile,

	"ReverseV2":       undo("ReverseV2"),
	"MatrixBandPart":  undo("MatrixBandPart"),
	"MirrorPad":       undo("MirrorPadGrad", "mode"),
	"MirrorPadGrad":   undo("MirrorPad", "mode"),
	"ReverseSequence": undo("ReverseSequence", "seq_dim", "batch_dim"),
	"Diag":            undo("DiagPart"),
	"DiagPart":        undo("Diag"),
	"MatrixDiag":      undo("MatrixDiagPart"),
	"SpaceToBatch":    undo("BatchToSpace", "block_size"),
	"BatchToSpace":    undo("SpaceToBatch", "block_size"),
	"SpaceToBatchND":  undo("BatchToSpaceND"),
	"BatchToSpaceND":  undo("SpaceToBatchND"),
	"SpaceToDepth":    undo("DepthToSpace", "block_size", "data_format"),
	"DepthToSpace":    undo("SpaceToDepth", "block_size", "data_format"),
	"Roll":            func(b *builder) *Tensor { return b.op("Roll", b.g, b.neg(b.in(1)), b.in(2)) },

	"ConcatV2": concat,
	"Split":    func(b *builder) *Tensor { return b.concatGrads(b.in(0)) },
	"SplitV":   func(b *builder) *Tensor { return b.concatGrads(b.in(2)) },
	"Unpack":   func(b *builder) *Tensor { return b.op("Pack", b.allGrads(), b.attrs("axis")) },
	"Pack": func(b *builder) *Tensor {
		return b.nth(b.i, "Unpack", b.g, Attrs{"num": len(b.Inputs), "axis": attr[int64](b, "axis")})
	},

	"Pad": unpad,
	"PadV2": each(unpad, nil, func(b *builder) *Tensor {
		border := b.op("PadV2", b.op("ZerosLike", b.in(0)), b.in(1), 1.0)
		return b.total(b.mul(b.g, border))
	}),
	"Slice": func(b *builder) *Tensor {
		before := b.int32(b.in(1))
		after := b.sub(b.sub(b.shape(b.x), b.shape(b.y)), before)
		return b.reshaped(b.op("Pad", b.g, b.op("Pack", b.list(before, after), Attrs{"axis": 1})))
	},
	"StridedSlice": func(b *builder) *Tensor {
		return b.op("StridedSliceGrad", b.like(b.shape(b.x), b.in(1)), b.in(1), b.in(2), b.in(3), b.g, b.sliceMasks())
	},
	"StridedSliceGrad": func(b *builder) *Tensor {
		return b.op("StridedSlice", b.g, b.in(1), b.in(2), b.in(3), b.sliceMasks())
	},
}

func (b *builder) sliceMasks() Attrs {
	return b.attrs("begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask", "shrink_axis_mask")
}

func (b *builder) total(t *Tensor) *Tensor { return b.op("Sum", b.flat(t), 0) }

func (b *builder) concatGrads(axis *Tensor) *Tensor {
	if len(b.Grads) == 1 {
		return b.g
	}
	return b.op("ConcatV2", b.allGrads(), axis)
}

func concat(b *builder) *Tensor {
	if b.pieces == nil {
		last := len(b.Inputs) - 1
		axis := b.axis(b.in(last), b.y)
		b.pieces = make([]*Tensor, last)
		for i := range last {
			b.pieces[i] = b.shape(b.in(i))
		}
		b.pieces = b.outputs("ConcatOffset", axis, b.pieces)
		if b.pieces == nil {
			b.pieces = b.Inputs // Nothing is being built.
		}
	}
	return b.op("Slice", b.g, b.at(b.pieces, b.i), b.shape(b.x))
}

func unpad(b *builder) *Tensor {
	return b.op("Slice", b.g, b.op("GatherV2", b.int32(b.in(1)), 0, 1), b.shape(b.x))
}

// tile splits each axis into copies and originals, and sums over the copies.
func tile(b *builder) *Tensor {
	split := b.flat(b.op("Pack", b.list(b.int32(b.in(1)), b.shape(b.x)), Attrs{"axis": 1}))
	return b.reshaped(b.op("Sum", b.op("Reshape", b.g, split), b.op("Range", 0, b.op("Size", split), 2)))
}
