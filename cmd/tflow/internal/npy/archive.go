package npy

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/tflow-go/tflow/tf"
)

// IsArchive reports whether data starts like a .npz file, which is a zip file.
func IsArchive(data []byte) bool {
	return bytes.HasPrefix(data, []byte("PK\x03\x04")) || bytes.HasPrefix(data, []byte("PK\x05\x06"))
}

// Archive is an open .npz file.
type Archive struct{ files map[string]*zip.File }

// OpenArchive reads the table of contents of a .npz file.
func OpenArchive(data []byte) (*Archive, error) {
	reader, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		return nil, fmt.Errorf("npy: open archive: the file is cut short or damaged: %w", err)
	}
	a := &Archive{files: map[string]*zip.File{}}
	var total uint64
	for _, file := range reader.File {
		name, isArray := strings.CutSuffix(file.Name, ".npy")
		if !isArray || strings.HasPrefix(path.Base(name), "._") { // macOS adds "._" files when it zips.
			continue
		}
		if a.files[name] != nil {
			return nil, fmt.Errorf("npy: open archive: the array %q appears twice", name)
		}
		// Package zip refuses to read more than the size that a file declares.
		if file.UncompressedSize64 > MaxBytes-total {
			return nil, fmt.Errorf("npy: open archive: the arrays are over the limit of %d bytes after decompression", MaxBytes)
		}
		a.files[name], total = file, total+file.UncompressedSize64
	}
	if len(a.files) == 0 {
		return nil, errors.New("npy: open archive: the zip file holds no arrays; write one with numpy.savez")
	}
	return a, nil
}

// Names lists the arrays, sorted.
func (a *Archive) Names() []string { return slices.Sorted(maps.Keys(a.files)) }

// Decode reads the named array as the function Decode reads a file.
func (a *Archive) Decode(name string, dtype tf.DataType) (*tf.Tensor, error) {
	file := a.files[name]
	if file == nil {
		return nil, fmt.Errorf("npy: read: the archive has no array %q; it has %q", name, a.Names())
	}
	data, err := extract(file)
	if err != nil {
		return nil, fmt.Errorf("npy: read: the array %q is damaged: %w", name, err)
	}
	return Decode(data, dtype)
}

func extract(file *zip.File) ([]byte, error) {
	contents, err := file.Open()
	if err != nil {
		return nil, err
	}
	defer contents.Close()
	return io.ReadAll(contents)
}
