package predictionlog

import (
	"errors"
	"io"
	"os"
	"path/filepath"

	"github.com/tflow-go/tflow/tf/example"
)

// framingBytes is what the TFRecord format adds to a record.
const framingBytes = 16

// Records hold users' data, so they are not for every account to read.
const (
	fileMode   = 0o640
	folderMode = 0o750
)

// These end the names of a file's hidden companions.
const (
	spareSuffix = ".spare"
	swapSuffix  = ".swap"
)

// A file is a TFRecord file that grows by whole records.
//
// Killing a process can cut a write short, and readers refuse a file that ends in part
// of a record. So the visible file is never written to. Records go to a hidden copy,
// the two trade names, and then the new hidden copy catches up.
type file struct {
	path string
	// spare is nil on a file system without hard links, where records go straight to visible.
	visible, spare *os.File
	records        int
	size           int64
}

func createFile(path string) (*file, error) {
	create := func(path string) (*os.File, error) {
		return os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL|os.O_APPEND, fileMode)
	}
	visible, err := create(path)
	if err != nil {
		return nil, err
	}
	f := &file{path: path, visible: visible}
	if os.Link(path, f.hiddenPath(swapSuffix)) != nil {
		return f, nil
	}
	if err = os.Remove(f.hiddenPath(swapSuffix)); err == nil {
		f.spare, err = create(f.hiddenPath(spareSuffix))
	}
	if err != nil {
		f.close()
		return nil, err
	}
	return f, nil
}

func (f *file) hiddenPath(suffix string) string {
	return filepath.Join(filepath.Dir(f.path), "."+filepath.Base(f.path)+suffix)
}

// append adds all the records, which take size bytes, or none. After an error the file must be closed.
// The error matches fs.ErrNotExist if the file has been moved away or deleted.
func (f *file) append(records [][]byte, size int64) (added bool, err error) {
	if f.spare == nil {
		if _, err := os.Stat(f.path); err != nil {
			return false, err
		}
		if err := writeRecords(f.visible, records); err != nil {
			return false, errors.Join(err, f.visible.Truncate(f.size))
		}
	} else {
		if err := writeRecords(f.spare, records); err != nil {
			return false, err
		}
		if err := f.showSpare(); err != nil {
			return false, err
		}
		if err = os.Rename(f.hiddenPath(swapSuffix), f.hiddenPath(spareSuffix)); err == nil {
			err = writeRecords(f.spare, records)
		}
	}
	f.records += len(records)
	f.size += size
	return true, err
}

// showSpare puts the spare in place of the visible file, which keeps the hidden name that ends in swapSuffix.
func (f *file) showSpare() error {
	if err := os.Link(f.path, f.hiddenPath(swapSuffix)); err != nil {
		return err
	}
	if err := os.Rename(f.hiddenPath(spareSuffix), f.path); err != nil {
		return err
	}
	f.visible, f.spare = f.spare, f.visible
	return nil
}

func writeRecords(to io.Writer, records [][]byte) error {
	writer, err := example.NewWriter(to, example.Uncompressed)
	if err != nil {
		return err
	}
	for _, record := range records {
		if err := writer.Write(record); err != nil {
			return err
		}
	}
	return writer.Close()
}

// close leaves only the visible file, and not even that if it is empty.
func (f *file) close() {
	f.visible.Close()
	if f.spare != nil {
		f.spare.Close()
	}
	os.Remove(f.hiddenPath(spareSuffix))
	os.Remove(f.hiddenPath(swapSuffix))
	if f.records == 0 {
		os.Remove(f.path)
	}
}
