package settings

import (
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/tflow-go/tflow/internal/native/capi"
	"github.com/tflow-go/tflow/internal/status"
	"github.com/tflow-go/tflow/third_party/tfpb"
)

// adaptToOlderPlugins rewrites a merged config for the plugins of older runtimes.
// Before 2.19 they take one list of bare indices, whatever their device type, and
// before 2.18 they read gpu_options, which they share with CUDA.
func adaptToOlderPlugins(library *capi.Library, all []Device, config *tfpb.ConfigProto) error {
	if !library.Before(2, 19) || len(devicesUnder(all, true)) == 0 {
		return nil
	}
	options, indices := config.PluggableDeviceOptions, map[string][]string{}
	for entry := range strings.SplitSeq(options.VisibleDeviceList, ",") {
		if kind, index, ok := strings.Cut(entry, ":"); ok {
			indices[kind] = append(indices[kind], index)
		}
	}
	shared := library.Before(2, 18) && len(indices) > 0
	if gpu := config.GpuOptions; shared && indices[GPU] == nil && gpu.VisibleDeviceList != "" {
		if gpu.AllowGrowth != options.AllowGrowth || len(gpu.GetExperimental().GetVirtualDevices()) > 0 {
			return status.Errorf(status.Unimplemented,
				"TensorFlow %s cannot give GPUs and a plugin's devices different memory settings; 2.18 can", library.Version)
		}
		indices[GPU] = strings.Split(gpu.VisibleDeviceList, ",")
	}
	list, ok := commonList(indices)
	if !ok {
		return status.Errorf(status.Unimplemented,
			"TensorFlow %s cannot make different indices visible for each type of device, as in %v; 2.19 can", library.Version, indices)
	}
	options.VisibleDeviceList = list
	if shared {
		proto.Merge(config.GpuOptions, options)
		config.GpuOptions.VisibleDeviceList = list
	}
	return nil
}

// commonList returns one visible_device_list for all device types, if there is
// one. The empty list works when each type wants only its first devices, since
// device_count then says how many.
func commonList(indices map[string][]string) (list string, ok bool) {
	var lists []string
	leading := true
	for _, ofType := range indices {
		lists = append(lists, strings.Join(ofType, ","))
		for i, index := range ofType {
			leading = leading && index == strconv.Itoa(i)
		}
	}
	if lists = slices.Compact(lists); len(lists) == 1 {
		return lists[0], true
	}
	return "", leading
}
