package install

import (
	"archive/zip"
	"bytes"
	"crypto/sha256"
	"debug/elf"
	"encoding/binary"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tflow-go/tflow/internal/native/locate"
	"github.com/tflow-go/tflow/internal/native/pins"
)

const (
	ccLibrary        = "tensorflow/libtensorflow_cc.so.2"
	frameworkLibrary = "tensorflow/libtensorflow_framework.so.2"
)

// elfHeader returns the smallest file that names a machine.
func elfHeader(t testing.TB, machine elf.Machine) string {
	header := elf.Header64{Type: uint16(elf.ET_DYN), Machine: uint16(machine), Version: 1}
	copy(header.Ident[:], elf.ELFMAG+"\x02\x01\x01")
	data, err := binary.Append(nil, binary.LittleEndian, header)
	require.NoError(t, err)
	return string(data)
}

// tensorflowFiles returns a miniature of TensorFlow's wheel, with extra files.
func tensorflowFiles(t testing.TB, extra map[string]string) map[string]string {
	files := map[string]string{
		ccLibrary:        elfHeader(t, elf.EM_X86_64),
		frameworkLibrary: elfHeader(t, elf.EM_X86_64),

		"tensorflow/include/tensorflow/c/c_api.h": "header text",
		"tensorflow/include/LICENSE":              "licence",
		"tensorflow/__init__.py":                  "",
		"tensorflow/python/_pywrap.so":            "",
	}
	maps.Copy(files, extra)
	return files
}

func zipped(t testing.TB, files map[string]string) []byte {
	var data bytes.Buffer
	archive := zip.NewWriter(&data)
	for name, content := range files {
		w, err := archive.CreateHeader(&zip.FileHeader{Name: name, Method: zip.Store})
		require.NoError(t, err)
		_, err = io.WriteString(w, content)
		require.NoError(t, err)
	}
	require.NoError(t, archive.Close())
	return data.Bytes()
}

func writeFile(t *testing.T, path string, data []byte) string {
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
	require.NoError(t, os.WriteFile(path, data, 0o755))
	return path
}

// publish writes a wheel that pip accepts into dir, and returns its pin.
func publish(t *testing.T, dir, project string, files map[string]string) pins.Wheel {
	files[project+"-1.0.dist-info/METADATA"] = "Metadata-Version: 2.1\nName: " + project + "\nVersion: 1.0\n"
	files[project+"-1.0.dist-info/WHEEL"] = "Wheel-Version: 1.0\n"
	data := zipped(t, files)
	name := project + "-1.0-cp311-cp311-manylinux_2_27_x86_64.whl"
	writeFile(t, filepath.Join(dir, name), data)
	return pins.Wheel{File: name, Size: int64(len(data)), SHA256: fmt.Sprintf("%x", sha256.Sum256(data))}
}

// A machine is an empty store, and a pip that sees only the folder index.
type machine struct {
	t     *testing.T
	index string
	pins  pins.Pins
	store store
}

func newMachine(t *testing.T) *machine {
	m := &machine{t: t, index: t.TempDir(), store: store{filepath.Join(t.TempDir(), "runtime")}}
	m.pins = pins.Pins{
		Python: "3.11",
		Conda:  pins.Conda{Name: "conda", Spec: "libtensorflow=1.0"},
		Sets: []pins.Set{
			{Name: "cpu", Platform: "linux/amd64", Wheels: []pins.Wheel{
				publish(t, m.index, "tensorflow_cpu", tensorflowFiles(t, nil)),
			}},
			{Name: "gpu", Platform: "linux/amd64", GPU: true, Wheels: []pins.Wheel{
				publish(t, m.index, "tensorflow", tensorflowFiles(t, nil)),
				publish(t, m.index, "nvidia_all", map[string]string{
					"nvidia/cublas/lib/libcublas.so.12":               "blas",
					"nvidia/cusolver/lib/libcusolver.so.11":           "solver",
					"nvidia/cuda_nvcc/bin/ptxas":                      "",
					"nvidia/cuda_nvcc/nvvm/libdevice/libdevice.10.bc": "",
					"nvidia_all-1.0.dist-info/licenses/License.txt":   "",
				}),
			}},
		},
	}
	t.Setenv(locate.EnvLibrary, "")
	t.Setenv("PIP_CONFIG_FILE", os.DevNull)
	t.Setenv("PIP_NO_INDEX", "1")
	t.Setenv("PIP_FIND_LINKS", m.index)
	m.client("micromamba", "exit 1")
	return m
}

// client puts a shell script first on PATH.
func (m *machine) client(name, script string) {
	path := writeFile(m.t, filepath.Join(m.t.TempDir(), name), []byte("#!/bin/sh\n"+script+"\n"))
	m.t.Setenv("PATH", filepath.Dir(path)+string(os.PathListSeparator)+os.Getenv("PATH"))
}

// workingConda stands in for `micromamba create --yes --prefix DIR`.
const workingConda = `mkdir -p "$4/lib" && echo library >"$4/lib/libtensorflow.so.2"`

func (m *machine) needPip() {
	if testing.Short() {
		m.t.Skip("pip takes a second to start")
	}
	if _, err := exec.LookPath("pip3"); err != nil {
		m.t.Skip("pip3 is not on PATH")
	}
}

func (m *machine) installer(options Options) *installer {
	options.Progress = new(strings.Builder)
	return &installer{options, m.pins, "linux/amd64", m.store}
}

// mustInstall returns the progress that was printed.
func (m *machine) mustInstall(options Options) string {
	m.t.Helper()
	in := m.installer(options)
	library, err := in.run(m.t.Context())
	require.NoError(m.t, err, in.Progress)
	require.FileExists(m.t, library)
	return fmt.Sprint(in.Progress)
}

func (m *machine) installError(options Options) error {
	_, err := m.installer(options).run(m.t.Context())
	return err
}

// current returns the default runtime's name, having checked that it is whole.
func (m *machine) current() string {
	m.t.Helper()
	name, err := os.Readlink(m.store.path(currentLink))
	require.NoError(m.t, err)
	_, found := locate.InFolder(m.store.path(currentLink))
	require.True(m.t, found && m.store.complete(name))
	return name
}

// wheel returns the path of a set's TensorFlow wheel.
func (m *machine) wheel(set int) string {
	return filepath.Join(m.index, m.pins.Sets[set].Wheels[0].File)
}
