package lifecycle

import (
	"maps"
	"slices"

	"github.com/tflow-go/tflow/internal/status"
	"github.com/tflow-go/tflow/tf/serve/internal/errs"
)

// A Selector chooses among a model's available versions. The zero value chooses the highest.
type Selector struct {
	By      SelectBy
	Version int64
	Label   string
}

// SelectBy says which field of a Selector applies.
type SelectBy int8

// The ways to choose a version.
const (
	ByLatest SelectBy = iota
	ByVersion
	ByLabel
)

// routes are what a model serves at one moment. They are replaced whole, and never changed.
type routes struct {
	latest   *Version
	versions map[int64]*Version
	// labels has a nil for a label whose version is not available.
	labels      map[string]*Version
	maxInFlight int64
}

// Available returns the versions that take calls, to read only.
func (m *Model) Available() map[int64]*Version { return m.routes.Load().versions }

// Pick returns the selected version, to be described but not called: it may be
// unloaded at any time. It counts as no call, so it works under overload too.
func (m *Model) Pick(selector Selector) (*Version, error) { return m.pick(selector, m.routes.Load()) }

// Acquire returns the selected version, which stays loaded until [Version.Release].
// It fails if the version has as many calls as the model's MaxInFlight.
func (m *Model) Acquire(selector Selector) (*Version, error) {
	for {
		r := m.routes.Load()
		v, err := m.pick(selector, r)
		if err != nil {
			return nil, err
		}
		calls := v.calls.Add(1)
		if calls <= r.maxInFlight {
			return v, nil
		}
		v.Release()
		if calls < retired {
			return nil, errs.Overloadedf("version %d has %d calls in flight, which is its limit", v.Number, r.maxInFlight)
		}
		// A version is retired only after newer routes are out, so the next round finds its successor.
	}
}

func (m *Model) pick(selector Selector, r *routes) (*Version, error) {
	if r.latest == nil {
		return nil, status.Errorf(status.NotFound, "no version is available: %s", m.WhyNoVersion().Error())
	}
	switch selector.By {
	case ByVersion:
		if v := r.versions[selector.Version]; v != nil {
			return v, nil
		}
		return nil, status.Errorf(status.NotFound, "version %d is not available; %v are", selector.Version, slices.Sorted(maps.Keys(r.versions)))
	case ByLabel:
		v, known := r.labels[selector.Label]
		switch {
		case !known:
			return nil, errs.Invalidf("there is no label %.100q; the labels are %q", selector.Label, slices.Sorted(maps.Keys(r.labels)))
		case v == nil:
			return nil, status.Errorf(status.NotFound, "the version of the label %q is not available", selector.Label)
		}
		return v, nil
	}
	return r.latest, nil
}
