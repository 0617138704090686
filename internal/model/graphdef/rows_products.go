package graphdef

import (
	"slices"
	"strings"
)

// This file has the rules of matrix products, each of which is read as an einsum.

// An axisLabel is a letter of an einsum's equation. A negative one counts the axes that broadcast, from the last.
type axisLabel int

func broadcastLabels(count int) []axisLabel {
	labels := make([]axisLabel, max(count, 0))
	for i := range labels {
		labels[i] = axisLabel(i - count)
	}
	return labels
}

func (s *rowStep) matMul() []*traced {
	return s.multiply(s.ofRank(0, 2), s.ofRank(1, 2), "transpose_a", "transpose_b")
}

func (s *rowStep) batchMatMul() []*traced {
	return s.multiply(s.ranked(0), s.ranked(1), "adj_x", "adj_y")
}

func (s *rowStep) multiply(a, b *traced, transposeA, transposeB string) []*traced {
	left, right := "...ij", "...jk"
	if s.node.Attr(transposeA).GetB() {
		left = "...ji"
	}
	if s.node.Attr(transposeB).GetB() {
		right = "...kj"
	}
	return s.contract([]*traced{a, b}, []string{left, right}, "...ik")
}

func (s *rowStep) einsum() []*traced {
	left, right, _ := strings.Cut(string(s.node.Attr("equation").GetS()), "->")
	terms := strings.Split(left, ",")
	operands := make([]*traced, len(terms))
	for i, term := range terms {
		if strings.Contains(term, "...") {
			operands[i] = s.ranked(i)
		} else {
			operands[i] = s.ofRank(i, len(term))
		}
	}
	return s.contract(operands, terms, right)
}

// labelsOf expands a term of an equation, whose ellipsis stands for that many axes.
func labelsOf(term string, broadcast int) (labels []axisLabel) {
	before, after, hasEllipsis := strings.Cut(term, "...")
	for _, letter := range []byte(before + after) {
		labels = append(labels, axisLabel(letter))
	}
	if hasEllipsis {
		labels = slices.Insert(labels, len(before), broadcastLabels(broadcast)...)
	}
	return labels
}

func (s *rowStep) contract(operands []*traced, terms []string, resultTerm string) []*traced {
	sizes, labels := map[axisLabel]dim{}, make([][]axisLabel, len(operands))
	var rows *traced
	var batchLabel axisLabel
	broadcast := 0
	for i, t := range operands {
		extra := len(t.dims) - len(labelsOf(terms[i], 0))
		if labels[i] = labelsOf(terms[i], extra); s.failed() || len(labels[i]) != len(t.dims) {
			return s.fail("its input has the wrong rank")
		}
		broadcast = max(broadcast, extra)
		for axis, label := range labels[i] {
			if size, seen := sizes[label]; !seen || t.dims[axis].hasBatch() {
				sizes[label] = t.dims[axis]
			} else if label < 0 {
				sizes[label] = s.broadcastDim(size, t.dims[axis])
			}
		}
		if t.kind == byRow {
			if rows != nil && (labels[i][t.axis] != batchLabel || !t.sharesRowsWith(rows)) {
				return s.fail(pairsRows)
			}
			rows, batchLabel = t, labels[i][t.axis]
		}
	}
	out, resultLabels := &traced{}, labelsOf(resultTerm, broadcast)
	for _, label := range resultLabels {
		out.dims = append(out.dims, sizes[label])
	}
	if rows == nil {
		return only(out)
	}
	out.kind, out.axis, out.outer = byRow, slices.Index(resultLabels, batchLabel), rows.outer
	if out.axis < 0 {
		return s.fail("it sums over the batch axis")
	}
	if slices.Contains(resultLabels[out.axis+1:], batchLabel) {
		return s.fail(usesPosition)
	}
	for i, t := range operands {
		for axis, label := range labels[i] {
			if label == batchLabel && !t.batchesOn(axis) && (label > 0 || t.dims[axis] != oneDim) {
				return s.fail(usesPosition)
			}
		}
	}
	return only(out)
}
