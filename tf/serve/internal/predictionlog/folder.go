package predictionlog

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"
)

const (
	// maxFileRecords is the most that a warm-up file may have, here and in TensorFlow Serving.
	maxFileRecords = 1000
	// maxOpenFiles keeps the files of versions that have been unloaded from staying open for ever.
	maxOpenFiles = 8
)

// A folder holds one model's files, and keeps them within maxBytes together. It is for one goroutine.
type folder struct {
	dir string
	// stem starts the name of each of the model's files.
	stem                   string
	maxBytes, maxFileBytes int64
	// open holds the file that each version's records go to. Versions do not share one, since their signatures may differ.
	open map[int64]*file
	// usedBytes is what the last listing found, and what has been written since. It is -1 before the first.
	usedBytes int64
}

func newFolder(options Options) *folder {
	stem := url.QueryEscape(options.Model) + "-v"
	if options.Prefix != "" {
		stem = options.Prefix + "-" + stem
	}
	return &folder{
		dir: options.Dir, stem: stem, maxBytes: options.MaxBytes, maxFileBytes: options.MaxBytes / 16,
		open: map[int64]*file{}, usedBytes: -1,
	}
}

// afterStem matches the rest of a name that newName made, or of its hidden companions. No other file is ever deleted.
var afterStem = regexp.MustCompile(`^\d+-(\d{8}T\d{6}\.\d{6}Z)-[0-9a-f]{8}\.tfrecord(?:\.spare|\.swap)?$`)

// newName has a random part, for replicas that share the folder.
func (d *folder) newName(version int64) string {
	return fmt.Sprintf("%s%d-%s-%08x.tfrecord", d.stem, version, time.Now().UTC().Format("20060102T150405.000000Z"), rand.Uint32())
}

// timeInName returns the time in the name of one of the model's files, or "" for any other name.
func (d *folder) timeInName(name string) string {
	rest, isOurs := strings.CutPrefix(name, d.stem)
	if !isOurs {
		rest, isOurs = strings.CutPrefix(name, "."+d.stem)
	}
	if match := afterStem.FindStringSubmatch(rest); isOurs && match != nil {
		return match[1]
	}
	return ""
}

// append writes records that each fit in a file, and returns how many it has written.
func (d *folder) append(version int64, records [][]byte) (written int, err error) {
	for written < len(records) {
		count, size := d.fit(d.open[version], records[written:])
		if count == 0 {
			d.closeFile(version)
			continue
		}
		if err := d.makeRoom(2 * size); err != nil { // An open file is on the disk twice.
			return written, err
		}
		f, err := d.fileFor(version)
		if err != nil {
			return written, err
		}
		wasInUse := f.records > 0
		added, err := f.append(records[written:written+count], size)
		if added {
			written += count
			d.usedBytes += 2 * size
		}
		if err != nil || f.records == maxFileRecords {
			d.closeFile(version)
		}
		// A file that someone has moved away is no failure: the records go to a new one.
		if wasMoved := wasInUse && errors.Is(err, fs.ErrNotExist); !added && !wasMoved {
			return written, err
		}
	}
	return written, nil
}

// fit returns how many of the records fit in f, or in a new file if f is nil, and their size there.
func (d *folder) fit(f *file, records [][]byte) (count int, size int64) {
	roomForRecords, roomForBytes := maxFileRecords, d.maxFileBytes
	if f != nil {
		roomForRecords, roomForBytes = roomForRecords-f.records, roomForBytes-f.size
	}
	for _, record := range records[:min(len(records), roomForRecords)] {
		framed := int64(len(record)) + framingBytes
		if size+framed > roomForBytes {
			break
		}
		count, size = count+1, size+framed
	}
	return count, size
}

func (d *folder) fileFor(version int64) (*file, error) {
	if f := d.open[version]; f != nil {
		return f, nil
	}
	if len(d.open) == maxOpenFiles {
		d.closeFiles()
	}
	if err := os.MkdirAll(d.dir, folderMode); err != nil {
		return nil, err
	}
	f, err := createFile(filepath.Join(d.dir, d.newName(version)))
	if err == nil {
		d.open[version] = f
	}
	return f, err
}

func (d *folder) closeFile(version int64) {
	f := d.open[version]
	f.close()
	d.usedBytes -= f.size // Its hidden copy has gone.
	delete(d.open, version)
}

func (d *folder) closeFiles() {
	for version := range d.open {
		d.closeFile(version)
	}
}

// makeRoom deletes the oldest files if that many more bytes would pass the limit. It
// then frees a quarter of the limit, so that the folder is seldom listed.
func (d *folder) makeRoom(bytes int64) error {
	if d.usedBytes >= 0 && bytes <= d.maxBytes-d.usedBytes {
		return nil
	}
	d.closeFiles() // Deleting an open file would free nothing.
	stored, used, err := d.list()
	if err != nil {
		return err
	}
	if bytes > d.maxBytes-used {
		for ; used > d.maxBytes/4*3; stored = stored[1:] {
			if err := os.Remove(filepath.Join(d.dir, stored[0].name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
			used -= stored[0].size
		}
	}
	d.usedBytes = used
	return nil
}

type storedFile struct {
	name, time string
	size       int64
}

// list returns the model's files, oldest first, and their size.
func (d *folder) list() (stored []storedFile, size int64, err error) {
	entries, err := os.ReadDir(d.dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, 0, err
	}
	for _, entry := range entries {
		began := d.timeInName(entry.Name())
		if began == "" || !entry.Type().IsRegular() {
			continue
		}
		if info, err := entry.Info(); err == nil {
			stored = append(stored, storedFile{entry.Name(), began, info.Size()})
			size += info.Size()
		}
	}
	slices.SortStableFunc(stored, func(a, b storedFile) int { return cmp.Compare(a.time, b.time) })
	return stored, size, nil
}
