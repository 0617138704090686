package tensorjson

import (
	"bytes"
	"errors"
	"fmt"
	"math"

	"github.com/tflow-go/tflow/tf/example"
)

// ExamplesRequest is a decoded classify or regress request.
type ExamplesRequest struct {
	// SignatureName is empty if the request names no signature.
	SignatureName string
	// Context and each of Examples are serialized tf.Examples. There is at least one of the latter.
	Context  []byte
	Examples [][]byte
}

var examplesKeys = []string{"context", "examples", "signature_name"}

// DecodeExamples reads {"examples": […]}, with an optional "context" and
// "signature_name". As in TensorFlow Serving it passes over other keys, and a
// value's spelling gives its feature's kind: 1 and true are int64, 1.0 is float.
func DecodeExamples(text []byte) (*ExamplesRequest, error) {
	text, err := ToUTF8(text)
	if err != nil {
		return nil, fmt.Errorf("tensorjson: decode: %w", err)
	}
	s, request := &scanner{text: text}, new(ExamplesRequest)
	_, err = s.object("key", examplesKeys, true, func(i int) (err error) {
		switch examplesKeys[i] {
		case "context":
			if s.peek(); !s.acceptWord("null") {
				request.Context, err = s.example()
			}
		case "examples":
			err = s.list(func() error {
				serialized, err := s.example()
				request.Examples = append(request.Examples, serialized)
				return err
			})
		default:
			request.SignatureName, err = s.optionalString()
		}
		return err
	})
	if err == nil {
		err = s.end()
	}
	if err == nil && len(request.Examples) == 0 {
		err = errors.New(`the request has no data; give {"examples": [{"feature": …}, …]}`)
	}
	if err != nil {
		return nil, s.locate(err)
	}
	return request, nil
}

func (s *scanner) example() ([]byte, error) {
	features := example.Example{}
	err := s.members(func(name string, start int) (err error) {
		if _, seen := features[name]; seen {
			s.pos = start
			return fmt.Errorf("the feature %.100q appears twice", name)
		}
		var f featureValues
		if s.peek() == '[' {
			err = s.list(func() error { return f.read(s) })
		} else {
			err = f.read(s)
		}
		if err != nil {
			return fmt.Errorf("feature %.100q: %w", name, err)
		}
		features[name] = f.feature()
		return nil
	})
	if err != nil {
		return nil, err
	}
	return features.Marshal()
}

// featureValues gathers one feature, whose first value sets its kind.
type featureValues struct {
	kind   example.Kind
	bytes  [][]byte
	floats []float32
	ints   []int64
}

func (f *featureValues) read(s *scanner) error {
	s.peek()
	start := s.pos
	kind, err := f.readValue(s)
	switch {
	case err != nil:
		return err
	case f.kind != example.KindNone && kind != f.kind:
		s.pos = start
		return fmt.Errorf("%s is %v, and the values before it are %v; write every float with a decimal point", s.token(), kind, f.kind)
	}
	f.kind = kind
	return nil
}

func (f *featureValues) readValue(s *scanner) (example.Kind, error) {
	if c := s.peek(); c == '"' || c == '{' {
		value, err := s.bytes()
		f.bytes = append(f.bytes, []byte(value))
		return example.KindBytes, err
	}
	if value, ok := s.nonFinite(); ok {
		f.floats = append(f.floats, float32(value))
		return example.KindFloat, nil
	}
	start := s.pos
	var n number
	switch {
	case s.acceptWord("true"):
		f.ints = append(f.ints, 1)
	case s.acceptWord("false"):
		f.ints = append(f.ints, 0)
	case !s.number(&n):
		return 0, s.expected(`a number, a string, a bool or {"b64": …}`)
	case bytes.ContainsAny(n.text, ".eE"):
		value, ok := n.float(32)
		if !ok || math.IsInf(float64(float32(value)), 0) {
			s.pos = start
			return 0, fmt.Errorf("%s does not fit float32", s.token())
		}
		f.floats = append(f.floats, float32(value))
		return example.KindFloat, nil
	default:
		magnitude, ok := n.integer()
		if !ok || magnitude > math.MaxInt64 && (!n.negative || magnitude > -math.MinInt64) {
			s.pos = start
			return 0, fmt.Errorf("%s does not fit int64", s.token())
		}
		if n.negative {
			magnitude = -magnitude
		}
		f.ints = append(f.ints, int64(magnitude))
	}
	return example.KindInt, nil
}

func (f *featureValues) feature() example.Feature {
	switch f.kind {
	case example.KindBytes:
		return example.Bytes(f.bytes...)
	case example.KindFloat:
		return example.Floats(f.floats...)
	case example.KindInt:
		return example.Ints(f.ints...)
	}
	return example.Feature{}
}
