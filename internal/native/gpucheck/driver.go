package gpucheck

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/tflow-go/tflow/internal/native/capi"
)

const envVisibleDevices = "CUDA_VISIBLE_DEVICES"

// The driver's result codes that have a known remedy.
const (
	resultStubLibrary    = 34
	resultNoDevice       = 100
	resultInvalidDevice  = 101
	resultDriverMismatch = 803
	resultNoCompat       = 804
)

// Driver is the state of NVIDIA's driver.
type Driver struct {
	found capi.CUDADriver
	err   error
}

// ProbeDriver examines NVIDIA's driver. It needs no TensorFlow library.
func ProbeDriver() Driver {
	found, err := capi.ProbeCUDADriver()
	return Driver{found, err}
}

// String says on one line what the driver offers, or what is wrong with it.
func (d Driver) String() string {
	switch {
	case errors.Is(d.err, errors.ErrUnsupported):
		return "not checked: this program was built without cgo"
	case d.err != nil:
		return fmt.Sprintf("none (%v)", d.err)
	case len(d.found.Devices) == 0:
		return d.problem(0)
	}
	return fmt.Sprintf("supports CUDA %s, and sees %s", d.found.Version, strings.Join(d.found.Devices, ", "))
}

// problem says why the driver offers no GPU to a CUDA runtime, or returns "". A needed version of 0 is unknown.
func (d Driver) problem(needed capi.CUDAVersion) string {
	const inContainer = "in a container, pass the GPU in, as with `docker run --gpus all`"
	visible, restricted := os.LookupEnv(envVisibleDevices)
	result := d.found.Result
	noDevice := result == resultNoDevice || result == 0 && len(d.found.Devices) == 0
	switch {
	case d.err != nil:
		return fmt.Sprintf("no NVIDIA driver is installed (%v); install one, or, %s", d.err, inContainer)
	case result == resultStubLibrary:
		return "libcuda.so.1 is the CUDA toolkit's stub, not a driver; take its stubs folder off LD_LIBRARY_PATH"
	case result == resultDriverMismatch || result == resultNoCompat:
		return fmt.Sprintf("libcuda.so.1 does not match NVIDIA's kernel module (%s); "+
			"reboot if the driver was upgraded, and take any cuda/compat folder off the library path", d.result())
	case restricted && (noDevice || result == resultInvalidDevice):
		return fmt.Sprintf("%s=%q leaves the NVIDIA driver no GPU; unset it, or list GPUs that `nvidia-smi -L` shows", envVisibleDevices, visible)
	case noDevice:
		return "the NVIDIA driver finds no GPU; check `nvidia-smi`, or, " + inContainer
	case result != 0:
		return fmt.Sprintf("the NVIDIA driver does not start (%s); check `nvidia-smi`, and access to /dev/nvidia*", d.result())
	case d.found.Version.Major() < needed.Major(): // Within a major version, an older driver will do.
		return fmt.Sprintf("the NVIDIA driver is too old: it supports CUDA %s, and this TensorFlow needs CUDA %d; upgrade the driver",
			d.found.Version, needed.Major())
	}
	return ""
}

func (d Driver) result() string {
	return strings.TrimSpace(fmt.Sprintf("error %d %s", d.found.Result, d.found.ResultName))
}
