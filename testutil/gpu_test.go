package testutil_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tflow-go/tflow/config"
	"github.com/tflow-go/tflow/internal/native/gpucheck"
	"github.com/tflow-go/tflow/testutil"
	"github.com/tflow-go/tflow/tf/op"
)

func TestOnHostGPU(t *testing.T) {
	t.Parallel()
	if !testutil.OnHostGPU(t) {
		return
	}
	skips := func(requirement testutil.GPURequirement) string {
		return outcome(t, func(t testing.TB) { testutil.SkipWithoutGPU(t, requirement) })
	}
	assert.Empty(t, skips(testutil.GPURequirement{}))
	assert.Contains(t, skips(testutil.GPURequirement{CUDAOnly: true}), "SKIP testutil: the test needs a GPU: no visible one meets {CUDAOnly:true")
	assert.False(t, testutil.IsGPUAvailable(t, testutil.GPURequirement{MinComputeCapability: [2]int{3, 5}}))

	gpus := must(config.ListPhysicalDevices("GPU"))
	require.NoError(t, config.SetVisibleDevices(nil, "GPU"), "the queries froze the settings")
	assert.Empty(t, testutil.GPUDeviceName(t))
	assert.Regexp(t, "(?s)^SKIP testutil: the test needs a GPU: .*SetVisibleDevices", skips(testutil.GPURequirement{}))
	require.NoError(t, config.SetVisibleDevices(gpus, "GPU"))

	require.Equal(t, "/device:GPU:0", testutil.GPUDeviceName(t))
	c := testutil.NewTestCase(t, nil)
	s := c.Scope.WithDevice(testutil.GPUDeviceName(t))
	testutil.AssertAllEqual(t, []int{-1, 2}, c.Evaluate(op.Neg(s, op.Const(s, []float32{1, -2})), nil))
}

func TestOnHostGPUPassesOnAFailure(t *testing.T) {
	if playsRole() {
		if testutil.OnHostGPU(t) {
			t.Error("failed on", testutil.GPUDeviceName(t))
		}
		return
	}
	t.Parallel()
	output, err := runRole(t)
	require.Error(t, err)
	assert.Regexp(t, "(?s)the test failed in its own process.*failed on /device:GPU:0", output)
}

func TestHostGPUVariable(t *testing.T) {
	if playsRole() {
		assert.Equal(t, "/device:GPU:0", testutil.GPUDeviceName(t))
		return
	}
	t.Parallel()
	output, err := runRole(t, "TFLOW_HOST_GPU=1")
	require.NoError(t, err, output)
	output, err = runRole(t, "TFLOW_HOST_GPU=maybe")
	require.Error(t, err)
	assert.Contains(t, output, `TFLOW_HOST_GPU is "maybe"; want 1 or 0`)
}

func TestSkipWithoutCUDA(t *testing.T) {
	built := must(gpucheck.IsBuiltWithCUDA())
	assert.Equal(t, built, testutil.IsBuiltWithCUDA(t))
	if got := outcome(t, testutil.SkipWithoutCUDA); built {
		assert.Empty(t, got)
	} else {
		assert.Contains(t, got, "SKIP testutil: the test needs a library that is built with CUDA")
	}
}
