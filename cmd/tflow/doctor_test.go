package main

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tflow-go/tflow/internal/dev/hostgpu"
	"github.com/tflow-go/tflow/internal/dev/tftest"
	"github.com/tflow-go/tflow/tf"
)

func TestDoctor(t *testing.T) {
	out := inspect(t, "doctor")
	for _, want := range []string{tftest.LibraryPath(t), "Version: " + tf.Version(), "eager", "XLA yes", "/physical_device:CPU:0", "/device:CPU:0"} {
		assert.Contains(t, out, want)
	}
}

func TestDoctorWithNoLibrary(t *testing.T) {
	if isChild, _ := tftest.InChild(t, "TFLOW_LIBRARY="+t.TempDir()); isChild {
		got := tflow(t, "doctor")
		assert.Equal(t, exitFailure, got.code)
		assert.Contains(t, got.stderr, "tflow install")
		assert.Regexp(t, `^NVIDIA driver: \w`, got.stdout)
	}
}

func TestDoctorExplainsGPUs(t *testing.T) {
	t.Run("absent", func(t *testing.T) {
		if isChild, _ := tftest.InGPUChild(t); isChild {
			assert.Regexp(t, `No GPU, because:\n.*(CPU build|CUDA|driver)`, inspect(t, "doctor"))
		}
	})
	t.Run("present", func(t *testing.T) {
		if isChild, _ := tftest.InGPUChild(t); isChild {
			out := inspect(t, "doctor", "--device-plugin", tftest.GPUPlugin(t))
			assert.Contains(t, out, "/physical_device:GPU:1 "+hostgpu.Platform)
			assert.NotContains(t, out, "No GPU")
		}
	})
}

func TestCUDADoctorWithNoGPU(t *testing.T) {
	if isChild, _ := tftest.InChild(t, tftest.CUDARuntime(t), "CUDA_VISIBLE_DEVICES=-1"); isChild {
		out := inspect(t, "doctor")
		assert.Contains(t, out, "CUDA yes")
		assert.Regexp(t, `No GPU, because:\n *(no NVIDIA driver is installed|CUDA_VISIBLE_DEVICES)`, out)
		assert.Contains(t, out, "/device:CPU:0")
	}
}
