package install

import (
	"archive/zip"
	"bytes"
	"debug/elf"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestBadWheelsChangeNothing(t *testing.T) {
	m := newMachine(t)
	m.mustInstall(Options{From: m.index})
	with := func(name, content string) []byte {
		return zipped(t, tensorflowFiles(t, map[string]string{name: content}))
	}
	good := with("a", "")
	for _, test := range []struct {
		wheel   []byte
		message string
	}{
		{nil, "truncated or not a wheel"},
		{good[:len(good)/2], "truncated or not a wheel"},
		{bytes.Replace(good, []byte("header text"), []byte("header test"), 1), "checksum error"},
		{with("nvidia/../../../../lib.so", ""), "not a plain path"},
		{with(filepath.Join(m.store.root, "lib.so"), ""), "not a plain path"},
		{with(`nvidia\..\lib.so`, ""), "not a plain path"},
		{with(ccLibrary, "text"), "not a shared library"},
		{with(ccLibrary, elfHeader(t, elf.EM_AARCH64)), "built for EM_AARCH64"},
		{zipped(t, map[string]string{"numpy/__init__.py": ""}), "it has no " + ccLibrary},
	} {
		wheel := writeFile(t, filepath.Join(t.TempDir(), "bad.whl"), test.wheel)
		assert.ErrorContains(t, m.installError(Options{From: wheel}), test.message)
		assert.Equal(t, "cpu", m.current())
		entries, err := os.ReadDir(m.store.root)
		require.NoError(t, err)
		assert.Len(t, entries, 3, "the lock, the link and one runtime")
	}
}

func TestLinksAndHugeWheelsAreRefused(t *testing.T) {
	link := &zip.File{FileHeader: zip.FileHeader{Name: ccLibrary}}
	link.SetMode(fs.ModeSymlink)
	_, err := selectFiles([]*zip.File{link})
	assert.ErrorContains(t, err, "not a regular file")

	for count, size := range map[int]uint64{1: 1 << 63, 3: maxUnpackedBytes / 2, maxUnpackedFiles + 1: 0} {
		file := &zip.File{FileHeader: zip.FileHeader{Name: ccLibrary, UncompressedSize64: size}}
		_, err = selectFiles(slices.Repeat([]*zip.File{file}, count))
		assert.ErrorContains(t, err, "more than the limit")
	}
}

func FuzzSelectedNamesStayInside(f *testing.F) {
	for _, name := range []string{ccLibrary, "nvidia/../../a.so", "/a.libs/a.so", "../a.libs/a.so", "nvidia/cuda_nvcc/bin/.."} {
		f.Add(name)
	}
	f.Fuzz(func(t *testing.T, name string) {
		if files, _ := selectFiles([]*zip.File{{FileHeader: zip.FileHeader{Name: name}}}); len(files) > 0 {
			assert.True(t, filepath.IsLocal(name), name)
		}
	})
}
