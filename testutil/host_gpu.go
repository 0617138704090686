package testutil

import (
	"context"
	"fmt"
	"os"
	"strconv"
	"testing"

	"github.com/tflow-go/tflow/config"
	"github.com/tflow-go/tflow/internal/dev/harness"
)

// hostGPUVariable gives a whole test binary the host-memory GPUs.
const hostGPUVariable = "TFLOW_HOST_GPU"

// hasHostGPU is set before any test runs.
var hasHostGPU bool

// OnHostGPU runs the calling test in a new process that has two GPUs of 1 GiB, made of the host's
// memory. It reports true there. In the first process it waits for the outcome, and reports false:
//
//	if !testutil.OnHostGPU(t) {
//		return
//	}
//
// The GPUs hold tensors and variables, and have few kernels, so most ops need soft placement.
// With TFLOW_HOST_GPU=1 the test binary has them from its start, and OnHostGPU just reports true.
func OnHostGPU(t *testing.T) bool {
	t.Helper()
	if hasHostGPU {
		return true
	}
	plugin, err := harness.GPUPlugin(t.Context(), TempDir(t))
	stopOn(t, "build the host-memory GPU", err)
	t.Log(harness.Rerun(t, append(harness.GPUEnv(plugin), hostGPUVariable+"=1")...))
	return false
}

// loadHostGPU does what hostGPUVariable asks.
func loadHostGPU() error {
	value := os.Getenv(hostGPUVariable)
	wanted, err := strconv.ParseBool(value)
	if err != nil && value != "" {
		return fmt.Errorf("%s is %q; want 1 or 0", hostGPUVariable, value)
	}
	if !wanted {
		return nil
	}
	dir, err := os.MkdirTemp(os.Getenv("TEST_TMPDIR"), "tflow")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir) // A loaded library outlives its file.
	harness.QuietLog()
	plugin, err := harness.GPUPlugin(context.Background(), dir)
	if err != nil {
		return err
	}
	hasHostGPU = true
	return config.LoadDevicePlugin(plugin)
}
