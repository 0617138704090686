package example

import (
	"bytes"
	"compress/gzip"
	"compress/zlib"
	"encoding/binary"
	"errors"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tflow-go/tflow/internal/dev/tftest"
	"github.com/tflow-go/tflow/internal/status"
)

var pythonFiles = map[Compression]string{
	Uncompressed: "examples.tfrecord", Gzip: "examples.tfrecord.gz", Zlib: "examples.tfrecord.zz",
}

func pythonFile(tb testing.TB, c Compression) []byte {
	tb.Helper()
	data, err := os.ReadFile(filepath.Join("testdata", pythonFiles[c]))
	require.NoError(tb, err)
	return data
}

func pythonRecords(tb testing.TB) [][]byte {
	tb.Helper()
	records, err := readAll(pythonFile(tb, Uncompressed))
	require.NoError(tb, err)
	require.Len(tb, records, 5)
	return records
}

func readAll(file []byte) ([][]byte, error) {
	var records [][]byte
	for record, err := range NewReader(bytes.NewReader(file)).All() {
		if err != nil {
			return records, err
		}
		records = append(records, record)
	}
	return records, nil
}

func writeAll(tb testing.TB, c Compression, records ...[]byte) []byte {
	tb.Helper()
	var file bytes.Buffer
	w, err := NewWriter(&file, c)
	require.NoError(tb, err)
	for _, record := range records {
		require.NoError(tb, w.Write(record))
	}
	require.NoError(tb, w.Close())
	return file.Bytes()
}

func TestReadsPythonFiles(t *testing.T) {
	for c, name := range pythonFiles {
		records, err := readAll(pythonFile(t, c))
		require.NoError(t, err, name)
		assert.Equal(t, pythonRecords(t), records, name)
	}
}

func TestWritesPythonsBytes(t *testing.T) {
	want, records := pythonFile(t, Uncompressed), pythonRecords(t)
	assert.Equal(t, want, writeAll(t, Uncompressed, records...))

	gz, err := gzip.NewReader(bytes.NewReader(writeAll(t, Gzip, records...)))
	require.NoError(t, err)
	zz, err := zlib.NewReader(bytes.NewReader(writeAll(t, Zlib, records...)))
	require.NoError(t, err)
	for _, r := range []io.Reader{gz, zz} {
		got, err := io.ReadAll(r)
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
}

func TestPythonReadsOurFiles(t *testing.T) {
	dir := t.TempDir()
	for c, name := range pythonFiles {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), writeAll(t, c, pythonRecords(t)...), 0o600))
	}
	out, err := tftest.Python(t, filepath.Join("testdata", "records.py"), dir).CombinedOutput()
	require.NoError(t, err, "%s", out)
}

func TestRoundTrip(t *testing.T) {
	for c := range pythonFiles {
		records, err := readAll(writeAll(t, c))
		require.NoError(t, err)
		assert.Empty(t, records)
		// The first two lengths spell the magic numbers of gzip and zlib.
		for _, size := range []int{0x8b1f, 0x9c78, 0, 2*firstChunk + 1} {
			record := bytes.Repeat([]byte("abc"), size)[:size]
			records, err := readAll(writeAll(t, c, record))
			require.NoError(t, err)
			require.Len(t, records, 1)
			assert.True(t, bytes.Equal(record, records[0]), "size %d", size)
		}
	}
}

func TestDamageIsFound(t *testing.T) {
	file := writeAll(t, Uncompressed, []byte("first"), []byte("second"))
	const second = headerSize + len("first") + checksumSize
	for i := second; i < len(file); i++ {
		flipped := bytes.Clone(file)
		flipped[i] ^= 1
		damaged := [][]byte{flipped}
		if i > second {
			damaged = append(damaged, file[:i])
		}
		for _, data := range damaged {
			records, err := readAll(data)
			assert.Len(t, records, 1)
			require.ErrorIs(t, err, status.DataLoss)
			require.ErrorContains(t, err, "record 1 at offset 21")
		}
	}
	for _, c := range []Compression{Gzip, Zlib} {
		file := pythonFile(t, c)
		for i := 1; i < len(file); i++ {
			_, err := readAll(file[:i])
			require.ErrorIs(t, err, status.DataLoss, "cut at %d", i)
		}
		file[len(file)-1] ^= 1
		_, err := readAll(file)
		require.ErrorIs(t, err, status.DataLoss)
	}
	_, err := readAll([]byte("name,age\nAda,36\n"))
	require.ErrorContains(t, err, "not a TFRecord file")
}

func TestRecordSizeLimit(t *testing.T) {
	claiming := func(length uint64) []byte {
		header := binary.LittleEndian.AppendUint64(nil, length)
		return binary.LittleEndian.AppendUint32(header, checksum(header))
	}
	_, err := readAll(claiming(1 << 63))
	require.ErrorIs(t, err, status.ResourceExhausted)

	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	_, err = readAll(claiming(DefaultMaxRecordSize))
	runtime.ReadMemStats(&after)
	require.ErrorIs(t, err, io.ErrUnexpectedEOF)
	assert.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(4*firstChunk))

	r := NewReader(bytes.NewReader(writeAll(t, Gzip, []byte("abc"), []byte("abcd"), nil)))
	r.MaxRecordSize = 3
	_, err = r.Read()
	require.NoError(t, err)
	for range 2 {
		_, err = r.Read()
		require.ErrorContains(t, err, "has 4 bytes, and Reader.MaxRecordSize allows 3")
	}
}

func TestFailuresOfTheFileAreKept(t *testing.T) {
	broken := errors.New("disk on fire")
	_, err := NewReader(iotest.ErrReader(broken)).Read()
	require.ErrorIs(t, err, broken)
	require.NotErrorIs(t, err, status.DataLoss)

	for c := range pythonFiles {
		pr, pw := io.Pipe()
		require.NoError(t, pr.CloseWithError(broken))
		w, err := NewWriter(pw, c)
		require.NoError(t, err)
		require.NoError(t, w.Write([]byte("buffered")))
		require.ErrorIs(t, w.Close(), broken)
		require.ErrorIs(t, w.Close(), broken)
	}
}

func TestFlushAndClose(t *testing.T) {
	for c := range pythonFiles {
		var file bytes.Buffer
		w, err := NewWriter(&file, c)
		require.NoError(t, err)
		require.NoError(t, w.Write([]byte("a")))
		require.NoError(t, w.Flush())
		record, err := NewReader(bytes.NewReader(file.Bytes())).Read()
		require.NoError(t, err)
		assert.Equal(t, "a", string(record))
		require.NoError(t, w.Close())
		require.NoError(t, w.Close())
		require.ErrorIs(t, w.Write(nil), status.ErrClosed)
		require.ErrorIs(t, w.Flush(), status.ErrClosed)
	}
}

func TestMisuseIsAnError(t *testing.T) {
	_, err := NewReader(nil).Read()
	require.ErrorIs(t, err, status.InvalidArgument)
	r := NewReader(bytes.NewReader(nil))
	r.MaxRecordSize = -1
	_, err = r.Read()
	require.ErrorIs(t, err, status.InvalidArgument)
	_, err = NewWriter(nil, Gzip)
	require.ErrorIs(t, err, status.InvalidArgument)
	w, err := NewWriter(io.Discard, 7)
	require.ErrorContains(t, err, "unknown compression 7")
	require.ErrorIs(t, w.Write(nil), status.InvalidArgument)
	require.NoError(t, w.Close())
}

func FuzzReader(f *testing.F) {
	for c := range pythonFiles {
		f.Add(pythonFile(f, c))
	}
	f.Fuzz(func(t *testing.T, file []byte) {
		records, err := readAll(file)
		if err != nil {
			require.Contains(t, []status.Code{status.DataLoss, status.ResourceExhausted}, status.CodeOf(err))
		}
		if compressionOf(file[:min(len(file), headerSize)]) == Uncompressed {
			rewritten := writeAll(t, Uncompressed, records...)
			require.True(t, bytes.HasPrefix(file, rewritten))
			require.Equal(t, err == nil, len(rewritten) == len(file))
		}
	})
}
