package settings

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tflow-go/tflow/internal/status"
	"github.com/tflow-go/tflow/third_party/tfpb"
)

// deviceConfig translates the settings into the device counts and options of a ConfigProto.
func (p Process) deviceConfig(all []Device) (*tfpb.ConfigProto, error) {
	config := &tfpb.ConfigProto{DeviceCount: map[string]int32{GPU: 0}}
	for _, device := range all {
		count := max(len(p.Virtual[device]), 1)
		if p.Hidden[device] {
			count = 0
		}
		config.DeviceCount[device.Type] += int32(count)
	}
	var err error
	if config.GpuOptions, err = p.options(all, false); err != nil {
		return nil, err
	}
	config.PluggableDeviceOptions, err = p.options(all, true)
	return config, err
}

// devicesUnder returns the devices that a ConfigProto's gpu_options applies to or,
// if pluggable is set, those that its pluggable_device_options applies to.
func devicesUnder(all []Device, pluggable bool) []Device {
	return slices.DeleteFunc(slices.Clone(all), func(d Device) bool {
		return pluggable && !d.Pluggable || !pluggable && d.Type != GPU
	})
}

// options builds gpu_options or, if pluggable is set, pluggable_device_options.
func (p Process) options(all []Device, pluggable bool) (*tfpb.GPUOptions, error) {
	options := &tfpb.GPUOptions{PerProcessGpuMemoryFraction: p.Fraction, Experimental: &tfpb.GPUOptions_Experimental{}}
	visible := slices.DeleteFunc(devicesUnder(all, pluggable), func(d Device) bool { return p.Hidden[d] })
	var list []string
	for _, device := range visible {
		list = append(list, device.listEntry(pluggable))
		options.AllowGrowth = p.Growth[device]
		if p.Growth[device] != p.Growth[visible[0]] {
			return nil, status.Errorf(status.InvalidArgument,
				"memory growth differs between %s and %s; set it alike on all visible devices", visible[0].Name, device.Name)
		}
	}
	options.VisibleDeviceList = strings.Join(list, ",")
	if !pluggable {
		options.Experimental.VirtualDevices = p.virtualDevices(visible)
	}
	return options, nil
}

// virtualDevices returns an entry for each visible GPU, or nil if no GPU is split.
// TensorFlow wants a priority on every virtual device or on none, and likewise an ordinal.
func (p Process) virtualDevices(visible []Device) []*tfpb.GPUOptions_Experimental_VirtualDevices {
	var used Virtual
	for _, device := range visible {
		for _, v := range p.Virtual[device] {
			used = Virtual{v.MemoryLimitMB, cmp.Or(used.Priority, v.Priority), cmp.Or(used.DeviceOrdinal, v.DeviceOrdinal)}
		}
	}
	if used == (Virtual{}) {
		return nil
	}
	var entries []*tfpb.GPUOptions_Experimental_VirtualDevices
	for _, device := range visible {
		entry := &tfpb.GPUOptions_Experimental_VirtualDevices{}
		for _, v := range p.Virtual[device] {
			entry.MemoryLimitMb = append(entry.MemoryLimitMb, float32(v.MemoryLimitMB))
			if used.Priority != 0 {
				entry.Priority = append(entry.Priority, int32(v.Priority))
			}
			if used.DeviceOrdinal != 0 {
				entry.DeviceOrdinal = append(entry.DeviceOrdinal, int32(v.DeviceOrdinal))
			}
		}
		entries = append(entries, entry)
	}
	return entries
}
