package graphdef

import "slices"

// This file has the rules of TensorList and TensorArray ops, which recurrent layers loop over.
// A TensorArray's elements are kept with its flow, which every op on it takes.

// listOf returns a list whose elements are like element, which is nil for an empty one.
func (s *rowStep) listOf(element *traced) *traced {
	list := &traced{kind: tensorList, element: element}
	for _, input := range s.in {
		list.lineage = list.and(input.lineage)
	}
	return list
}

// elementShape claims an input that gives the elements' shape. It only checks them, and sizes those that were never written.
func (s *rowStep) elementShape(i int) []dim {
	if s.input(i).kind == holdsBatchSize {
		return s.sizes(i)
	}
	return nil
}

func (s *rowStep) newList() []*traced {
	if shape := s.elementShape(0); shape != nil && !slices.Contains(shape, minusOneDim) {
		return only(s.listOf(s.uniform(shape)))
	}
	return only(s.listOf(nil))
}

func (s *rowStep) newArray() []*traced { return []*traced{{}, s.listOf(nil)} }

// elements claims a list, and returns what stands for its elements.
func (s *rowStep) elements(i int) *traced {
	list := s.input(i)
	switch {
	case list.kind != tensorList || list.element == nil:
		s.fail("it reads a list whose elements are not known")
	case list.element.kind == acrossRows:
		// Its cause is reported, and not this node.
		s.in = slices.Clone(s.in)
		s.in[i] = list.element
		s.fail(pairsRows)
	default:
		return withoutInts(s.claim(i).element)
	}
	return s.ofShape(nil)
}

// listWith claims a list, and returns it with one more element.
func (s *rowStep) listWith(i int, element *traced) []*traced {
	if s.input(i).kind != tensorList {
		return s.fail("it writes to a list whose elements are not known")
	}
	if before := s.claim(i).element; before != nil {
		element = s.join(s.node, before, element, map[dim]bool{})
	}
	return only(s.listOf(element))
}

// unstacked claims a tensor whose first axis becomes a list.
func (s *rowStep) unstacked(i int) *traced {
	t, _ := s.axisAt(s.data(i), 0, 0)
	if t.batchesOn(0) {
		s.fail("it makes a list of the batch's rows, to be taken by their position")
	}
	return s.splice(t, 0, 1)
}

func (s *rowStep) stacked(i int) []*traced { return only(s.splice(s.elements(i), 0, 0, s.newDim())) }

func (s *rowStep) listFromTensor() []*traced {
	s.elementShape(1)
	return only(s.listOf(s.unstacked(0)))
}

func (s *rowStep) listGet() []*traced {
	s.elementShape(2)
	return only(s.elements(0))
}

func (s *rowStep) listStack() []*traced {
	s.elementShape(len(s.in) - 1)
	return s.stacked(0)
}

func (s *rowStep) listSet() []*traced { return s.listWith(0, withoutInts(s.data(len(s.in)-1))) }

// listLength does not change with the batch, since a list whose length would is not followed.
func (s *rowStep) listLength() []*traced {
	if last := len(s.in) - 1; s.input(last).kind == tensorList {
		s.claim(last)
	}
	return only(&traced{})
}

func (s *rowStep) arrayRead() []*traced { return only(s.elements(2)) }

func (s *rowStep) arrayGather() []*traced { return s.stacked(2) }

func (s *rowStep) arrayWrite() []*traced { return s.listWith(3, withoutInts(s.data(2))) }

func (s *rowStep) arrayScatter() []*traced { return s.listWith(3, s.unstacked(2)) }
