package graphdef

import "slices"

// A rowPosition describes a tensor that depends on the rows' positions in a known way, as tf.range(batch_size)
// does. Such a tensor is acrossRows, and so mixes rows in every use but one: to let each row find its own data.
type rowPosition struct {
	role positionRole
	// like is the tensor's layout as if it were byRow. For a listOfRows it is one element, or nil if none is written.
	like *traced
}

type positionRole int

const (
	// rowNumbers has, in each element, the number of the row that the element belongs to.
	rowNumbers positionRole = iota
	// ownRowIndices holds indices for GatherNd, each of which starts with the number of its own row.
	ownRowIndices
	// severalRows is the condition that the batch has more than one row.
	severalRows
	// listOfRows is a TensorList with one element for each row.
	listOfRows
	// currentRow is the counter of a loop that has one step for each row.
	currentRow
)

func (t *traced) has(role positionRole) bool { return t.position != nil && t.position.role == role }

// positioned returns t with that role, if t is acrossRows.
func (t *traced) positioned(role positionRole, like *traced) *traced {
	if t.kind != acrossRows {
		return t
	}
	out := *t
	out.position = &rowPosition{role, like}
	return &out
}

// hasOnePerRow reports that index i of t's first axis is row i.
func (t *traced) hasOnePerRow() bool { return t.batchesOn(0) && t.dims[0] == batchDim }

func (t *traced) isScalar(value dim) bool { return t.isRank(0) && slices.Equal(t.ints, []dim{value}) }

// followPositions improves on the outputs that a node's rule gave, if it makes or uses a [rowPosition].
func (a *rowAnalysis) followPositions(n *Node, in, outputs []*traced) []*traced {
	if lists := a.followListOfRows(n, in, outputs); lists != nil {
		return lists
	}
	switch {
	case len(in) == 0 || len(outputs) != 1:
	case n.Is("Range") && len(in) == 3 && in[0].isScalar(zeroDim) && in[1].isScalar(batchDim) && in[2].isScalar(oneDim):
		numbers := rowsFirst(batchDim)
		numbers.unprovedAt = in[1].unprovedAt
		return only(outputs[0].positioned(rowNumbers, numbers))
	case n.Is("GatherNd") && len(in) == 2 && in[1].has(ownRowIndices):
		if picked := gatherInOwnRow(in[0], in[1].position.like); picked != nil {
			picked.madeAt = n
			return only(picked)
		}
	case n.Is("GatherV2") && len(in) == 3 && in[1].has(rowNumbers) && in[1].position.like.isRank(1):
		if in[0].hasOnePerRow() && in[2].isScalar(zeroDim) && n.Attr("batch_dims").GetI() == 0 {
			rows := *in[0]
			rows.lineage = rows.and(in[1].position.like.lineage)
			return only(&rows)
		}
	case n.Is("Greater") && len(in) == 2 && in[0].isScalar(batchDim) && in[1].isScalar(oneDim):
		return only(outputs[0].positioned(severalRows, nil))
	case n.Is("SelectV2") && len(in) == 3 && in[0].has(severalRows) && in[1].has(rowNumbers) && in[2].isScalar(zeroDim):
		return only(in[1]) // As tf.vectorized_map has it. The number of a lone row is 0 too.
	case in[0].has(rowNumbers):
		return only(a.moveRowNumbers(n, in, outputs[0]))
	}
	return outputs
}

// moveRowNumbers is for a node whose first input is rowNumbers. It returns mixed if the node computes with them.
func (a *rowAnalysis) moveRowNumbers(n *Node, in []*traced, mixed *traced) *traced {
	isJoin := n.Is("Pack", "ConcatV2") && len(in) > 1
	keepsValues := n.Is("BroadcastTo", "ExpandDims", "Pack", "Reshape", "StridedSlice", "Tile", "Transpose") ||
		n.Is("Cast") && isIndexType(n.Attr("DstT").GetType()) || n.Is("Mul") && len(in) == 2 && isFilledWithOnes(n.Inputs[1])
	if !isJoin && !keepsValues && !n.Is("Shape", "Size") {
		return mixed
	}
	numbers := in[0].position.like
	out := (&rowStep{rowAnalysis: a, node: n, in: slices.Concat(only(numbers), in[1:])}).apply(OpNamed(n.Type()))[0]
	switch {
	case n.Is("Shape", "Size"):
		return out
	case out.kind != byRow || !out.hasRank() || out.dims[out.axis] != batchDim:
		return mixed
	case !isJoin:
		return mixed.positioned(rowNumbers, out)
	case joinsAlongLastAxis(n, in, len(out.dims)):
		return mixed.positioned(ownRowIndices, out)
	}
	return mixed
}

// isFilledWithOnes knows the factor with which tf.meshgrid broadcasts.
func isFilledWithOnes(p Port) bool {
	return p.Node.Is("Fill") && len(p.Node.Inputs) == 2 && isConstantOne(p.Node.Inputs[1])
}

// joinsAlongLastAxis reports that the first input of a Pack or ConcatV2 becomes the first column of a result of that rank.
func joinsAlongLastAxis(n *Node, in []*traced, rank int) bool {
	axis := []dim{fixedDim(n.Attr("axis").GetI())}
	if n.Is("ConcatV2") {
		if first := in[0].position.like; first.dims[len(first.dims)-1] != oneDim {
			return false
		}
		axis = in[len(in)-1].ints
	}
	return len(axis) == 1 && (axis[0] == minusOneDim || axis[0] == fixedDim(int64(rank-1)))
}

// gatherInOwnRow returns the result of a GatherNd whose indices are ownRowIndices, or nil if the first axis of params is not the rows.
func gatherInOwnRow(params, indices *traced) *traced {
	last := len(indices.dims) - 1
	depth := indices.dims[last]
	if !params.hasOnePerRow() || !params.hasRank() || !depth.isFixed() || depth.factor < 1 || depth.factor > int64(len(params.dims)) {
		return nil
	}
	return &traced{
		kind: byRow, dims: slices.Concat(indices.dims[:last], params.dims[depth.factor:]),
		axis: indices.axis, outer: oneDim, lineage: params.and(indices.lineage),
	}
}
