package settings

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestPoolsTakeTurnsButNoneWaitsForEver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		// The test's clock advances only during waits on its own channels.
		outside := turns.ended
		turns.ended = make(chan struct{})
		defer func() { turns.ended = outside }()
		waitFor := func(pool IntraOpPool) time.Duration {
			began := time.Now()
			pool.Select()()
			return time.Since(began)
		}
		for held, other := range map[IntraOpPool]IntraOpPool{OwnPool: SharedPool, SharedPool: OwnPool} {
			done := held.Select()
			assert.Zero(t, waitFor(held))
			assert.Zero(t, waitFor(NoPool))
			assert.Equal(t, maxTurnWait, waitFor(other))
			time.AfterFunc(time.Second, done)
			assert.Equal(t, time.Second, waitFor(other))
		}
	})
}
