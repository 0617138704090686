package graphdef

import (
	"cmp"
	"slices"
)

// A dependence is the way in which a tensor changes when calls are merged into a batch.
type dependence uint8

const (
	// sameForAll is a tensor that does not change, such as a weight.
	sameForAll dependence = iota
	// byRow has a batch axis, along which each call's part is the tensor that the call would get alone.
	byRow
	// holdsBatchSize is a few integers, such as a shape, some of which are multiples of the batch's size.
	holdsBatchSize
	// tensorList is a TensorList or TensorArray, whose elements say how it changes.
	tensorList
	// acrossRows is any other tensor. No output may depend on one.
	acrossRows
)

// A traced is what the row analysis knows of one tensor. Its slices are never changed in place.
type traced struct {
	kind dependence
	// dims is the shape. If openRank is set, any number of dimensions may follow.
	dims []dim
	// openRank is 0 for a known rank. Otherwise it is equal only for tensors whose ranks are equal.
	openRank symbol
	// axis is the batch axis of a tensor that is byRow. Where a reshape has merged other
	// dimensions into that axis, outer is the product of those that came before the batch.
	axis  int
	outer dim
	// ints holds the elements of a small integer tensor, or is nil.
	ints []dim
	// element stands for every element of a list, and is nil if none has been written.
	element *traced
	// mixedAt is set for a tensor that is acrossRows.
	mixedAt *rowCause
	// position is set for some tensors that are acrossRows.
	position *rowPosition
	// madeAt is the last node that put the batch axis where it is, or that made a tensor without one.
	madeAt *Node
	lineage
}

// A rowCause is the node that decides a verdict.
type rowCause struct {
	node   *Node
	reason string
}

// A lineage says what went into a tensor.
//
// TensorFlow computes row splits and row IDs with sums and slices across the whole
// batch, so those are acrossRows. The lineage tells them from a real mix of the rows'
// data: they are harmless as the indices of the ops that regroup ragged values.
type lineage struct {
	// data is set if it depends on the values in the rows, other than on how many each row has.
	data bool
	// raggedRows is the number of rows of the ragged or sparse tensors whose indices it depends on, or else 0.
	raggedRows dim
	// rowCount is set if it depends on the number of rows, which indices alone do not give when the last row is empty.
	rowCount bool
	// noEmptyRow is set if it depends on indices in which every row has a value.
	noEmptyRow bool
	// unprovedAt is the first node on the way that was only assumed to keep rows apart.
	unprovedAt *rowCause
}

func (l lineage) and(other lineage) lineage {
	if l.raggedRows != zeroDim && other.raggedRows != zeroDim && l.raggedRows != other.raggedRows {
		l.raggedRows = flatDim // The indices are those of an inner ragged dimension.
	}
	return lineage{
		data: l.data || other.data, raggedRows: cmp.Or(l.raggedRows, other.raggedRows),
		rowCount: l.rowCount || other.rowCount, noEmptyRow: l.noEmptyRow || other.noEmptyRow,
		unprovedAt: cmp.Or(l.unprovedAt, other.unprovedAt),
	}
}

// isRaggedIndex reports that t is computed from the structure of ragged or sparse tensors alone.
func (t *traced) isRaggedIndex() bool { return t.raggedRows != zeroDim && !t.data }

func (t *traced) hasRank() bool { return t.openRank == 0 }

func (t *traced) isRank(rank int) bool { return t.hasRank() && len(t.dims) == rank }

// batchesOn reports that t's batch axis is that one.
func (t *traced) batchesOn(axis int) bool { return t.kind == byRow && t.axis == axis }

// sharesRowsWith reports that the batch axes of two tensors have the same rows at the same places.
func (t *traced) sharesRowsWith(other *traced) bool {
	return t.outer == other.outer && t.dims[t.axis] == other.dims[other.axis]
}

func (t *traced) equals(other *traced) bool {
	if t.element == nil || other.element == nil {
		if t.element != other.element {
			return false
		}
	} else if !t.element.equals(other.element) {
		return false
	}
	// Causes are made anew on each pass through a loop, so only their presence counts.
	a, b := t.lineage, other.lineage
	if a.unprovedAt != nil && b.unprovedAt != nil {
		b.unprovedAt = a.unprovedAt
	}
	return t.kind == other.kind && t.openRank == other.openRank && t.axis == other.axis && t.outer == other.outer &&
		slices.Equal(t.dims, other.dims) && slices.Equal(t.ints, other.ints) && t.position == other.position && a == b
}

// mostInts is the size of the largest tensor whose elements are followed. It holds the paddings of any rank in use.
const mostInts = 64

// smallCount returns the number of elements in a shape, if that is fixed and at most mostInts.
func smallCount(dims []dim) (int, bool) {
	count, ok := productOfDims(dims)
	return int(count.factor), ok && allFixed(dims) && count.factor >= 0 && count.factor <= mostInts
}

// tracedInts returns the tensor that has those elements.
func tracedInts(dims, ints []dim) *traced {
	t := &traced{dims: dims, ints: ints}
	if anyHasBatch(ints) {
		t.kind = holdsBatchSize
	}
	return t
}

func tracedVector(ints []dim) *traced {
	return tracedInts([]dim{fixedDim(int64(len(ints)))}, append([]dim{}, ints...))
}

// rowsFirst returns a tensor whose first axis is the batch axis.
func rowsFirst(dims ...dim) *traced { return &traced{kind: byRow, dims: dims, outer: oneDim} }
