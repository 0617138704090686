package lifecycle

import (
	"errors"
	"math"
	"time"
)

// ErrLoadAbandoned is serve.ErrLoadAbandoned.
var ErrLoadAbandoned = errors.New("no attempt to load is left")

// isAbandoned reports whether the candidate has had all of its attempts.
func (o *Options) isAbandoned(c *candidate) bool {
	return o.MaxLoadAttempts > 0 && c.attempts >= o.MaxLoadAttempts
}

// untilRetry returns the time until a failed load is due to be tried again. Retries
// without a limit wait for the next poll instead, or a short interval would keep a core busy.
func (w *watcher) untilRetry() time.Duration {
	options, soonest := &w.manager.options, time.Duration(math.MaxInt64)
	if options.MaxLoadAttempts == 0 {
		return soonest
	}
	for _, c := range w.candidates {
		if !c.failedAt.IsZero() && !options.isAbandoned(c) {
			soonest = min(soonest, options.RetryInterval-time.Since(c.failedAt))
		}
	}
	return soonest
}
