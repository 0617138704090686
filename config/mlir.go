package config

import (
	"os"
	"strconv"
	"strings"

	"github.com/tflow-go/tflow/internal/native/capi"
	"github.com/tflow-go/tflow/internal/native/settings"
	"github.com/tflow-go/tflow/internal/status"
)

// SetMLIRBridge turns the MLIR bridge, which translates graphs for XLA, on or
// off. Until then TensorFlow decides for each graph.
//
// It holds for later function calls in every eager context, and for sessions
// made later, unless their own ConfigProto chooses. It is an error if
// TF_XLA_FLAGS, which TensorFlow obeys first, says the opposite.
func SetMLIRBridge(enabled bool) error {
	for flag := range strings.FieldsSeq(os.Getenv("TF_XLA_FLAGS")) {
		name, value, _ := strings.Cut(flag, "=")
		on, err := strconv.ParseBool(value)
		if name == "--tf_mlir_enable_mlir_bridge" && (on || err != nil) != enabled {
			return status.Errorf(status.FailedPrecondition, "config: set MLIR bridge: %s in TF_XLA_FLAGS would override it", flag)
		}
	}
	settings.SetMLIRBridge(enabled)
	return nil
}

// SetMLIRGraphOptimization turns MLIR's optimisation of functions on or off. It
// is off by default, and reaches as far as [SetMLIRBridge] does. Turning it on
// matches [errors.ErrUnsupported] with a runtime that was built without it.
func SetMLIRGraphOptimization(enabled bool) error {
	if enabled {
		library, err := capi.Load()
		if err == nil && !capi.HasMLIRGraphOptimization() {
			err = status.Errorf(status.Unimplemented,
				"TensorFlow %s at %s lacks that pass; the runtime of `tflow install` has it", library.Version, library.Path)
		}
		if err != nil {
			return status.Wrapf(err, "config: set MLIR graph optimization")
		}
	}
	settings.SetMLIRGraphOptimization(enabled)
	return nil
}
