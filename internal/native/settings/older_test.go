package settings

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tflow-go/tflow/internal/native/capi"
	"github.com/tflow-go/tflow/third_party/tfpb"
)

func TestOlderRuntimesGetListsThatTheyCanParse(t *testing.T) {
	const refused = "refused"
	for _, c := range []struct {
		version, gpus, plugins string
		growth                 bool
		wantGPUs, wantPlugins  string
	}{
		{"2.19.1", "1", "GPU:1,XPU:0", false, "1", "GPU:1,XPU:0"},
		{"2.18.0", "1,0", "GPU:1,GPU:0", false, "1,0", "1,0"},
		{"2.18.0", "1", "XPU:0", true, "1", "0"},
		{"2.18.0", "", "XPU:1,NPU:1", false, "", "1"},
		{"2.18.0", "", "XPU:0,XPU:1,NPU:0", false, "", ""},
		{"2.18.0", "", "XPU:0,NPU:1", false, refused, refused},
		{"2.15.0", "", "XPU:1", true, "1", "1"},
		{"2.15.0", "0", "XPU:0,XPU:1", false, "", ""},
		{"2.15.0", "1", "", false, "1", ""},
		{"2.15.0", "1", "XPU:0", false, refused, refused},
		{"2.8.0", "0", "XPU:0", true, refused, refused},
	} {
		config := &tfpb.ConfigProto{
			GpuOptions:             &tfpb.GPUOptions{VisibleDeviceList: c.gpus},
			PluggableDeviceOptions: &tfpb.GPUOptions{VisibleDeviceList: c.plugins, AllowGrowth: c.growth},
		}
		err := adaptToOlderPlugins(&capi.Library{Version: c.version}, []Device{{Type: "XPU", Pluggable: true}}, config)
		if c.wantGPUs == refused {
			require.ErrorIs(t, err, errors.ErrUnsupported, c)
			continue
		}
		require.NoError(t, err, c)
		assert.Equal(t, c.wantGPUs, config.GpuOptions.VisibleDeviceList, c)
		assert.Equal(t, c.wantPlugins, config.PluggableDeviceOptions.VisibleDeviceList, c)
	}
}
