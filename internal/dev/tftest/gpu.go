package tftest

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tflow-go/tflow/internal/dev/harness"
	"github.com/tflow-go/tflow/internal/dev/hostgpu"
)

// GPUPlugin returns the path of the host-memory GPU plugin, which a test binary compiles once.
func GPUPlugin(t testing.TB) string {
	t.Helper()
	path, err := harness.GPUPlugin(t.Context(), t.TempDir())
	require.NoError(t, err)
	return path
}

// InGPUChild is [InChild] for a test that loads [GPUPlugin], which it leaves to
// the child to do. The child has a log of its own, and sees no real GPU.
func InGPUChild(t *testing.T, env ...string) (isChild bool, output string) {
	t.Helper()
	if harness.IsChild(t) {
		return true, ""
	}
	log := hostgpu.EnvLog + "=" + filepath.Join(t.TempDir(), "hostgpu.log")
	return InChild(t, slices.Concat(harness.GPUEnv(GPUPlugin(t)), []string{log}, env)...)
}

// GPULog returns what TensorFlow has asked of the plugin so far, in a child of [InGPUChild].
func GPULog(t testing.TB) hostgpu.Log {
	t.Helper()
	path := os.Getenv(hostgpu.EnvLog)
	require.NotEmpty(t, path, "only a child of InGPUChild has a log")
	log, err := hostgpu.ReadLog(path)
	require.NoError(t, err)
	return log
}

// CUDARuntime returns the setting that makes a child use the CUDA build, and skips the test if that is not installed.
func CUDARuntime(t testing.TB) string {
	t.Helper()
	library := os.Getenv("TFLOW_TEST_CUDA_LIBRARY")
	if library == "" {
		t.Skip("TFLOW_TEST_CUDA_LIBRARY does not name the CUDA runtime; `scripts/test gpu` installs it")
	}
	return "TFLOW_LIBRARY=" + library
}
