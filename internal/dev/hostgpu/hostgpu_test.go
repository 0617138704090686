package hostgpu_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tflow-go/tflow/config"
	"github.com/tflow-go/tflow/internal/dev/hostgpu"
	"github.com/tflow-go/tflow/internal/dev/tftest"
	"github.com/tflow-go/tflow/tf"
)

func TestMain(m *testing.M) { tftest.Main(m) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestNegRunsOnEachDeviceAndIsLogged(t *testing.T) {
	if child, _ := tftest.InGPUChild(t); !child {
		return
	}
	require.NoError(t, config.LoadDevicePlugin(tftest.GPUPlugin(t)))
	assert.Empty(t, tftest.GPULog(t))
	c := must(tf.NewContext(nil))
	defer c.Close()
	for _, test := range []struct{ input, want any }{
		{[][]float32{{1.5}, {-2}}, [][]float32{{-1.5}, {2}}},
		{int32(7), int32(-7)},
	} {
		x, want := must(tf.NewTensorHandle(must(tf.NewTensor(test.input)))), test.want
		for _, device := range []string{"/device:GPU:0", "/device:GPU:1"} {
			x = must(c.Execute(t.Context(), tf.EagerOp{Type: "Neg", Input: []tf.EagerInput{x}, Device: device}))[0]
			assert.Contains(t, must(x.BackingDeviceName()), device)
			assert.Equal(t, want, must(x.ToTensor()).Value())
			want = test.input
		}
	}
	log := tftest.GPULog(t)
	for device := range hostgpu.Devices {
		assert.Contains(t, log, hostgpu.Event{Kind: hostgpu.Create, Device: device})
		require.Len(t, log.Allocations(device), 1)
		assert.Greater(t, log.Allocations(device)[0], int64(hostgpu.MemoryBytes/2))
	}
}

func TestBuildLooksElsewhereForTheHeader(t *testing.T) {
	bare := filepath.Join(t.TempDir(), "libtensorflow.so.2")
	python := tftest.Python(t).Path
	for _, variable := range []string{"HOME", "XDG_CACHE_HOME", "TFLOW_TEST_PYTHON"} {
		t.Setenv(variable, t.TempDir())
	}
	_, err := hostgpu.Build(t.Context(), bare, t.TempDir())
	require.ErrorContains(t, err, "stream_executor.h")
	require.ErrorContains(t, err, "tflow install")

	t.Setenv("TFLOW_TEST_PYTHON", python)
	t.Setenv("CC", "cc -Wall -Werror")
	assert.FileExists(t, must(hostgpu.Build(t.Context(), bare, t.TempDir())))

	t.Setenv("CC", "no-such-compiler")
	_, err = hostgpu.Build(t.Context(), bare, t.TempDir())
	assert.ErrorContains(t, err, "no-such-compiler")
}

func TestReadLogNamesABadLine(t *testing.T) {
	path := filepath.Join(t.TempDir(), "log")
	require.NoError(t, os.WriteFile(path, []byte("create 0 0\nallocate one\n"), 0o600))
	_, err := hostgpu.ReadLog(path)
	assert.ErrorContains(t, err, "line 2")
}
