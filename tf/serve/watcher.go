package serve

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/tflow-go/tflow/internal/status"
)

// A watcher is the goroutine that loads and unloads one model's versions.
type watcher struct {
	*model
	server *Server
	loaded map[int64]*version

	// The rest describes the look in progress, and what the one before it left.
	config              *ModelConfig
	folders             map[int64]string
	unsettled           bool
	sightings, previous map[int64]*sighting
	warned, wasWarned   map[string]bool
}

// A sighting is a version's folder in one state, which is not the state that is loaded.
type sighting struct {
	stamp    stamp
	config   *ModelConfig
	since    time.Time
	failedAt time.Time
}

// look brings the loaded versions in line with the folder, as far as they load.
func (w *watcher) look(ctx context.Context) {
	w.config, w.unsettled = w.model.config.Load(), false
	w.sightings, w.previous = map[int64]*sighting{}, w.sightings
	w.warned, w.wasWarned = map[string]bool{}, w.warned
	var err error
	if w.folders, err = listVersions(w.config.BasePath, w.warn); err != nil {
		w.ledger.setProblem(err)
		w.warn(err.Error())
		for _, v := range w.loaded {
			v.missingSince = time.Time{}
		}
		w.publish()
		return
	}
	w.ledger.setProblem(nil)
	w.publish() // A label whose version is there need not wait for other loads.

	var keep map[int64]bool
	switch policy := w.config.Versions; {
	case len(policy.Specific) > 0:
		keep = w.serveSpecific(ctx, policy.Specific)
	case policy.All:
		keep = w.serveHighest(ctx, len(w.folders)+len(w.loaded), false)
	default:
		keep = w.serveHighest(ctx, max(policy.Latest, 1), true)
	}
	if len(keep) == 0 {
		return // Nothing that is wanted loads, so what is loaded stays.
	}
	for label, number := range w.config.Labels {
		if keep[number] || w.serve(ctx, number) {
			keep[number] = true
			continue
		}
		if v := w.routes.Load().labels[label]; v != nil {
			keep[v.number] = true
		}
		if w.folders[number] == "" {
			w.warn(fmt.Sprintf("the label %q names version %d, which is not in %s", label, number, w.config.BasePath))
		}
	}
	w.unloadAllBut(keep)
}

// warn logs a lasting problem once, not at every look.
func (w *watcher) warn(problem string) {
	if w.warned[problem] = true; !w.wasWarned[problem] {
		w.log.Warn("problem with the model's folder", "problem", problem)
	}
}

// serveHighest serves up to count versions. With standIn, one whose folder has
// gone stays while a higher one fails to load, and spares a step back to an older one.
func (w *watcher) serveHighest(ctx context.Context, count int, standIn bool) map[int64]bool {
	candidates := maps.Clone(w.folders)
	for number := range w.loaded {
		candidates[number] = ""
	}
	keep, awaited := map[int64]bool{}, 0
	for _, number := range descending(candidates) {
		switch {
		case len(keep) == count:
			return keep
		case w.serve(ctx, number):
			keep[number] = true
		case w.loaded[number] == nil:
			awaited++
		case standIn && awaited > 0:
			keep[number] = true
			awaited--
		}
	}
	return keep
}

func (w *watcher) serveSpecific(ctx context.Context, numbers []int64) map[int64]bool {
	keep, missing := map[int64]bool{}, 0
	numbers = slices.Compact(slices.Sorted(slices.Values(numbers)))
	for _, number := range slices.Backward(numbers) {
		if w.serve(ctx, number) || w.loaded[number] != nil {
			keep[number] = true
		}
		if w.folders[number] == "" {
			missing++
			w.warn(fmt.Sprintf("version %d is not in %s", number, w.config.BasePath))
		}
	}
	if missing == len(numbers) {
		w.ledger.setProblem(status.Errorf(status.NotFound, "%s holds none of the versions %v", w.config.BasePath, numbers))
	}
	return keep
}

// serve loads a version if that is due, and reports whether it is loaded and its folder counts as there.
func (w *watcher) serve(ctx context.Context, number int64) bool {
	v, dir := w.loaded[number], w.folders[number]
	if dir == "" {
		return v != nil && !w.hasGone(v)
	}
	stamp := stampOf(dir)
	if v != nil {
		if v.missingSince = (time.Time{}); v.stamp == stamp && v.config.loadsLike(w.config) {
			w.ledger.set(number, Available, nil)
			return true
		}
	}
	seen := w.sightings[number]
	if seen == nil {
		seen = w.previous[number]
	}
	if seen == nil || seen.stamp != stamp || !seen.config.loadsLike(w.config) {
		seen = &sighting{stamp: stamp, config: w.config, since: time.Now()}
	}
	w.sightings[number] = seen
	switch options := &w.server.options; {
	case ctx.Err() != nil:
	case !seen.failedAt.IsZero() && time.Since(seen.failedAt) < options.RetryInterval:
	case len(w.loaded) > 0 && time.Since(seen.since) < options.SettleTime:
		w.unsettled = true
	case !w.load(ctx, number, dir, stamp):
		seen.failedAt = time.Now()
	}
	return w.loaded[number] != nil
}

// hasGone waits for an absence to settle, so that a folder that is being emptied unloads nothing.
func (w *watcher) hasGone(v *version) bool {
	if v.missingSince.IsZero() {
		v.missingSince = time.Now()
	}
	gone := time.Since(v.missingSince) >= w.server.options.SettleTime
	w.unsettled = w.unsettled || !gone
	return gone
}

func (w *watcher) load(ctx context.Context, number int64, dir string, stamp stamp) (ok bool) {
	began, old, failedState := time.Now(), w.loaded[number], Available
	if old == nil {
		w.ledger.set(number, Loading, nil)
		failedState = Ended
	}
	v := &version{number: number, dir: dir, stamp: stamp, config: w.config, log: w.log.With("version", number), drained: make(chan struct{})}
	v.mismatch = new(firstMismatch)
	if old != nil && old.stamp == stamp {
		v.mismatch = old.mismatch // New settings do not make the same graph safe to batch.
	}
	v.log.Info("loading", "path", dir)
	err := v.load(ctx, w.server, w.metrics)
	if err == nil && stampOf(dir) != stamp {
		err = status.Errorf(status.Aborted, "the files in %s changed while they were read", dir)
	}
	if ctx.Err() != nil {
		v.free()
		return false
	}
	w.metrics.recordLoad(time.Since(began), err)
	if err != nil {
		v.free()
		w.ledger.set(number, failedState, err)
		v.log.Error("cannot load; will try again", "error", err)
		return false
	}
	w.loaded[number] = v
	w.publish()
	w.ledger.set(number, Available, nil)
	v.log.Info("available", "took", time.Since(began).Round(time.Millisecond))
	if old != nil {
		w.retire(old, func() {})
	}
	return true
}

// publish routes new calls to what is loaded.
func (w *watcher) publish() {
	old := w.routes.Load()
	r := &routes{versions: maps.Clone(w.loaded), labels: map[string]*version{}, maxInFlight: min(int64(w.config.MaxInFlight), retired-1)}
	for _, v := range w.loaded {
		if r.latest == nil || v.number > r.latest.number {
			r.latest = v
		}
	}
	for label, number := range w.config.Labels {
		if before := old.labels[label]; w.loaded[number] == nil && before != nil {
			number = before.number
		}
		r.labels[label] = w.loaded[number]
	}
	w.routes.Store(r)
}

func (w *watcher) unloadAll() { w.unloadAllBut(nil) }

func (w *watcher) unloadAllBut(keep map[int64]bool) {
	var unwanted []*version
	for number, v := range w.loaded {
		if !keep[number] {
			unwanted = append(unwanted, v)
			delete(w.loaded, number)
		}
	}
	if unwanted != nil {
		w.publish()
	}
	for _, v := range unwanted {
		w.retire(v, w.ledger.drain(v))
	}
}

// retire frees a version that the routes no longer hold, once its calls have ended.
func (w *watcher) retire(v *version, then func()) {
	w.server.background.Go(func() {
		v.drain(w.server.options.DrainTimeout)
		v.free()
		then()
		v.log.Info("unloaded")
	})
}
