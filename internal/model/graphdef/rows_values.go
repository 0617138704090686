package graphdef

import (
	"encoding/binary"
	"slices"

	"github.com/tflow-go/tflow/third_party/tfpb"
)

// This file has the rules of the ops that make tensors, pass them on, or read their shapes.

func (s *rowStep) constant() []*traced {
	value := s.node.Attr("value").GetTensor()
	t := &traced{}
	if shape := value.GetTensorShape(); shape != nil {
		t = s.ofShape(shape)
	}
	count, small := smallCount(t.dims)
	if !small || !t.hasRank() || !isIndexType(value.GetDtype()) {
		return only(t)
	}
	listed, content := slices.Clone(value.GetInt64Val()), value.GetTensorContent()
	for _, n := range value.GetIntVal() {
		listed = append(listed, int64(n))
	}
	t.ints = make([]dim, count)
	for i := range t.ints {
		switch narrow := value.GetDtype() == tfpb.DataType_DT_INT32; {
		case narrow && len(content) == 4*count:
			t.ints[i] = fixedDim(int64(int32(binary.LittleEndian.Uint32(content[4*i:]))))
		case !narrow && len(content) == 8*count:
			t.ints[i] = fixedDim(int64(binary.LittleEndian.Uint64(content[8*i:])))
		case len(listed) > 0:
			t.ints[i] = fixedDim(listed[min(i, len(listed)-1)]) // The last value is repeated.
		}
	}
	return only(t)
}

// constantInteger returns the value of a port that is an integer Const of rank 0.
func constantInteger(p Port) (int64, bool) {
	if !p.Node.Is("Const") {
		return 0, false
	}
	t := (&rowStep{rowAnalysis: &rowAnalysis{nextSymbol: firstFreeSymbol}, node: p.Node}).constant()[0]
	if !t.isRank(0) || len(t.ints) != 1 {
		return 0, false
	}
	return t.ints[0].factor, true
}

func isIndexType(dtype tfpb.DataType) bool {
	return dtype == tfpb.DataType_DT_INT32 || dtype == tfpb.DataType_DT_INT64
}

// variable gives a handle the shape of its value, so that a read can pass it on.
func (s *rowStep) variable() []*traced { return only(s.ofShape(s.node.Attr("shape").GetShape())) }

// lookupTable gives a handle the shape of one of the table's values.
func (s *rowStep) lookupTable() []*traced {
	if shape := s.node.Attr("value_shape"); shape != nil {
		return only(s.ofShape(shape.GetShape()))
	}
	return only(&traced{})
}

func (s *rowStep) lookup() []*traced {
	table, keys := s.input(0), s.data(1)
	switch {
	case table.isRank(0):
		return only(withoutInts(keys))
	case !table.hasRank() || !keys.hasRank():
		return s.fail(rankUnknown)
	}
	return only(s.splice(keys, len(keys.dims), len(keys.dims), table.dims...))
}

// passOn is for an op whose outputs are its first inputs.
func (s *rowStep) passOn() []*traced {
	s.ownLineage = true
	for i := range s.in {
		s.claim(i)
	}
	return s.in
}

func (s *rowStep) shape() []*traced {
	outputs := make([]*traced, len(s.in))
	for i := range outputs {
		switch t := s.shaped(i); {
		case t.kind == byRow && s.hasRatio(t.dims[t.axis]):
			s.fail("it reads the shape of a reshape that may fit a batch and not a lone call")
		case t.hasRank():
			outputs[i] = tracedVector(t.dims)
		case t.kind == sameForAll:
			outputs[i] = &traced{dims: s.newDims(1)}
		default:
			s.fail(rankUnknown)
		}
	}
	return outputs
}

// shaped claims an input of which only the shape is used.
func (s *rowStep) shaped(i int) *traced {
	if t := s.input(i); t.kind == holdsBatchSize {
		return &traced{dims: s.claim(i).dims}
	}
	return s.data(i)
}

func (s *rowStep) size() []*traced {
	t := s.shaped(0)
	count, ok := productOfDims(t.dims)
	if ok && !t.hasRank() {
		count, ok = count.times(s.newDim())
	}
	if !ok {
		return s.fail(usesBatchSize)
	}
	return only(tracedInts(nil, []dim{count}))
}

func (s *rowStep) rank() []*traced {
	if t := s.shaped(0); t.hasRank() {
		return only(tracedInts(nil, []dim{fixedDim(int64(len(t.dims)))}))
	}
	return only(&traced{})
}

// filledLike is for ZerosLike and OnesLike, whose results hold none of their input's data.
func (s *rowStep) filledLike() []*traced {
	t := withoutInts(s.shaped(0))
	s.ownLineage, t.data = true, false
	if count, small := smallCount(t.dims); small && t.hasRank() && isIndexType(s.node.Attr("T").GetType()) {
		if t.ints = make([]dim, count); s.node.Is("OnesLike") {
			t.ints = slices.Repeat([]dim{oneDim}, count)
		}
	}
	return only(t)
}

func (s *rowStep) fill() []*traced {
	t := s.uniform(s.sizes(0))
	if count, small := smallCount(t.dims); small && len(s.input(1).ints) == 1 && s.input(1).kind == sameForAll {
		t.ints = slices.Repeat(s.input(1).ints, count)
	}
	return only(t)
}

// uniform returns a tensor of that shape whose elements are all equal.
func (s *rowStep) uniform(dims []dim) *traced {
	axis := slices.IndexFunc(dims, dim.hasBatch)
	if axis < 0 {
		return &traced{dims: dims}
	}
	if !dims[axis].isBatchAxis() || anyHasBatch(dims[axis+1:]) {
		s.fail(usesBatchSize)
	}
	return &traced{kind: byRow, dims: dims, axis: axis, outer: oneDim}
}

func (s *rowStep) sequence() []*traced {
	for _, input := range s.in {
		if input.kind == holdsBatchSize {
			return s.fail(usesPosition)
		}
	}
	bounds := slices.Concat(s.input(0).ints, s.input(1).ints, s.input(2).ints)
	if len(bounds) != 3 || bounds[2] != oneDim {
		return only(&traced{dims: s.newDims(1)})
	}
	start, limit := bounds[0], bounds[1]
	if count := limit.factor - start.factor; allFixed(bounds) && count >= 0 && count <= mostInts {
		ints := make([]dim, count)
		for i := range ints {
			ints[i] = fixedDim(start.factor + int64(i))
		}
		return only(tracedVector(ints))
	}
	if start != zeroDim {
		limit = s.newDim()
	}
	return only(&traced{dims: []dim{limit}})
}
