package graphdef

import (
	"math/bits"
	"slices"
)

// This file has the rules of the ops that take parts of a tensor.

const picksRows = "it picks rows by their position in the batch"

func (s *rowStep) unpack() []*traced {
	count := s.node.NumOutputs()
	if t := s.input(0); t.isRank(1) && len(t.ints) == count {
		outputs := make([]*traced, count)
		for i, element := range s.sizes(0) {
			outputs[i] = tracedInts(nil, []dim{element})
		}
		return outputs
	}
	t, axis := s.axisAt(s.data(0), s.node.Attr("axis").GetI(), 0)
	return slices.Repeat(only(s.splice(t, axis, axis+1)), count)
}

func (s *rowStep) split() []*traced {
	t, axis := s.axis(s.data(1), 0)
	if s.failed() {
		return nil
	}
	size, ok := t.dims[axis].over(fixedDim(int64(s.node.NumOutputs())))
	if !ok || size.hasBatch() {
		size = s.newDim()
	}
	return slices.Repeat(only(s.splice(t, axis, axis+1, size)), s.node.NumOutputs())
}

func (s *rowStep) splitBySizes() (outputs []*traced) {
	sizes := s.input(1).ints
	if rest := s.input(0).ints; rest != nil && s.input(0).isRank(1) && len(sizes) == s.node.NumOutputs() && allFixed(sizes) {
		for _, size := range sizes {
			if size.factor < 0 || size.factor > int64(len(rest)) {
				return s.fail(usesBatchSize)
			}
			outputs, rest = append(outputs, tracedVector(rest[:size.factor])), rest[size.factor:]
		}
		s.claim(0)
		return outputs
	}
	t, axis := s.axis(s.data(0), 2)
	for i := range s.node.NumOutputs() {
		size := s.newDim()
		if i < len(sizes) && sizes[i].isFixed() && sizes[i].factor >= 0 {
			size = sizes[i]
		}
		outputs = append(outputs, s.splice(t, axis, axis+1, size))
	}
	return outputs
}

func (s *rowStep) slice() []*traced {
	begins, sizes := s.sizes(1), s.sizes(2)
	if len(begins) != len(sizes) {
		return s.fail("its bounds differ in length")
	}
	if t := s.input(0); t.ints != nil && t.isRank(1) && len(begins) == 1 && allFixed(begins) && allFixed(sizes) {
		begin, count := begins[0].factor, sizes[0].factor
		if count == -1 {
			count = int64(len(t.ints)) - begin
		}
		if begin >= 0 && count >= 0 && count <= int64(len(t.ints))-begin {
			return only(tracedVector(s.sizes(0)[begin:][:count]))
		}
	}
	t := withoutInts(s.ofRank(0, len(begins)))
	for axis, whole := range slices.Clone(t.dims) {
		switch size := sizes[axis]; {
		case begins[axis] == zeroDim && (size == minusOneDim || size == whole):
		case t.batchesOn(axis):
			return s.fail(picksRows)
		case begins[axis].hasBatch() || size.hasBatch():
			return s.fail(usesBatchSize)
		case size.isFixed() && size.factor >= 0:
			t = s.splice(t, axis, axis+1, size)
		default:
			t = s.splice(t, axis, axis+1, s.newDim())
		}
	}
	return only(t)
}

// A sliceSpec is one of the subscripts of a StridedSlice, as in x[begin:end:stride].
type sliceSpec struct {
	begin, end, stride                         dim
	noBegin, noEnd, ellipsis, newAxis, isIndex bool
}

func (s *rowStep) sliceSpecs() []sliceSpec {
	begins, ends, strides := s.sizes(1), s.sizes(2), s.sizes(3)
	if len(begins) != len(ends) || len(begins) != len(strides) || bits.OnesCount64(uint64(s.node.Attr("ellipsis_mask").GetI())) > 1 {
		s.fail("its bounds are malformed")
		return nil
	}
	specs := make([]sliceSpec, len(begins))
	for i := range specs {
		has := func(mask string) bool { return s.node.Attr(mask).GetI()>>i&1 == 1 }
		specs[i] = sliceSpec{
			begin: begins[i], end: ends[i], stride: strides[i], noBegin: has("begin_mask"), noEnd: has("end_mask"),
			ellipsis: has("ellipsis_mask"), newAxis: has("new_axis_mask"), isIndex: has("shrink_axis_mask"),
		}
	}
	return specs
}

func (spec *sliceSpec) takesAll(size dim) bool {
	return !spec.isIndex && spec.stride == oneDim && (spec.noBegin || spec.begin == zeroDim) && (spec.noEnd || spec.end == size)
}

// bounds returns the first index and the number of them, if they are known and go forwards one by one.
func (spec *sliceSpec) bounds(size dim) (first, count int64, ok bool) {
	if !allFixed([]dim{size, spec.begin, spec.end}) || spec.stride != oneDim || spec.isIndex && spec.noBegin {
		return 0, 0, false
	}
	place := func(index int64, absent bool, otherwise int64) int64 {
		if absent {
			return otherwise
		}
		if index < 0 {
			index += size.factor
		}
		return min(max(index, 0), size.factor)
	}
	first = place(spec.begin.factor, spec.noBegin, 0)
	if spec.isIndex {
		return first, 1, first < size.factor
	}
	return first, max(place(spec.end.factor, spec.noEnd, size.factor)-first, 0), true
}

func (s *rowStep) stridedSlice() []*traced {
	specs := s.sliceSpecs()
	if t := s.input(0); t.ints != nil && t.isRank(1) && len(specs) == 1 && !specs[0].ellipsis && !specs[0].newAxis {
		if first, count, ok := specs[0].bounds(t.dims[0]); ok {
			ints := s.sizes(0)[first:][:count]
			if specs[0].isIndex {
				return only(tracedInts(nil, ints))
			}
			return only(tracedVector(ints))
		}
	}
	t, axis := withoutInts(s.data(0)), 0
	for i, spec := range specs {
		switch {
		case s.failed():
			return nil
		case spec.ellipsis:
			if !t.hasRank() && i < len(specs)-1 {
				return s.fail(rankUnknown)
			}
			later := slices.DeleteFunc(slices.Clone(specs[i+1:]), func(spec sliceSpec) bool { return spec.newAxis })
			axis = max(axis, len(t.dims)-len(later))
		case spec.newAxis:
			t = s.splice(t, axis, axis, oneDim)
			axis++
		default:
			if t = s.subscript(t, axis, &spec); !spec.isIndex {
				axis++
			}
		}
	}
	return only(t)
}

// subscript applies one subscript to an axis.
func (s *rowStep) subscript(t *traced, axis int, spec *sliceSpec) *traced {
	if t, _ = s.axisAt(t, int64(axis), 0); s.failed() || spec.takesAll(t.dims[axis]) {
		return t
	}
	_, count, known := spec.bounds(t.dims[axis])
	switch {
	case t.batchesOn(axis):
		s.fail(picksRows)
	case anyHasBatch([]dim{spec.begin, spec.end, spec.stride}):
		s.fail(usesBatchSize)
	case spec.isIndex:
		return s.splice(t, axis, axis+1)
	case known:
		return s.splice(t, axis, axis+1, fixedDim(count))
	}
	return s.splice(t, axis, axis+1, s.newDim())
}
