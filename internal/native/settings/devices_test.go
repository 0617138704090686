package settings

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/tflow-go/tflow/internal/status"
	"github.com/tflow-go/tflow/third_party/tfpb"
)

// machine lists a CPU and two GPUs. CUDA's cannot be had here, so these tests stop at the message.
func machine(pluggable bool) []Device {
	return []Device{{"cpu", CPU, 0, false}, {"gpu0", GPU, 0, pluggable}, {"gpu1", GPU, 1, pluggable}}
}

func firstUse(p Process, all []Device, config *tfpb.ConfigProto) error {
	p = p.clone()
	fixed, err := p.freezeDevices(all, config)
	if err != nil {
		return err
	}
	return p.mergeDevices(all, fixed, config, "")
}

func TestConfigEqualsPythons(t *testing.T) {
	text, err := os.ReadFile("testdata/python_configs.json")
	require.NoError(t, err)
	var recorded map[string]json.RawMessage
	require.NoError(t, json.Unmarshal(text, &recorded))
	require.Len(t, recorded, 15)
	for name, message := range recorded {
		t.Run(name, func(t *testing.T) {
			kind, setting, _ := strings.Cut(name, "/")
			all := machine(kind == "plugin")
			cpu, first, second := all[0], all[1], all[2]
			process, ok := map[string]Process{
				"default":                  {},
				"growth":                   {Growth: map[Device]bool{first: true, second: true}},
				"no growth":                {Growth: map[Device]bool{first: false, second: false}},
				"second alone with growth": {Hidden: map[Device]bool{first: true}, Growth: map[Device]bool{second: true}},
				"none visible":             {Hidden: map[Device]bool{first: true, second: true}},
				"three CPUs":               {Virtual: map[Device][]Virtual{cpu: make([]Virtual, 3)}},
				"limit":                    {Virtual: map[Device][]Virtual{second: {{64, 0, 0}}}},
				"split":                    {Virtual: map[Device][]Virtual{first: {{64, 0, 0}, {128, 0, 0}}}},
				"ranked":                   {Virtual: map[Device][]Virtual{first: {{64, -1, 1}, {128, 0, 0}}, second: {{32, 0, 0}}}},
			}[setting]
			require.True(t, ok)
			want, got := &tfpb.ConfigProto{}, &tfpb.ConfigProto{}
			require.NoError(t, protojson.Unmarshal(message, want))
			if setting == "three CPUs" {
				// Python adds an empty split for each GPU, which means no split, and for it drops memory growth.
				assert.Len(t, want.GpuOptions.Experimental.VirtualDevices, 2)
				want.GpuOptions.Experimental.VirtualDevices = nil
			}
			require.NoError(t, firstUse(process, all, got))
			assert.True(t, proto.Equal(want, got), "want %v\ngot  %v", want, got)
		})
	}
}

func TestVirtualGPUsAndACallersOptions(t *testing.T) {
	all := machine(false)
	split := func(limits ...float32) *tfpb.ConfigProto {
		return &tfpb.ConfigProto{GpuOptions: &tfpb.GPUOptions{VisibleDeviceList: "1", Experimental: &tfpb.GPUOptions_Experimental{
			VirtualDevices: []*tfpb.GPUOptions_Experimental_VirtualDevices{{MemoryLimitMb: limits}},
		}}}
	}
	config := split(1, 2, 3)
	require.NoError(t, firstUse(Process{}, all, config))
	assert.EqualValues(t, 3, config.DeviceCount[GPU])

	limited := Process{Hidden: map[Device]bool{all[1]: true}, Virtual: map[Device][]Virtual{all[2]: {{MemoryLimitMB: 64}}}}
	require.NoError(t, firstUse(limited, all, split(64)))
	require.ErrorContains(t, firstUse(limited, all, split(128)), "virtual_devices")
	require.ErrorIs(t, firstUse(Process{Fraction: 0.5}, all, split(64)), status.InvalidArgument)
}
