package config

import (
	"math"

	"github.com/tflow-go/tflow/internal/native/settings"
	"github.com/tflow-go/tflow/internal/status"
)

// VirtualDevice describes one of the logical devices into which a
// physical one is split. For a CPU, every field stays zero.
type VirtualDevice struct {
	// MemoryLimitMB is the device's memory in MiB. A GPU needs it.
	MemoryLimitMB int
	// Priority is that of the device's CUDA stream. A lower number runs first.
	Priority int
	// DeviceOrdinal orders the logical GPUs: those with a lower one get the lower numbers.
	DeviceOrdinal int
}

// SetVirtualDevices splits a CPU or GPU into logical devices. With
// one part, it limits a GPU's memory; with none, it undoes the split. TensorFlow
// cannot split a plugin's devices, so for those it returns errors.ErrUnsupported.
func SetVirtualDevices(device PhysicalDevice, parts []VirtualDevice) error {
	return status.Wrapf(settings.Change(func(p *settings.Process) error {
		d, _, err := findPhysical(device)
		switch {
		case err != nil:
			return err
		case len(parts) > settings.MaxDevices:
			return status.Errorf(status.InvalidArgument, "%d virtual devices are more than the limit of %d", len(parts), settings.MaxDevices)
		case len(parts) > 0 && d.Pluggable:
			return settings.ErrVirtualPlugin
		case len(parts) > 0 && p.Growth[d]:
			return errGrowthAndVirtual
		}
		delete(p.Virtual, d)
		for _, part := range parts {
			if err := part.check(d.Type); err != nil {
				return err
			}
			p.Virtual[d] = append(p.Virtual[d], settings.Virtual(part))
		}
		return nil
	}), "config: set virtual device configuration")
}

func (v VirtualDevice) check(deviceType string) error {
	switch {
	case deviceType == settings.CPU && v != VirtualDevice{}:
		return status.Errorf(status.InvalidArgument, "a virtual CPU has no memory limit, priority or ordinal")
	case deviceType == settings.CPU:
		return nil
	case deviceType != settings.GPU:
		return status.Errorf(status.Unimplemented, "TensorFlow cannot split a device of type %s", deviceType)
	case v.MemoryLimitMB <= 0 || v.DeviceOrdinal < 0 || max(v.MemoryLimitMB, v.DeviceOrdinal, v.Priority) > math.MaxInt32 || v.Priority < math.MinInt32:
		return status.Errorf(status.InvalidArgument, "a virtual GPU needs a memory limit above 0, an ordinal from 0, and numbers that fit 32 bits: %+v", v)
	}
	return nil
}

// VirtualDevices returns what [SetVirtualDevices] set, or nil.
func VirtualDevices(device PhysicalDevice) ([]VirtualDevice, error) {
	d, _, err := findPhysical(device)
	var parts []VirtualDevice
	for _, part := range settings.Current().Virtual[d] {
		parts = append(parts, VirtualDevice(part))
	}
	return parts, status.Wrapf(err, "config: get virtual device configuration")
}
