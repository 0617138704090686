package tensorjson

import (
	"encoding/binary"
	"fmt"

	"github.com/tflow-go/tflow/internal/codec/element"
	"github.com/tflow-go/tflow/tf"
)

var sparseKeys = []string{"dense_shape", "indices", "values"}

// sparse gathers a sparse tensor, whole or row by row.
type sparse struct {
	indices [][]int64
	values  element.Values
	shape   []int64
}

func (sp *sparse) read(s *scanner) error {
	if s.peek() != '{' {
		return s.expected(`a sparse tensor, as {"indices": …, "values": …, "dense_shape": …}`)
	}
	values := newNested(sp.values.Type, tf.Shape{}, 0)
	err := s.record(sparseKeys, func(i int) (err error) {
		switch sparseKeys[i] {
		case "dense_shape":
			sp.shape, err = s.int64s()
		case "indices":
			err = s.list(func() error {
				index, err := s.int64s()
				sp.indices = append(sp.indices, index)
				return err
			})
		default:
			err = values.read(s)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", sparseKeys[i], err)
		}
		return nil
	})
	if err != nil {
		return err
	}
	sp.values = values.values
	if shape := values.shape(); len(shape) != 1 || shape[0] != int64(len(sp.indices)) {
		return fmt.Errorf("values has shape %v; it must be a flat list with a value for each of the %d indices", shape, len(sp.indices))
	}
	return sp.checkIndices()
}

// checkIndices is needed for rows, whose bounds are lost once they are stacked.
func (sp *sparse) checkIndices() error {
	for _, size := range sp.shape {
		if size < 0 {
			return fmt.Errorf("dense_shape %v has a negative size", sp.shape)
		}
	}
	for i, index := range sp.indices {
		inside := len(index) == len(sp.shape)
		for axis := 0; inside && axis < len(index); axis++ {
			inside = 0 <= index[axis] && index[axis] < sp.shape[axis]
		}
		if !inside {
			return fmt.Errorf("indices[%d] is %v, which is not within dense_shape %v", i, index, sp.shape)
		}
	}
	return nil
}

// readRow stacks one more tensor on a new first axis. The others grow to hold it.
func (sp *sparse) readRow(s *scanner) error {
	row := sparse{values: element.Values{Type: sp.values.Type}}
	if err := row.read(s); err != nil {
		return err
	}
	if sp.shape == nil {
		sp.shape = make([]int64, 1+len(row.shape))
	}
	if len(row.shape) != len(sp.shape)-1 {
		return fmt.Errorf("dense_shape has rank %d here, and %d in the instances before", len(row.shape), len(sp.shape)-1)
	}
	for _, index := range row.indices {
		sp.indices = append(sp.indices, append([]int64{sp.shape[0]}, index...))
	}
	sp.shape[0]++
	for axis, size := range row.shape {
		sp.shape[axis+1] = max(sp.shape[axis+1], size)
	}
	sp.values.Raw = append(sp.values.Raw, row.values.Raw...)
	sp.values.Strings = append(sp.values.Strings, row.values.Strings...)
	return nil
}

func (sp *sparse) tensor() (*tf.Tensor, error) {
	values, err := sp.values.Tensor([]int64{int64(len(sp.indices))})
	if err != nil {
		return nil, err
	}
	defer values.Close()
	return tf.NewSparse(sp.indices, values, sp.shape)
}

// int64s reads a shape or an index.
func (s *scanner) int64s() (list []int64, err error) {
	kind, err := element.Of(tf.Int64)
	if err != nil {
		return nil, err
	}
	err = s.list(func() error {
		if len(list) == MaxRank {
			return fmt.Errorf("more than %d dimensions", MaxRank)
		}
		raw, err := s.appendReal(make([]byte, 0, 8), kind)
		if err == nil {
			list = append(list, int64(binary.LittleEndian.Uint64(raw)))
		}
		return err
	})
	return list, err
}
