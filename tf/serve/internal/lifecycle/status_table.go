package lifecycle

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
)

// A State is a stage in the life of a version.
type State string

// The states have the values of serve's State constants, which document them.
const (
	Loading   State = "LOADING"
	Available State = "AVAILABLE"
	Unloading State = "UNLOADING"
	Ended     State = "END"
)

// VersionStatus describes one version of a model.
type VersionStatus struct {
	Version int64
	State   State
	// Err is why the last load failed.
	Err error
}

// maxEndedVersions is how many versions that have ended are still reported.
const maxEndedVersions = 16

// A statusTable holds the state of each of a model's versions.
type statusTable struct {
	mu       sync.Mutex
	versions map[int64]statusEntry
	// problem is why the model's folder gives it no version to try.
	problem error
}

type statusEntry struct {
	VersionStatus
	// draining is the load that is being unloaded. By the time it ends, the same number may have been loaded again.
	draining *Version
}

func (t *statusTable) set(number int64, state State, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.put(statusEntry{VersionStatus: VersionStatus{number, state, err}})
}

// drain marks v as unloading, and returns the function that marks it as ended.
func (t *statusTable) drain(v *Version) (end func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.put(statusEntry{VersionStatus{Version: v.Number, State: Unloading}, v})
	return func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		if t.versions[v.Number].draining == v {
			t.put(statusEntry{VersionStatus: VersionStatus{Version: v.Number, State: Ended}})
		}
	}
}

func (t *statusTable) put(entry statusEntry) {
	t.versions[entry.Version] = entry
	if entry.State != Ended {
		return
	}
	ended := 0
	for _, number := range descending(t.versions) {
		if t.versions[number].State == Ended {
			ended++
			if ended > maxEndedVersions {
				delete(t.versions, number)
			}
		}
	}
}

func (t *statusTable) setProblem(err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.problem = err
}

// Statuses describes the versions, highest first.
func (m *Model) Statuses() []VersionStatus {
	t := &m.statuses
	t.mu.Lock()
	defer t.mu.Unlock()
	list := make([]VersionStatus, 0, len(t.versions))
	for _, number := range descending(t.versions) {
		list = append(list, t.versions[number].VersionStatus)
	}
	return list
}

// WhyNoVersion explains a model that has no version available.
func (m *Model) WhyNoVersion() error {
	t := &m.statuses
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.problem != nil {
		return t.problem
	}
	for _, number := range descending(t.versions) {
		if err := t.versions[number].Err; err != nil {
			return fmt.Errorf("version %d: %w", number, err)
		}
	}
	return errors.New("it is loading")
}

func descending[V any](versions map[int64]V) []int64 {
	numbers := slices.Sorted(maps.Keys(versions))
	slices.Reverse(numbers)
	return numbers
}
