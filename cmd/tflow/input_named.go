package main

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tflow-go/tflow/cmd/tflow/internal/pyliteral"
	"github.com/tflow-go/tflow/internal/codec/tensorjson"
	"github.com/tflow-go/tflow/tf"
	"github.com/tflow-go/tflow/tf/example"
)

// entryParser reads the value at the start of text, and returns what follows it.
type entryParser func(text string) (source inputSource, rest string, err error)

// openByName reads saved_model_cli's flags. Each is a list of name=value,
// separated by semicolons.
func (f *inputFlags) openByName(cmd *cobra.Command) (inputDecoder, error) {
	sources := inputSources{}
	for _, flag := range []struct {
		name   string
		values []string
		parse  entryParser
	}{
		{"--inputs", f.files, fileEntries(cmd)},
		{"--input_exprs", f.exprs, parseExprEntry},
		{"--input_examples", f.examples, parseExamplesEntry},
	} {
		for _, text := range flag.values {
			if err := sources.addEntries(text, flag.parse); err != nil {
				return nil, fmt.Errorf("%s: %w", flag.name, err)
			}
		}
	}
	return func(lookup signatureLookup) (tf.Tensors, error) {
		signature, err := lookup("")
		if err != nil {
			return nil, err
		}
		return sources.decode(signature)
	}, nil
}

func (s inputSources) addEntries(text string, parse entryParser) (err error) {
	for {
		if text = strings.TrimLeft(text, "; \t\r\n"); text == "" {
			return nil
		}
		name, value, found := strings.Cut(text, "=")
		if name = strings.TrimSpace(name); !found || name == "" || strings.Contains(name, ";") {
			return usageErrorf("expected name=value at %.40q", text)
		}
		if _, repeated := s[name]; repeated {
			return usageErrorf("the input %q is given twice", name)
		}
		if s[name], text, err = parse(value); err != nil {
			return fmt.Errorf("input %q: %w", name, err)
		}
		if text != "" && text[0] != ';' {
			return usageErrorf("input %q: expected a semicolon at %.20q", name, text)
		}
	}
}

// fileEntries parses "file" and "file[array]". It reads each file once, so
// several entries can share an archive on standard input.
func fileEntries(cmd *cobra.Command) entryParser {
	files := map[string]*inputFile{}
	return func(text string) (_ inputSource, rest string, err error) {
		entry, _, _ := strings.Cut(text, ";")
		path, array := strings.TrimSpace(entry), ""
		if open := strings.LastIndex(path, "["); open > 0 && strings.HasSuffix(path, "]") {
			if _, err := os.Stat(path); err != nil { // A file's own name may end in brackets.
				path, array = path[:open], path[open+1:len(path)-1]
			}
		}
		if path == "" {
			return inputSource{}, "", usageErrorf("expected a file after =")
		}
		if files[path] == nil {
			if files[path], err = readInputFile(cmd, path); err != nil {
				return inputSource{}, "", err
			}
		}
		return files[path].source(array), text[len(entry):], nil
	}
}

func parseExprEntry(text string) (inputSource, string, error) {
	value, rest, err := pyliteral.Cut(text)
	if err != nil {
		return inputSource{}, "", usageErrorf("%w; only Python literals are read, so save other expressions with numpy.save", err)
	}
	return inputSource{"--input_exprs", func(info tf.TensorInfo) (*tf.Tensor, error) {
		return tensorjson.DecodeValue(value, info)
	}}, rest, nil
}

func parseExamplesEntry(text string) (inputSource, string, error) {
	value, rest, err := pyliteral.Cut(text)
	if err != nil {
		return inputSource{}, "", usageError{err}
	}
	examples, err := toExamples(value)
	if err != nil {
		return inputSource{}, "", usageError{err}
	}
	return inputSource{"--input_examples", func(info tf.TensorInfo) (*tf.Tensor, error) {
		if info.DType != tf.String {
			return nil, fmt.Errorf("tf.Examples are fed as strings, and this input is %v", info.DType)
		}
		return example.Tensor(examples...)
	}}, rest, nil
}

func toExamples(value any) ([]example.Example, error) {
	errForm := errors.New(`expected a list of dicts, as in [{"age": [22], "city": ["Oslo"]}]`)
	list, ok := value.([]any)
	if !ok {
		return nil, errForm
	}
	examples := make([]example.Example, len(list))
	for i, item := range list {
		features, ok := item.(map[string]any)
		if !ok {
			return nil, errForm
		}
		examples[i] = example.Example{}
		for _, name := range slices.Sorted(maps.Keys(features)) {
			feature, err := toFeature(features[name])
			if err != nil {
				return nil, fmt.Errorf("example %d, feature %q: %w", i, name, err)
			}
			examples[i][name] = feature
		}
	}
	return examples, nil
}

// toFeature lets the values' spelling choose the kind. One float makes all of
// the numbers floats.
func toFeature(value any) (feature example.Feature, err error) {
	list, ok := value.([]any)
	if !ok {
		list = []any{value}
	}
	var strs []string
	var ints []int64
	var floats []float32
	for _, item := range list {
		if truth, ok := item.(bool); ok {
			item = map[bool]int64{true: 1}[truth]
		}
		switch item := item.(type) {
		case string:
			strs = append(strs, item)
		case int64:
			ints, floats = append(ints, item), append(floats, float32(item))
		case float64:
			if math.IsInf(float64(float32(item)), 0) && !math.IsInf(item, 0) {
				return feature, fmt.Errorf("%v does not fit float32", item)
			}
			floats = append(floats, float32(item))
		default:
			return feature, fmt.Errorf("%v is not a string, a float or an int64", item)
		}
	}
	switch len(list) {
	case 0: // A feature of no kind parses as a missing one, whatever its dtype.
		return feature, nil
	case len(strs):
		return example.Strings(strs...), nil
	case len(ints):
		return example.Ints(ints...), nil
	case len(floats):
		return example.Floats(floats...), nil
	}
	return feature, errors.New("it mixes strings and numbers")
}
