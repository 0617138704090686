package tensorjson

import (
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tflow-go/tflow/internal/codec/element"
	"github.com/tflow-go/tflow/tf"
)

var (
	bytesKeys   = []string{"b64"}
	complexKeys = []string{"imag", "real"}
)

// nested gathers a dense or ragged tensor from nested lists.
type nested struct {
	values element.Values
	// want completes the shape where the lists are empty.
	want tf.Shape
	// dims holds the length of the lists at each depth seen so far, or -1.
	dims []int64
	// splits[i] partitions the items of the ragged lists at depth i+1.
	splits [][]int64
	// rank is the depth of the elements, or -1 before the first.
	rank int
	// failedAt is the position of the cause of an error, innermost index first.
	failedAt []int64
}

func newNested(kind *element.Type, want tf.Shape, raggedRank int) *nested {
	n := &nested{values: element.Values{Type: kind}, want: want, rank: -1}
	for range raggedRank {
		n.splits = append(n.splits, []int64{0})
	}
	return n
}

func (n *nested) read(s *scanner) error { return n.place(n.value(s, 0)) }

func (n *nested) readRow(s *scanner) error {
	if len(n.dims) == 0 {
		n.dims = []int64{0}
	}
	if err := n.value(s, 1); err != nil {
		n.failedAt = append(n.failedAt, n.dims[0])
		return n.place(err)
	}
	n.dims[0]++
	return nil
}

func (n *nested) place(err error) error {
	if len(n.failedAt) == 0 || errors.Is(err, errTooDeep) {
		return err
	}
	slices.Reverse(n.failedAt)
	return fmt.Errorf("at %s: %w", element.Position(n.failedAt), err)
}

func (n *nested) value(s *scanner, depth int) error {
	if s.peek() == '[' {
		return n.list(s, depth)
	}
	if depth != n.rank {
		if depth < len(n.dims) {
			return s.expected("a list, as elsewhere at this depth")
		}
		if len(n.splits) > 0 && depth <= len(n.splits) {
			return s.expected(fmt.Sprintf("a list, since the tensor has ragged rank %d", len(n.splits)))
		}
		n.rank = depth
	}
	var err error
	switch n.values.Class {
	case element.Bool:
		err = n.boolean(s)
	case element.String:
		err = n.string(s)
	case element.Complex:
		err = n.complex(s)
	default:
		n.values.Raw, err = s.appendReal(n.values.Raw, n.values.Type)
	}
	return err
}

func (n *nested) list(s *scanner, depth int) error {
	switch depth {
	case n.rank:
		return errors.New("expected a single value, as elsewhere at this depth, found a list")
	case MaxRank:
		return errTooDeep
	case len(n.dims):
		n.dims = append(n.dims, -1)
	}
	start, length := s.pos, int64(0)
	// Doubling copies far less than append's gentler growth.
	if raw := n.values.Raw; len(raw) > 1<<10 && cap(raw)-len(raw) < 64 {
		n.values.Raw = slices.Grow(raw, len(raw))
	}
	s.pos++
	for more := !s.accept(']'); more; length++ {
		err := n.value(s, depth+1)
		if err != nil {
			n.failedAt = append(n.failedAt, length)
			return err
		}
		if more, err = s.more(']'); err != nil {
			return err
		}
	}
	switch {
	case 1 <= depth && depth <= len(n.splits):
		splits := n.splits[depth-1]
		n.splits[depth-1] = append(splits, splits[len(splits)-1]+length)
	case n.dims[depth] < 0:
		n.dims[depth] = length
	case n.dims[depth] != length:
		s.pos = start
		return fmt.Errorf("uneven lists: this one has length %d, and those before it %d", length, n.dims[depth])
	}
	return nil
}

func (n *nested) boolean(s *scanner) error {
	switch {
	case s.acceptWord("true"):
		n.values.Raw = append(n.values.Raw, 1)
	case s.acceptWord("false"):
		n.values.Raw = append(n.values.Raw, 0)
	default:
		return s.misfit(n.values.Type)
	}
	return nil
}

func (n *nested) string(s *scanner) error {
	if c := s.peek(); c != '"' && c != '{' {
		return s.misfit(n.values.Type)
	}
	value, err := s.bytes()
	n.values.Strings = append(n.values.Strings, value)
	return err
}

// bytes reads a string, or {"b64": …}.
func (s *scanner) bytes() (value string, err error) {
	if s.peek() != '{' {
		return s.string()
	}
	err = s.record(bytesKeys, func(int) (err error) {
		value, err = s.base64()
		return err
	})
	return value, err
}

// base64 reads a string in either alphabet, padded or not. It passes over white space.
func (s *scanner) base64() (string, error) {
	s.peek()
	start := s.pos
	text, err := s.string()
	if err != nil {
		return "", err
	}
	if strings.ContainsAny(text, " \t\v\f") { // The decoder itself passes over line ends.
		text = strings.Join(strings.FieldsFunc(text, func(r rune) bool { return r == ' ' || '\t' <= r && r <= '\r' }), "")
	}
	encoding := base64.RawStdEncoding
	if strings.Contains(text, "-") || strings.Contains(text, "_") {
		encoding = base64.RawURLEncoding
	}
	decoded, err := encoding.DecodeString(strings.TrimRight(text, "=\r\n"))
	if err != nil {
		s.pos = start
	}
	return string(decoded), err
}

func (n *nested) complex(s *scanner) (err error) {
	part := n.values.Part()
	var buffers [2][8]byte
	parts := [2][]byte{buffers[0][:part.Size], buffers[1][:part.Size]} // in the order of complexKeys
	readPart := func(i int) (err error) {
		parts[i], err = s.appendReal(parts[i][:0], part)
		return err
	}
	if s.peek() == '{' {
		err = s.record(complexKeys, readPart)
	} else {
		err = readPart(1)
	}
	n.values.Raw = append(append(n.values.Raw, parts[1]...), parts[0]...)
	return err
}

// shape is that of the gathered values. Empty lists hide the dimensions below
// them, so those come from the signature, with 0 for any it leaves open.
func (n *nested) shape() []int64 {
	dims := slices.Clone(n.dims)
	for n.rank < 0 && len(dims) < n.want.NumDimensions() {
		dims = append(dims, max(n.want.Size(len(dims)), 0))
	}
	if len(n.splits) == 0 {
		return dims
	}
	innermost := n.splits[len(n.splits)-1]
	return append([]int64{innermost[len(innermost)-1]}, dims[min(len(n.splits)+1, len(dims)):]...)
}

func (n *nested) tensor() (*tf.Tensor, error) {
	values, err := n.values.Tensor(n.shape())
	if err != nil || len(n.splits) == 0 {
		return values, err
	}
	defer values.Close()
	return tf.NewRagged(values, n.splits...)
}
