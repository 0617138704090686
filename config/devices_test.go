package config_test

import (
	"encoding/json"
	"errors"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/tflow-go/tflow/config"
	"github.com/tflow-go/tflow/internal/dev/hostgpu"
	"github.com/tflow-go/tflow/internal/dev/tftest"
	"github.com/tflow-go/tflow/internal/native/settings"
	"github.com/tflow-go/tflow/tf"
	"github.com/tflow-go/tflow/third_party/tfpb"
)

const mebibyte = 1 << 20

func TestMain(m *testing.M) { tftest.Main(m) }

var physicalCPU = config.PhysicalDevice{Name: "/physical_device:CPU:0", Type: "CPU"}

// withHostGPUs runs test in a process of its own that has loaded the plugin.
func withHostGPUs(t *testing.T, test func(gpus []config.PhysicalDevice), env ...string) {
	t.Helper()
	if isChild, _ := tftest.InGPUChild(t, env...); isChild {
		require.NoError(t, config.LoadDevicePlugin(tftest.GPUPlugin(t)))
		gpus, err := config.ListPhysicalDevices("GPU")
		require.NoError(t, err)
		require.Len(t, gpus, hostgpu.Devices)
		test(gpus)
	}
}

func optionsWith(t *testing.T, message *tfpb.ConfigProto) *tf.SessionOptions {
	t.Helper()
	serialized, err := proto.Marshal(message)
	require.NoError(t, err)
	return &tf.SessionOptions{Config: serialized}
}

// negateOnGPU negates a tensor of some bytes on a logical GPU, in a new session.
func negateOnGPU(t *testing.T, gpu, bytes int, message *tfpb.ConfigProto) error {
	t.Helper()
	graph := tf.NewGraph()
	defer graph.Close()
	x, err := graph.AddOperation(tf.OpSpec{Type: "Placeholder", Name: "x", Device: "/device:CPU:0", Attrs: map[string]any{"dtype": tf.Float}})
	require.NoError(t, err)
	y, err := graph.AddOperation(tf.OpSpec{Type: "Neg", Name: "y", Device: "/device:GPU:" + strconv.Itoa(gpu), Input: []tf.Input{x.Output(0)}})
	require.NoError(t, err)
	session, err := tf.NewSession(graph, optionsWith(t, message))
	if err != nil {
		return err
	}
	defer session.Close()
	values := make([]float32, bytes/4)
	values[0] = 3
	input, err := tf.FromSlice(values, int64(len(values)))
	require.NoError(t, err)
	defer input.Close()
	results, err := session.Run(map[tf.Output]*tf.Tensor{x.Output(0): input}, []tf.Output{y.Output(0)}, nil)
	if err != nil {
		return err
	}
	defer results[0].Close()
	values, err = tf.ToSlice[float32](results[0])
	require.NoError(t, err)
	assert.EqualValues(t, -3, values[0])
	return nil
}

// assertSendsPythons compares the devices' part of what sessions are sent with a case of scripts/record_gpu_configs.py.
func assertSendsPythons(t *testing.T, name string) {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(tftest.Root(), "internal/native/settings/testdata/python_configs.json"))
	require.NoError(t, err)
	var recorded map[string]json.RawMessage
	require.NoError(t, json.Unmarshal(text, &recorded))
	want := &tfpb.ConfigProto{}
	require.NoError(t, protojson.Unmarshal(recorded["plugin/"+name], want))
	if options := want.GetPluggableDeviceOptions(); options != nil && tftest.RuntimeBefore(t, 2, 19) {
		options.VisibleDeviceList = strings.ReplaceAll(options.VisibleDeviceList, "GPU:", "")
	}
	got, err := settings.Resolve(nil, "a test")
	require.NoError(t, err)
	got.IntraOpParallelismThreads, got.InterOpParallelismThreads = 0, 0
	assert.True(t, proto.Equal(want, got), "want %v\ngot  %v", want, got)
}

func TestListingTouchesAndFreezesNothing(t *testing.T) {
	t.Parallel()
	withHostGPUs(t, func(gpus []config.PhysicalDevice) {
		all, err := config.ListPhysicalDevices("")
		require.NoError(t, err)
		assert.Equal(t, []config.PhysicalDevice{physicalCPU, {Name: "/physical_device:GPU:0", Type: "GPU"}, {Name: "/physical_device:GPU:1", Type: "GPU"}}, all)
		assert.Empty(t, tftest.GPULog(t))
		for device, name := range map[config.PhysicalDevice]string{physicalCPU: "", gpus[1]: hostgpu.Platform} {
			details, err := config.Details(device)
			require.NoError(t, err)
			assert.Equal(t, config.DeviceDetails{Name: name}, details)
		}
		assert.Empty(t, tftest.GPULog(t).Allocations(1))

		_, err = config.ListPhysicalDevices("gpu")
		require.ErrorIs(t, err, tf.InvalidArgument)
		require.ErrorIs(t, config.SetMemoryGrowth(config.PhysicalDevice{}, true), tf.NotFound)
		require.ErrorIs(t, config.SetMemoryGrowth(physicalCPU, true), tf.InvalidArgument)
		require.ErrorIs(t, config.SetVisibleDevices(gpus[:1], ""), tf.InvalidArgument)
		require.ErrorIs(t, config.SetVisibleDevices(gpus, "CPU"), tf.InvalidArgument)
		require.ErrorIs(t, config.SetMemoryFraction(math.NaN()), tf.InvalidArgument)
		require.ErrorIs(t, config.SetVirtualDevices(gpus[0], []config.VirtualDevice{{MemoryLimitMB: 64}}), errors.ErrUnsupported)
		require.ErrorIs(t, config.SetVirtualDevices(physicalCPU, []config.VirtualDevice{{MemoryLimitMB: 64}}), tf.InvalidArgument)
		assertSendsPythons(t, "default")
	})
}

func TestWithoutGrowthTensorFlowTakesNearlyAll(t *testing.T) {
	t.Parallel()
	withHostGPUs(t, func(gpus []config.PhysicalDevice) {
		require.NoError(t, negateOnGPU(t, 0, 1024, nil))
		sizes := tftest.GPULog(t).Allocations(0)
		require.Len(t, sizes, 1)
		assert.Greater(t, sizes[0], int64(hostgpu.MemoryBytes*7/10))
		t.Log(sizes)

		require.NoError(t, config.SetMemoryGrowth(gpus[0], false))
		require.ErrorContains(t, config.SetMemoryGrowth(gpus[0], true), "frozen by their first use, for a session")
		require.ErrorIs(t, config.SetVisibleDevices(nil, "GPU"), tf.FailedPrecondition)
		err := negateOnGPU(t, 0, 1024, &tfpb.ConfigProto{GpuOptions: &tfpb.GPUOptions{AllowGrowth: true}})
		require.ErrorIs(t, err, tf.FailedPrecondition)
		require.ErrorContains(t, err, "allow_growth true, but the first use, for a session or SavedModel, froze it as false")
		require.Error(t, negateOnGPU(t, 0, 1024, &tfpb.ConfigProto{DeviceCount: map[string]int32{"GPU": 0}}), "a session may do without GPUs")
		require.NoError(t, negateOnGPU(t, 0, 1024, &tfpb.ConfigProto{DeviceCount: map[string]int32{"GPU": 1}}))
		require.ErrorContains(t, negateOnGPU(t, 1, 1024, &tfpb.ConfigProto{DeviceCount: map[string]int32{"GPU": 1}}), "GPU:1")
		assertSendsPythons(t, "no growth")
	})
}

func TestWithGrowthTensorFlowTakesLittle(t *testing.T) {
	t.Parallel()
	withHostGPUs(t, func(gpus []config.PhysicalDevice) {
		require.NoError(t, config.SetMemoryGrowth(gpus[0], true))
		require.ErrorContains(t, negateOnGPU(t, 0, 1024, nil), "memory growth differs")
		require.NoError(t, config.SetMemoryGrowth(gpus[1], true), "a refused use freezes nothing")
		require.NoError(t, negateOnGPU(t, 0, 1024, nil))
		assert.Equal(t, []int64{2 * mebibyte}, tftest.GPULog(t).Allocations(0))
		assertSendsPythons(t, "growth")
	})
}

func TestFirstCallersGPUOptionsHoldForAll(t *testing.T) {
	t.Parallel()
	withHostGPUs(t, func(gpus []config.PhysicalDevice) {
		visible := func(list string) *tfpb.ConfigProto {
			return &tfpb.ConfigProto{GpuOptions: &tfpb.GPUOptions{AllowGrowth: true, VisibleDeviceList: list}}
		}
		require.ErrorIs(t, negateOnGPU(t, 0, 1024, visible("7")), tf.InvalidArgument)
		require.NoError(t, negateOnGPU(t, 0, 1024, visible("1")))
		require.NoError(t, negateOnGPU(t, 0, 1024, visible("1")))
		require.NoError(t, negateOnGPU(t, 0, 1024, nil))
		require.ErrorContains(t, negateOnGPU(t, 0, 1024, visible("0")), "visible_device_list")
		assert.Empty(t, tftest.GPULog(t).On(0))
		assert.Equal(t, []int64{2 * mebibyte}, tftest.GPULog(t).Allocations(1))

		growth, err := config.MemoryGrowth(gpus[1])
		require.NoError(t, err)
		assert.True(t, growth)
		require.NoError(t, config.SetVisibleDevices(gpus[1:], "GPU"))
		assertSendsPythons(t, "second alone with growth")
	})
}

func TestHiddenDeviceIsNeverTouched(t *testing.T) {
	t.Parallel()
	withHostGPUs(t, func(gpus []config.PhysicalDevice) {
		require.NoError(t, config.SetVisibleDevices(gpus[1:], "GPU"))
		require.NoError(t, config.SetMemoryGrowth(gpus[1], true))
		require.ErrorContains(t, negateOnGPU(t, 0, 1024, &tfpb.ConfigProto{GpuOptions: &tfpb.GPUOptions{VisibleDeviceList: "0"}}), "package config has set")
		require.NoError(t, negateOnGPU(t, 0, 1024, &tfpb.ConfigProto{DeviceCount: map[string]int32{"GPU": 8}}))
		model, err := tf.LoadSavedModel(tftest.Fixture("affine"), nil, nil)
		require.NoError(t, err)
		defer model.Close()
		eager, err := tf.NewContext(nil)
		require.NoError(t, err)
		defer eager.Close()
		for _, list := range []func() ([]tf.Device, error){model.Session.ListDevices, eager.ListDevices} {
			devices, err := list()
			require.NoError(t, err)
			assert.Len(t, devices, 2)
		}
		visible, err := config.VisibleDevices("GPU")
		require.NoError(t, err)
		assert.Equal(t, gpus[1:], visible)
		assert.Empty(t, tftest.GPULog(t).On(0))
		assert.NotEmpty(t, tftest.GPULog(t).Allocations(1))
		assertSendsPythons(t, "second alone with growth")
	})
}

func TestAllGPUsHidden(t *testing.T) {
	t.Parallel()
	withHostGPUs(t, func([]config.PhysicalDevice) {
		require.NoError(t, config.SetVisibleDevices(nil, "GPU"))
		logical, err := config.ListLogicalDevices("GPU")
		require.NoError(t, err)
		assert.Empty(t, logical)
		require.ErrorContains(t, negateOnGPU(t, 0, 1024, &tfpb.ConfigProto{DeviceCount: map[string]int32{"GPU": 1}}), "hidden")
		assert.Empty(t, tftest.GPULog(t))
		assertSendsPythons(t, "none visible")
	})
}

// TensorFlow waits 10 s for memory before it gives up, while the other tests run.
func TestMemoryLimitHolds(t *testing.T) {
	t.Parallel()
	withHostGPUs(t, func([]config.PhysicalDevice) {
		const limit = 16 * mebibyte
		require.NoError(t, config.SetMemoryFraction(float64(limit)/hostgpu.MemoryBytes))
		logical, err := config.ListLogicalDevices("GPU")
		require.NoError(t, err)
		assert.Equal(t, config.LogicalDevice{Name: "/device:GPU:1", Type: "GPU", MemoryLimit: limit}, logical[1])
		require.NoError(t, negateOnGPU(t, 0, limit/4, nil))
		require.Error(t, negateOnGPU(t, 0, 2*limit, nil))
		assert.Equal(t, []int64{limit}, tftest.GPULog(t).Allocations(0))
		require.ErrorContains(t, config.SetMemoryFraction(0.5), "logical devices")
	})
}

func TestEnvironmentThatOverridesGrowthIsAnError(t *testing.T) {
	t.Parallel()
	withHostGPUs(t, func(gpus []config.PhysicalDevice) {
		require.ErrorContains(t, config.SetMemoryGrowth(gpus[0], false), "TF_FORCE_GPU_ALLOW_GROWTH")
		growth, err := config.MemoryGrowth(gpus[0])
		require.NoError(t, err)
		assert.True(t, growth)
		require.NoError(t, negateOnGPU(t, 0, 1024, nil))
		assert.Equal(t, []int64{2 * mebibyte}, tftest.GPULog(t).Allocations(0))
		require.NoError(t, config.SetMemoryGrowth(gpus[0], true))
	}, "TF_FORCE_GPU_ALLOW_GROWTH=true")
}

func TestVirtualCPUsAndNoGPU(t *testing.T) {
	t.Parallel()
	isChild, output := tftest.InChild(t, "CUDA_VISIBLE_DEVICES=-1")
	if !isChild {
		assert.Contains(t, output, "GPU options, which have no effect")
		return
	}
	require.ErrorContains(t, config.SetMemoryFraction(0.5), "no GPU")
	parts := make([]config.VirtualDevice, 3)
	require.NoError(t, config.SetVirtualDevices(physicalCPU, parts))
	model, err := tf.LoadSavedModel(tftest.Fixture("affine"), nil, optionsWith(t, &tfpb.ConfigProto{GpuOptions: &tfpb.GPUOptions{AllowGrowth: true}}))
	require.NoError(t, err)
	defer model.Close()
	devices, err := model.Session.ListDevices()
	require.NoError(t, err)
	assert.Len(t, devices, 3)
	got, err := config.VirtualDevices(physicalCPU)
	require.NoError(t, err)
	require.NoError(t, config.SetVirtualDevices(physicalCPU, got))
	require.ErrorIs(t, config.SetVirtualDevices(physicalCPU, parts[:2]), tf.FailedPrecondition)
}
