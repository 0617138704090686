package config

import (
	"slices"

	"github.com/tflow-go/tflow/internal/native/capi"
	"github.com/tflow-go/tflow/internal/native/settings"
	"github.com/tflow-go/tflow/internal/status"
)

// PlacementPolicy says what an eager op does with an input that is on another device.
type PlacementPolicy int

// The placement policies.
const (
	// PlacementSilent copies the input. It is the default.
	PlacementSilent PlacementPolicy = iota
	// PlacementWarn copies the input, and logs a warning.
	PlacementWarn
	// PlacementSilentForInt32 copies an int32 input, and fails the op for any other.
	PlacementSilentForInt32
	// PlacementExplicit fails the op.
	PlacementExplicit
)

var nativePolicies = []capi.PlacementPolicy{
	PlacementSilent:         capi.PlaceSilent,
	PlacementWarn:           capi.PlaceWarn,
	PlacementSilentForInt32: capi.PlaceSilentForInt32,
	PlacementExplicit:       capi.PlaceExplicit,
}

// SetDevicePolicy sets the policy of the eager ops that start from now on, in
// every goroutine and context. Functions and sessions always copy.
func SetDevicePolicy(policy PlacementPolicy) error {
	if policy < 0 || int(policy) >= len(nativePolicies) {
		return status.Errorf(status.InvalidArgument, "config: set device policy: %d is not from PlacementSilent to PlacementExplicit", policy)
	}
	settings.Placement.Store(&nativePolicies[policy])
	return nil
}

// DevicePolicy returns the policy in force.
func DevicePolicy() PlacementPolicy {
	if native := settings.Placement.Load(); native != nil {
		return PlacementPolicy(slices.Index(nativePolicies, *native))
	}
	return PlacementSilent
}

// SetSynchronousExecution says whether an eager op returns only once it has
// run, as it does by default. It holds from now on for every goroutine and
// context, except that a context made with the Async option stays asynchronous.
//
// Ops keep their order: a synchronous op first waits for those queued in its
// context. If one of them failed, so does it, until the context's Wait.
func SetSynchronousExecution(enabled bool) { settings.Async.Store(!enabled) }

// SynchronousExecution returns the mode that [SetSynchronousExecution] sets.
func SynchronousExecution() bool { return !settings.Async.Load() }
