package graphdef

import (
	"cmp"
	"slices"
	"strings"
)

const cannotBeRead = "what it does with the rows cannot be read from the graph"

// opaque is for an op whose inside cannot be read, such as a custom op. It is assumed to give
// one row for each row, so that the ops after it are still checked, and its outputs are unproved.
func (s *rowStep) opaque() []*traced {
	var rows *traced
	var from lineage
	hasOpenDims := false
	for i, input := range s.in {
		from = from.and(input.lineage)
		if input.kind == acrossRows && input.isRaggedIndex() {
			s.claim(i)
		} else if t := s.values(i); t.kind == byRow {
			rows, hasOpenDims = cmp.Or(rows, t), hasOpenDims || !t.hasRank() || !allFixed(t.dims[1:])
		}
	}
	if rows == nil {
		return s.fail(notRaggedRows)
	}
	s.ownLineage, s.unproved = true, cannotBeRead
	from.data = true
	outputs := make([]*traced, s.node.NumOutputs())
	isRagged := false
	for i := range outputs {
		if s.looksLikeRaggedIndex(i) {
			outputs[i], isRagged = s.regrouped("splits", from, rows.dims[0], nil), true
		}
	}
	for i := range outputs {
		if outputs[i] != nil {
			continue
		}
		shape := s.ofShape(s.recordedShape(i))
		switch {
		case shape.hasRank() && (len(shape.dims) == 0 || shape.dims[0].isFixed()):
			outputs[i] = s.mixed(&rowCause{s.node, "it has an output with no batch axis"}, from)
		case shape.hasRank() && !allFixed(shape.dims[1:]) && !hasOpenDims:
			outputs[i] = s.mixed(&rowCause{s.node, "the size of its output may depend on the values of the whole batch"}, from)
		case isRagged:
			outputs[i] = s.regrouped("values", from, rows.dims[0], shape)
		default:
			outputs[i] = s.rowsLike(rows.dims[0], shape)
			outputs[i].lineage = from
		}
	}
	return outputs
}

// looksLikeRaggedIndex goes by the names that tensorflow-text's tokenizers give to row splits, row IDs and indices.
func (s *rowStep) looksLikeRaggedIndex(output int) bool {
	port := Port{s.node, output}
	arg, _ := port.Arg()
	words := strings.Split(arg.GetName(), "_")
	return s.node.NumOutputs() > 1 && isIndexType(port.DType()) &&
		slices.ContainsFunc([]string{"splits", "row", "rowids", "indices"}, func(word string) bool { return slices.Contains(words, word) })
}
