package main

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tflow-go/tflow/cmd/tflow/internal/npy"
	"github.com/tflow-go/tflow/internal/codec/atomicfile"
	"github.com/tflow-go/tflow/tf"
)

// saveOutputs writes the outputs as .npy files. It changes nothing in dir
// until all of them are encoded and known to have a free name.
func saveOutputs(dir string, outputs tf.Tensors, overwrite bool) error {
	files := map[string][]byte{}
	for name, t := range outputs {
		parts, err := encodeOutput(t)
		if err != nil {
			return fmt.Errorf("output %q: %w", name, err)
		}
		for suffix, contents := range parts {
			path := filepath.Join(dir, outputFileStem(name)+suffix+".npy")
			if files[path] != nil {
				return fmt.Errorf("two outputs would be written to %s; pick one with --output", path)
			}
			files[path] = contents
		}
	}
	paths := slices.Sorted(maps.Keys(files))
	for _, path := range paths {
		if _, err := os.Lstat(path); err == nil && !overwrite {
			return fmt.Errorf("%s exists; replace it with --overwrite", path)
		}
	}
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	for _, path := range paths {
		// A full disk loses no earlier result, and a link at path is not followed.
		if err := atomicfile.Write(path, files[path]); err != nil {
			return err
		}
	}
	return nil
}

// outputFileStem escapes what could make a model's output name leave the folder.
func outputFileStem(name string) string {
	var stem strings.Builder
	for i, c := range []byte(name) {
		if c < ' ' || c == '/' || c == '\\' || c == '%' || (c == '.' && i == 0) {
			fmt.Fprintf(&stem, "%%%02X", c)
		} else {
			stem.WriteByte(c)
		}
	}
	return stem.String()
}

// encodeOutput returns an output's .npy files by the suffix of their names.
// Sparse and ragged tensors need one for each component.
func encodeOutput(t *tf.Tensor) (map[string][]byte, error) {
	values, err := npy.Encode(t)
	if err != nil || t.Layout() == tf.Dense {
		return map[string][]byte{"": values}, err
	}
	files := map[string][]byte{".values": values}
	add := func(suffix string, data []int64, dims ...int64) error {
		component, err := tf.FromSlice(data, dims...)
		if err != nil {
			return err
		}
		files[suffix], err = npy.Encode(component)
		return errors.Join(err, component.Close())
	}
	if t.Layout() == tf.Sparse {
		indices, rank := t.SparseIndices(), int64(len(t.Shape()))
		return files, errors.Join(
			add(".indices", slices.Concat(indices...), int64(len(indices)), rank),
			add(".dense_shape", t.Shape(), rank))
	}
	for level, splits := range t.RowSplits() {
		if err := add(fmt.Sprintf(".row_splits_%d", level), splits, int64(len(splits))); err != nil {
			return nil, err
		}
	}
	return files, nil
}
