package serve

import "github.com/tflow-go/tflow/tf/serve/internal/lifecycle"

// A State is a stage in the life of a version. Its value is TensorFlow Serving's name for it.
type State string

// The states. Only an Available version takes calls. One that failed to load has Ended, with an error.
const (
	Loading   State = "LOADING"
	Available State = "AVAILABLE"
	Unloading State = "UNLOADING"
	Ended     State = "END"
)

// ErrLoadAbandoned is in the [VersionStatus] of a version that has used up [ServerOptions.MaxLoadAttempts].
var ErrLoadAbandoned = lifecycle.ErrLoadAbandoned

// VersionStatus describes one version of a model.
type VersionStatus struct {
	Version int64
	State   State
	// Err is why the last load failed. If the version is Available, that was a
	// load of changed files or settings, and the earlier load still serves.
	Err error
}

func versionStatusesOf(statuses []lifecycle.VersionStatus) []VersionStatus {
	list := make([]VersionStatus, len(statuses))
	for i, s := range statuses {
		list[i] = VersionStatus{Version: s.Version, State: State(s.State), Err: s.Err}
	}
	return list
}
