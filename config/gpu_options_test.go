package config_test

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/tflow-go/tflow/config"
	"github.com/tflow-go/tflow/internal/dev/hostgpu"
	"github.com/tflow-go/tflow/internal/dev/tftest"
	"github.com/tflow-go/tflow/internal/native/capi"
	"github.com/tflow-go/tflow/internal/native/settings"
	"github.com/tflow-go/tflow/tf"
	"github.com/tflow-go/tflow/third_party/tfpb"
)

// CUDA reads gpu_options. So do the plugins of TensorFlow 2.15, which makes
// that the one runtime on which the message can be tested with no GPU.
func TestPluginObeysGPUOptions(t *testing.T) {
	t.Parallel()
	const limit, decoyLimit = 16 * mebibyte, 64 * mebibyte
	for name, test := range map[string]struct {
		growth bool
		want   int64
	}{"with growth": {true, 2 * mebibyte}, "without growth": {false, limit}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			withHostGPUs(t, func(gpus []config.PhysicalDevice) {
				require.NoError(t, config.SetVisibleDevices(gpus[1:], "GPU"))
				require.NoError(t, config.SetMemoryGrowth(gpus[1], test.growth))
				require.NoError(t, config.SetMemoryFraction(float64(limit)/hostgpu.MemoryBytes))
				sent, err := settings.Resolve(nil, "a test")
				require.NoError(t, err)

				// The other message contradicts every setting, so the outcome shows which one was read.
				sent.PluggableDeviceOptions = &tfpb.GPUOptions{
					VisibleDeviceList: "0", AllowGrowth: !test.growth, PerProcessGpuMemoryFraction: float64(decoyLimit) / hostgpu.MemoryBytes,
				}
				got := allocateOnTheOnlyDevice(t, sent).MemoryLimit
				if got == decoyLimit {
					tftest.RuntimeLacks(t, "plugins that read gpu_options: they read pluggable_device_options")
				}
				assert.EqualValues(t, limit, got)
				assert.Empty(t, tftest.GPULog(t).On(0))
				assert.Equal(t, []int64{test.want}, tftest.GPULog(t).Allocations(1))
			})
		})
	}
}

func TestPluginOfAnotherTypeObeysItsSettings(t *testing.T) {
	t.Parallel()
	if isChild, _ := tftest.InGPUChild(t); !isChild {
		return
	}
	code, err := os.ReadFile(tftest.GPUPlugin(t))
	require.NoError(t, err)
	renamed := filepath.Join(t.TempDir(), "libxpu.so")
	require.NoError(t, os.WriteFile(renamed, bytes.ReplaceAll(code, []byte("GPU\x00"), []byte("XPU\x00")), 0o600))
	require.NoError(t, config.LoadDevicePlugin(renamed))
	xpus, err := config.ListPhysicalDevices("XPU")
	require.NoError(t, err)
	require.Len(t, xpus, hostgpu.Devices)
	require.NoError(t, config.SetVisibleDevices(xpus[1:], "XPU"))
	require.NoError(t, config.SetMemoryGrowth(xpus[1], true))
	sent, err := settings.Resolve(nil, "a test")
	require.NoError(t, err)
	assert.Equal(t, "XPU", allocateOnTheOnlyDevice(t, sent).Type)
	assert.Empty(t, tftest.GPULog(t).On(0))
	assert.Equal(t, []int64{2 * mebibyte}, tftest.GPULog(t).Allocations(1))
}

// allocateOnTheOnlyDevice gives TensorFlow a config as it stands, and copies a few bytes to the device after the CPU.
func allocateOnTheOnlyDevice(t *testing.T, message *tfpb.ConfigProto) capi.Device {
	t.Helper()
	serialized, err := proto.Marshal(message)
	require.NoError(t, err)
	eager, err := capi.NewContext(serialized)
	require.NoError(t, err)
	defer eager.Delete()
	devices, err := eager.Devices()
	require.NoError(t, err)
	require.Len(t, devices, 2)

	info, err := capi.AllocateTensor(int32(tf.Float), []int64{1}, 4)
	require.NoError(t, err)
	defer info.Tensor.Delete()
	onHost, err := capi.NewTensorHandle(info.Tensor)
	require.NoError(t, err)
	defer onHost.Delete()
	copied, err := onHost.CopyToDevice(eager, devices[1].Name)
	require.NoError(t, err)
	copied.Delete()
	return devices[1]
}
