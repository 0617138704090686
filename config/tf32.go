package config

import (
	"github.com/tflow-go/tflow/internal/native/capi"
	"github.com/tflow-go/tflow/internal/status"
)

// SetTensorFloat32 says whether NVIDIA GPUs from Ampere on may round the float32
// inputs of matrix products and convolutions to 10 bits of mantissa, for speed.
// It is on by default, and may change at any time, but what XLA has already
// compiled keeps its precision.
func SetTensorFloat32(enabled bool) error {
	_, err := capi.Load()
	if err == nil {
		err = capi.SetTF32(enabled)
	}
	return status.Wrapf(err, "config: set TensorFloat-32")
}

// TensorFloat32 asks TensorFlow for the flag that [SetTensorFloat32] sets.
func TensorFloat32() (enabled bool, err error) {
	if _, err = capi.Load(); err == nil {
		enabled, err = capi.TF32()
	}
	return enabled, status.Wrapf(err, "config: read TensorFloat-32")
}
