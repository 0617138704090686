package graphdef

import "slices"

// This file has the rules of the ops that look elements up by index.

const picksByIndex = "its indices can pick any row of the batch"

func (s *rowStep) gather() []*traced {
	if picked := s.gatherInts(); picked != nil {
		return only(picked)
	}
	if index := s.input(0); index.kind == acrossRows && index.isRaggedIndex() && s.input(1).isRaggedIndex() {
		// Some of a tensor's indices are still those of its rows, whatever chose them.
		s.claimAll(0, 2)
		s.ownLineage = true
		return only(s.someOf(index))
	}
	params, paired := s.data(0), s.node.Attr("batch_dims").GetI()
	var axis int
	if s.node.Is("GatherV2") {
		params, axis = s.axis(params, 2)
	} else {
		params, axis = s.axisAt(params, max(paired, 0), 0)
	}
	if params.batchesOn(axis) {
		if axis != 0 || paired != 0 || !s.input(1).isRaggedIndex() {
			return s.fail(picksByIndex)
		}
		return s.gatherRagged(params, 0, 1)
	}
	indices := s.data(1)
	if !indices.hasRank() {
		if params.kind == sameForAll && axis == 0 && paired == 0 {
			return only(&traced{kind: indices.kind, dims: indices.dims, openRank: s.newSymbol(), axis: indices.axis, outer: indices.outer})
		}
		return s.fail(rankUnknown)
	}
	if paired < 0 {
		paired += int64(len(indices.dims))
	}
	if paired < 0 || paired > int64(min(axis, len(indices.dims))) || !s.node.Is("GatherV2") && paired != int64(axis) {
		return s.fail("its batch_dims are out of range")
	}
	return s.gatherAt(params, indices, axis, int(paired))
}

// gatherAt is for indices whose first axes, as many as are paired, go with those of params.
func (s *rowStep) gatherAt(params, indices *traced, axis, paired int) []*traced {
	paramsPaired, indicesPaired := params.kind == byRow && params.axis < paired, indices.kind == byRow && indices.axis < paired
	switch {
	case paramsPaired != indicesPaired:
		return s.fail(usesPosition)
	case paramsPaired && (params.axis != indices.axis || !params.sharesRowsWith(indices)):
		return s.fail(pairsRows)
	case paramsPaired || indices.kind != byRow:
		return only(s.splice(params, axis, axis+1, indices.dims[paired:]...))
	case params.kind == byRow:
		return s.fail(pairsRows)
	}
	out := s.splice(params, axis, axis+1)
	if s.failed() {
		return nil
	}
	out.kind, out.axis, out.outer = byRow, axis+indices.axis-paired, indices.outer
	out.dims = slices.Insert(out.dims, axis, indices.dims[paired:]...)
	return only(out)
}

// gatherInts picks from a shape, as tensordot does. It returns nil for any other gather.
func (s *rowStep) gatherInts() *traced {
	params, indices := s.input(0), s.input(1)
	if params.ints == nil || !params.isRank(1) || indices.ints == nil || !allFixed(indices.ints) {
		return nil
	}
	picked := make([]dim, len(indices.ints))
	for i, index := range indices.ints {
		if index.factor < 0 || index.factor >= int64(len(params.ints)) {
			return nil
		}
		picked[i] = params.ints[index.factor]
	}
	s.claim(0)
	return tracedInts(indices.dims, picked)
}

func (s *rowStep) gatherNd() []*traced {
	params, indices := s.ranked(0), s.input(1)
	if !indices.hasRank() || len(indices.dims) == 0 {
		return s.fail(rankUnknown)
	}
	last := len(indices.dims) - 1
	depth := indices.dims[last]
	switch {
	case !depth.isFixed() || depth.factor < 1 || depth.factor > int64(len(params.dims)):
		return s.fail("the graph does not give the length of its indices")
	case params.batchesOn(0) && indices.isRaggedIndex():
		return s.gatherRagged(params, 1, int(depth.factor))
	case params.kind == byRow && params.axis < int(depth.factor):
		return s.fail(picksByIndex)
	}
	// The axes that the indices address count as one.
	flat := s.splice(params, 0, int(depth.factor), oneDim)
	return s.gatherAt(flat, s.splice(s.data(1), last, last+1), 0, 0)
}
