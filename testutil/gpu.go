package testutil

import (
	"fmt"
	"slices"
	"testing"

	"github.com/tflow-go/tflow/config"
	"github.com/tflow-go/tflow/internal/native/gpucheck"
)

// GPURequirement says which GPUs will do. The zero value accepts any.
type GPURequirement struct {
	// CUDAOnly accepts only NVIDIA's GPUs, and so not those of [OnHostGPU].
	CUDAOnly bool
	// MinComputeCapability is the least major and minor version. Setting it implies CUDAOnly.
	MinComputeCapability [2]int
}

func (r GPURequirement) accepts(details config.DeviceDetails) bool {
	isCUDA := details.ComputeCapability != [2]int{}
	return (isCUDA || !r.CUDAOnly) && slices.Compare(details.ComputeCapability[:], r.MinComputeCapability[:]) >= 0
}

// IsBuiltWithCUDA reports whether the library supports NVIDIA's GPUs, with or without one present.
func IsBuiltWithCUDA(t testing.TB) bool {
	t.Helper()
	built, err := gpucheck.IsBuiltWithCUDA()
	stopOn(t, "ask for CUDA support", err)
	return built
}

// IsGPUAvailable reports whether a visible GPU meets the requirement. It freezes no setting.
func IsGPUAvailable(t testing.TB, requirement GPURequirement) bool {
	t.Helper()
	devices, err := config.VisibleDevices("GPU")
	stopOn(t, "list GPUs", err)
	for _, device := range devices {
		details, err := config.Details(device)
		stopOn(t, "list GPUs", err)
		if requirement.accepts(details) {
			return true
		}
	}
	return false
}

// GPUDeviceName returns the name of the first visible GPU, or "" if there is none.
func GPUDeviceName(t testing.TB) string {
	t.Helper()
	if IsGPUAvailable(t, GPURequirement{}) {
		return "/device:GPU:0"
	}
	return ""
}

// SkipWithoutGPU skips the test, with the reason, unless a visible GPU meets the requirement.
func SkipWithoutGPU(t testing.TB, requirement GPURequirement) {
	t.Helper()
	if IsGPUAvailable(t, requirement) {
		return
	}
	reason := config.RequireGPU()
	if reason == nil {
		reason = fmt.Errorf("no visible one meets %+v", requirement)
	}
	t.Skipf("testutil: the test needs a GPU: %v", reason)
}

// SkipWithoutCUDA skips the test unless [IsBuiltWithCUDA].
func SkipWithoutCUDA(t testing.TB) {
	t.Helper()
	if !IsBuiltWithCUDA(t) {
		t.Skip("testutil: the test needs a library that is built with CUDA; `tflow install --gpu` gets one")
	}
}
