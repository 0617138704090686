// Package servingconfig reads TensorFlow Serving's model config and batching
// parameter files, which are protocol buffers in text form.
//
// A setting that cannot be honoured is an error if the models would not be
// served as asked, and otherwise a warning.
package servingconfig

import (
	"bytes"
	"fmt"
	"io"
	"os"

	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/tflow-go/tflow/internal/codec/tensorjson"
	"github.com/tflow-go/tflow/internal/status"
)

// MaxFileSize is the size of the longest file that is read.
const MaxFileSize = 4 << 20

func readFile[T any](path string, parse func([]byte) (T, []string, error)) (result T, warnings []string, err error) {
	file, err := os.Open(path)
	if err != nil {
		return result, nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, MaxFileSize+1))
	switch {
	case err != nil:
		return result, nil, err
	case len(text) > MaxFileSize:
		err = fmt.Errorf("the file is longer than the limit of %d bytes", MaxFileSize)
	default:
		if result, warnings, err = parse(text); err == nil {
			return result, warnings, nil
		}
	}
	return result, nil, status.Errorf(status.InvalidArgument, "%s: %w", path, err)
}

// A message reads fields by name. One that is not set reads as empty.
type message struct{ fields protoreflect.Message }

// parse refuses unknown fields. No message holds its own kind, so that bounds nesting too.
func parse(name protoreflect.Name, text []byte) (message, error) {
	file, err := schema()
	if err != nil {
		return message{}, err
	}
	if text, err = tensorjson.ToUTF8(text); err != nil {
		return message{}, err
	}
	// Only a line feed ends a comment, so lone carriage returns would hide the rest of the file.
	if !bytes.ContainsRune(text, '\n') {
		text = bytes.ReplaceAll(text, []byte("\r"), []byte("\n"))
	}
	m := dynamicpb.NewMessage(file.Messages().ByName(name))
	if err := prototext.Unmarshal(text, m); err != nil {
		return message{}, fmt.Errorf("not a %s in protobuf's text format: %w", name, err)
	}
	return message{m}, nil
}

func (m message) has(name protoreflect.Name) bool {
	return m.fields.Has(m.fields.Descriptor().Fields().ByName(name))
}

func (m message) get(name protoreflect.Name) protoreflect.Value {
	return m.fields.Get(m.fields.Descriptor().Fields().ByName(name))
}

func (m message) child(name protoreflect.Name) message { return message{m.get(name).Message()} }

func (m message) list(name protoreflect.Name) []protoreflect.Value {
	list := m.get(name).List()
	values := make([]protoreflect.Value, list.Len())
	for i := range values {
		values[i] = list.Get(i)
	}
	return values
}
