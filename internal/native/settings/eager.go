package settings

import (
	"sync/atomic"

	"github.com/tflow-go/tflow/internal/native/capi"
	"github.com/tflow-go/tflow/third_party/tfpb"
)

// These settings never freeze: every eager op reads them as it starts.
var (
	// Async makes every eager context queue its ops.
	Async atomic.Bool
	// Placement is nil until a policy is chosen.
	Placement atomic.Pointer[capi.PlacementPolicy]
)

// MLIR holds the MLIR switches. Its zero value leaves both to TensorFlow.
type MLIR struct {
	Bridge            tfpb.ConfigProto_Experimental_MlirBridgeRollout
	GraphOptimization bool
}

var (
	mlirBridge            atomic.Int32
	mlirGraphOptimization atomic.Bool
)

// SetMLIRBridge sets the bridge's switch.
func SetMLIRBridge(enabled bool) {
	rollout := tfpb.ConfigProto_Experimental_MLIR_BRIDGE_ROLLOUT_DISABLED
	if enabled {
		rollout = tfpb.ConfigProto_Experimental_MLIR_BRIDGE_ROLLOUT_ENABLED
	}
	mlirBridge.Store(int32(rollout))
}

// SetMLIRGraphOptimization sets the optimisation pass's switch.
func SetMLIRGraphOptimization(enabled bool) { mlirGraphOptimization.Store(enabled) }

// CurrentMLIR returns the switches as they stand.
func CurrentMLIR() MLIR {
	return MLIR{tfpb.ConfigProto_Experimental_MlirBridgeRollout(mlirBridge.Load()), mlirGraphOptimization.Load()}
}

// MLIROf reads the MLIR switches from a config.
func MLIROf(config *tfpb.ConfigProto) MLIR {
	e := config.GetExperimental()
	m := MLIR{e.GetMlirBridgeRollout(), e.GetEnableMlirGraphOptimization()}
	if m.Bridge == 0 && e.GetEnableMlirBridge() {
		m.Bridge = tfpb.ConfigProto_Experimental_MLIR_BRIDGE_ROLLOUT_ENABLED
	}
	return m
}

// Or returns m, with fallback's value for each switch that m leaves unset.
func (m MLIR) Or(fallback MLIR) MLIR {
	if m.Bridge == 0 {
		m.Bridge = fallback.Bridge
	}
	m.GraphOptimization = m.GraphOptimization || fallback.GraphOptimization
	return m
}

// Apply sets a config's MLIR switches to those of m.
func (m MLIR) Apply(config *tfpb.ConfigProto) {
	if MLIROf(config) == m {
		return
	}
	if config.Experimental == nil {
		config.Experimental = &tfpb.ConfigProto_Experimental{}
	}
	config.Experimental.MlirBridgeRollout = m.Bridge
	config.Experimental.EnableMlirBridge = m.Bridge == tfpb.ConfigProto_Experimental_MLIR_BRIDGE_ROLLOUT_ENABLED
	config.Experimental.EnableMlirGraphOptimization = m.GraphOptimization
}

// addMLIR gives a config the process's value for each MLIR switch that it leaves unset.
func addMLIR(config *tfpb.ConfigProto) { MLIROf(config).Or(CurrentMLIR()).Apply(config) }
