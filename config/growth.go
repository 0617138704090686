package config

import (
	"slices"

	"github.com/tflow-go/tflow/internal/native/settings"
	"github.com/tflow-go/tflow/internal/status"
)

var errGrowthAndVirtual = status.Errorf(status.InvalidArgument, "a device cannot have both memory growth and virtual devices")

// SetMemoryGrowth makes TensorFlow take a GPU's memory as it needs it, instead
// of nearly all at once. It never gives any back. All visible GPUs must agree
// by the time of the first use.
func SetMemoryGrowth(device PhysicalDevice, enable bool) error {
	return status.Wrapf(settings.Change(func(p *settings.Process) error {
		d, _, err := findPhysical(device)
		switch {
		case err != nil:
			return err
		case !d.HasOwnMemory():
			return status.Errorf(status.InvalidArgument, "%s is neither a GPU nor a plugin's device", d.Name)
		case enable && p.Virtual[d] != nil:
			return errGrowthAndVirtual
		}
		p.Growth[d] = enable
		return d.CheckGrowth(enable)
	}), "config: set memory growth")
}

// MemoryGrowth reports whether a device's memory is taken as needed, be that
// by [SetMemoryGrowth], the first use's ConfigProto, the environment or a plugin.
func MemoryGrowth(device PhysicalDevice) (bool, error) {
	d, _, err := findPhysical(device)
	if err != nil || !d.HasOwnMemory() {
		return false, status.Wrapf(err, "config: get memory growth")
	}
	if by, growth := d.ForcedGrowth(); by != "" {
		return growth, nil
	}
	return settings.Current().Growth[d], nil
}

// SetMemoryFraction limits TensorFlow to a share of each GPU's total memory,
// above 0 and at most 1. Unlike virtual devices, it works on a plugin's devices
// and together with memory growth. It is an error if there is no GPU.
func SetMemoryFraction(fraction float64) error {
	return status.Wrapf(settings.Change(func(p *settings.Process) error {
		if valid := fraction > 0 && fraction <= 1; !valid {
			return status.Errorf(status.InvalidArgument, "%v is not above 0 and at most 1", fraction)
		}
		all, err := settings.PhysicalDevices()
		if err == nil && !slices.ContainsFunc(all, settings.Device.HasOwnMemory) {
			return status.Errorf(status.FailedPrecondition, "TensorFlow sees no GPU")
		}
		p.Fraction = fraction
		return err
	}), "config: set memory fraction")
}
