package config_test

import (
	"os"
	"regexp"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tflow-go/tflow/config"
	"github.com/tflow-go/tflow/internal/dev/tftest"
	"github.com/tflow-go/tflow/internal/native/gpucheck"
	"github.com/tflow-go/tflow/tf"
	"github.com/tflow-go/tflow/third_party/tfpb"
)

// withCUDAGPU runs test in a process of its own that sees one real GPU, and returns its output in the parent.
func withCUDAGPU(t *testing.T, test func(gpu config.PhysicalDevice), env ...string) (isChild bool, output string) {
	t.Helper()
	if isChild, output = tftest.InChild(t, append(env, tftest.CUDARuntime(t))...); !isChild {
		return false, output
	}
	if err := config.RequireGPU(); err != nil {
		t.Skip("needs an NVIDIA GPU: ", err)
	}
	gpus, err := config.ListPhysicalDevices("GPU")
	require.NoError(t, err)
	require.NoError(t, config.SetVisibleDevices(gpus[:1], "GPU"))
	test(gpus[0])
	return true, ""
}

func assertAffine(t *testing.T, fixture string, options *tf.SessionOptions) {
	t.Helper()
	model, err := tf.LoadSavedModel(tftest.Fixture(fixture), nil, options)
	require.NoError(t, err)
	defer model.Close()
	predict, err := model.Func("serving_default")
	require.NoError(t, err)
	x, err := tf.FromSlice([]float32{1, 2, 3}, 3)
	require.NoError(t, err)
	defer x.Close()
	out, err := predict.Call(t.Context(), tf.Tensors{"x": x})
	require.NoError(t, err)
	defer out.Close()
	assert.Equal(t, []float32{2.5, 3, 3.5}, out["y"].Value())
}

func TestCUDARuntimeWithNoGPU(t *testing.T) {
	if isChild, _ := tftest.InChild(t, tftest.CUDARuntime(t), "CUDA_VISIBLE_DEVICES=-1"); !isChild {
		return
	}
	cuda, err := gpucheck.IsBuiltWithCUDA()
	require.NoError(t, err)
	assert.True(t, cuda)
	devices, err := config.ListPhysicalDevices("")
	require.NoError(t, err)
	assert.Equal(t, []config.PhysicalDevice{physicalCPU}, devices)

	err = config.RequireGPU()
	require.ErrorIs(t, err, tf.FailedPrecondition)
	assert.Regexp(t, `because\n  (no NVIDIA driver is installed|CUDA_VISIBLE_DEVICES="-1" leaves).*$`, err.Error(), "one reason, and no missing library")
	require.ErrorContains(t, config.SetMemoryFraction(0.5), "no GPU")

	assertAffine(t, "affine", nil)
	assertAffine(t, "affine", &tf.SessionOptions{XLA: true})
	assertAffine(t, "pinned_gpu", &tf.SessionOptions{SoftPlacement: true})
}

func TestCUDADetails(t *testing.T) {
	withCUDAGPU(t, func(gpu config.PhysicalDevice) {
		details, err := config.Details(gpu)
		require.NoError(t, err)
		require.NotEmpty(t, details.Name)
		assert.Contains(t, gpucheck.ProbeDriver().String(), details.Name)
		assert.GreaterOrEqual(t, details.ComputeCapability[0], 5, "CUDA 12 runs on nothing older")
	})
}

func TestCUDAModelRuns(t *testing.T) {
	withCUDAGPU(t, func(config.PhysicalDevice) {
		assertAffine(t, "pinned_gpu", nil)
		stats, err := config.MemoryInfo("GPU:0")
		require.NoError(t, err)
		assert.Positive(t, stats.Peak)
	})
}

func TestCUDACompilesWithXLA(t *testing.T) {
	isChild, output := withCUDAGPU(t, func(config.PhysicalDevice) {
		assertAffine(t, "pinned_gpu", &tf.SessionOptions{XLA: true})
	}, "TF_CPP_MIN_LOG_LEVEL=0", "TF_XLA_FLAGS=--tf_xla_min_cluster_size=1")
	if !isChild {
		assert.Contains(t, output, "initialized for platform CUDA")
		assert.Contains(t, output, "Compiled cluster using XLA")
	}
}

func TestCUDAMemoryGrowth(t *testing.T) {
	taken := regexp.MustCompile(`Extending allocation by [\d.]+(\w+) bytes for \w*GPU_0_bfc`)
	for name, c := range map[string]struct {
		growth bool
		unit   string
	}{"on": {true, "MiB"}, "off": {false, "GiB"}} {
		t.Run(name, func(t *testing.T) {
			isChild, output := withCUDAGPU(t, func(gpu config.PhysicalDevice) {
				require.NoError(t, config.SetMemoryGrowth(gpu, c.growth))
				require.NoError(t, negateOnGPU(t, 0, 1024, nil))
			}, "TF_CPP_MIN_LOG_LEVEL=0", "TF_CPP_VMODULE=bfc_allocator=1")
			if !isChild {
				blocks := taken.FindAllStringSubmatch(output, -1)
				require.Len(t, blocks, 1, output)
				assert.Equal(t, c.unit, blocks[0][1])
			}
		})
	}
}

func TestCUDAVirtualDevicesAndTheirLimits(t *testing.T) {
	withCUDAGPU(t, func(gpu config.PhysicalDevice) {
		require.NoError(t, config.SetVirtualDevices(gpu, []config.VirtualDevice{{MemoryLimitMB: 32}, {MemoryLimitMB: 256}}))
		logical, err := config.ListLogicalDevices("GPU")
		require.NoError(t, err)
		assert.Equal(t, []config.LogicalDevice{
			{Name: "/device:GPU:0", Type: "GPU", MemoryLimit: 32 * mebibyte},
			{Name: "/device:GPU:1", Type: "GPU", MemoryLimit: 256 * mebibyte},
		}, logical)
		require.NoError(t, negateOnGPU(t, 1, 64*mebibyte, nil))
		require.Error(t, negateOnGPU(t, 0, 64*mebibyte, nil))
	})
}

func TestCUDAHiddenGPU(t *testing.T) {
	withCUDAGPU(t, func(config.PhysicalDevice) {
		require.NoError(t, config.SetVisibleDevices(nil, "GPU"))
		require.ErrorContains(t, negateOnGPU(t, 0, 1024, nil), "GPU:0")
		require.ErrorContains(t, negateOnGPU(t, 0, 1024, &tfpb.ConfigProto{DeviceCount: map[string]int32{"GPU": 1}}), "hidden")
	})
}

func TestCUDAMemoryInfo(t *testing.T) {
	withCUDAGPU(t, func(config.PhysicalDevice) {
		e := newEagerTest(t, nil)
		before := memoryOf(t, "GPU:0").Current
		copied, err := e.handle(make([]float32, mebibyte)).CopyToDevice(e.Context, negOnGPU.Device)
		require.NoError(t, err)
		defer copied.Close()
		assert.Equal(t, config.MemoryStats{Current: before + 4*mebibyte, Peak: before + 4*mebibyte}, memoryOf(t, "GPU:0"))
	})
}

func TestCUDADevicePolicy(t *testing.T) {
	withCUDAGPU(t, func(config.PhysicalDevice) {
		e, want := newEagerTest(t, nil), pythonEagerControls(t).Policies
		for policy, name := range []string{"silent", "warn", "silent_for_int32", "explicit"} {
			require.NoError(t, config.SetDevicePolicy(config.PlacementPolicy(policy)))
			assert.Equal(t, want[name+" float32"], e.placement(e.handle([]float32{1, 1})), name)
		}
	})
}

func TestCUDATensorFloat32Rounds(t *testing.T) {
	withCUDAGPU(t, func(gpu config.PhysicalDevice) {
		details, err := config.Details(gpu)
		require.NoError(t, err)
		if details.ComputeCapability[0] < 8 || os.Getenv("NVIDIA_TF32_OVERRIDE") == "0" {
			t.Skip("TensorFloat-32 needs an Ampere GPU or later, and no NVIDIA_TF32_OVERRIDE")
		}
		// Ten bits of mantissa round this to 1.
		const n, nearOne = 1024, 1 + 1.0/4096
		e := newEagerTest(t, nil)
		x := e.handle(slices.Repeat([][]float32{slices.Repeat([]float32{nearOne}, n)}, n))
		for enabled, want := range map[bool]float64{true: n, false: n * nearOne * nearOne} {
			require.NoError(t, config.SetTensorFloat32(enabled))
			product, ok := e.value(e.run(tf.EagerOp{Type: "MatMul", Device: negOnGPU.Device}, x, x)[0]).([][]float32)
			require.True(t, ok)
			assert.InDelta(t, want, product[0][0], 0.1, "enabled: %t", enabled)
		}
	})
}
