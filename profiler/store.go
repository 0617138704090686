package profiler

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"unicode/utf8"

	"google.golang.org/protobuf/proto"

	"github.com/tflow-go/tflow/internal/codec/atomicfile"
	"github.com/tflow-go/tflow/internal/codec/textfile"
	"github.com/tflow-go/tflow/internal/model/savedmodel"
	"github.com/tflow-go/tflow/internal/status"
	"github.com/tflow-go/tflow/third_party/tfpb"
)

// maxFileSize limits what is read, and what a saved profile unpacks to.
const maxFileSize = 1 << 29

var errFileTooLarge = status.Errorf(status.ResourceExhausted, "it is larger than the limit of %d MiB", maxFileSize>>20)

// Save writes the profile to a file, atomically. The file holds all that the
// views need, including source lines, and no tensor's value.
func (p *Profile) Save(path string) error {
	return status.Wrapf(p.save(path), "profiler: save %s", path)
}

func (p *Profile) save(path string) error {
	data, err := p.encode()
	if err != nil {
		return err
	}
	return fileError(atomicfile.Write(path, data))
}

// WriteTo writes what Save does.
func (p *Profile) WriteTo(w io.Writer) (int64, error) {
	if w == nil {
		return 0, status.Errorf(status.InvalidArgument, "profiler: write profile: the writer is nil")
	}
	data, err := p.encode()
	var n int
	if err == nil {
		n, err = w.Write(data)
	}
	return int64(n), status.Wrapf(err, "profiler: write profile")
}

// Open reads a saved profile, or a RunMetadata in binary or text form, of up to 512 MiB.
func Open(path string) (*Profile, error) {
	data, err := readLimitedFile(path)
	var p *Profile
	if err == nil {
		p, err = parseProfile(data)
	}
	return p, status.Wrapf(err, "profiler: open %s", path)
}

// Read is Open for a stream.
func Read(r io.Reader) (*Profile, error) {
	if r == nil {
		return nil, status.Errorf(status.InvalidArgument, "profiler: read profile: the reader is nil")
	}
	data, err := readLimited(r)
	var p *Profile
	if err == nil {
		p, err = parseProfile(data)
	}
	return p, status.Wrapf(err, "profiler: read profile")
}

func readLimitedFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fileError(err)
	}
	defer file.Close()
	if info, err := file.Stat(); err == nil && info.IsDir() {
		return nil, status.Errorf(status.InvalidArgument, "it is a folder, and a file is needed")
	} else if err == nil && info.Size() > maxFileSize {
		return nil, errFileTooLarge
	}
	return readLimited(file)
}

func readLimited(r io.Reader) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, maxFileSize+1))
	if len(data) > maxFileSize {
		return nil, errFileTooLarge
	}
	return data, err
}

// fileError gives an error of the file system a code, and drops the path, which callers name.
func fileError(err error) error {
	if err == nil {
		return nil
	}
	if pathErr := new(fs.PathError); errors.As(err, &pathErr) {
		err = pathErr.Err
	}
	code := status.Unknown
	switch {
	case errors.Is(err, fs.ErrNotExist):
		code = status.NotFound
	case errors.Is(err, fs.ErrPermission):
		code = status.PermissionDenied
	}
	return status.Errorf(code, "%w", err)
}

func parseProfile(data []byte) (*Profile, error) {
	if bytes.HasPrefix(data, []byte(savedMagic)) {
		return decodeSaved(data)
	}
	run, err := parseRunMetadata(data)
	if err != nil {
		return nil, err
	}
	p := &Profile{}
	if err := p.addStep(run); err != nil {
		return nil, err
	}
	return p, nil
}

func parseRunMetadata(data []byte) (*tfpb.RunMetadata, error) {
	const expected = "expected a saved profile, or a RunMetadata in binary or text form"
	if len(data) == 0 {
		return nil, status.Errorf(status.InvalidArgument, "it is empty: %s", expected)
	}
	run := &tfpb.RunMetadata{}
	binaryErr := proto.UnmarshalOptions{DiscardUnknown: true, RecursionLimit: savedmodel.MaxDepth}.Unmarshal(data, run)
	if binaryErr == nil && run.GetStepStats() != nil {
		return run, nil
	}
	// Text can pass for a binary message whose fields are all unknown.
	text := &tfpb.RunMetadata{}
	decoded, err := textfile.ToUTF8(data)
	if err == nil {
		err = savedmodel.UnmarshalText(decoded, text)
	}
	switch {
	case err == nil:
		return text, nil
	case binaryErr == nil && proto.Size(run) > 0:
		return run, nil
	case binaryErr != nil && !utf8.Valid(decoded):
		err = binaryErr
	}
	return nil, status.Errorf(status.InvalidArgument, "%s: %w", expected, err)
}
