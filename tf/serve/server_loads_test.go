package serve

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestLoadsAreAbandonedUntilTheFilesChange(t *testing.T) {
	s := newTestServer(t, func(o *ServerOptions) { o.MaxLoadAttempts, o.RetryInterval = 3, time.Nanosecond })
	s.write(1, "saved_model.pb", []byte("damaged"))
	require.NoError(t, s.Configure(ModelConfig{Name: "m", BasePath: s.base}))
	// The next poll is an hour away, so the retries do not wait for it.
	require.Eventually(t, func() bool {
		versions, _ := s.Status("m")
		return len(versions) == 1 && errors.Is(versions[0].Err, ErrLoadAbandoned)
	}, time.Minute, time.Millisecond)
	require.Error(t, s.Sync(t.Context()))
	assert.Equal(t, 3, strings.Count(s.logs.String(), "msg=loading"))

	s.publish(1)
	require.NoError(t, s.Sync(t.Context()))
}

func TestMaxConcurrentLoads(t *testing.T) {
	s := newTestServer(t, func(o *ServerOptions) { o.MaxConcurrentLoads = 1 })
	s.publish(1)
	s.write(1, warmUpFile, pythonWarmUp(t))
	require.NoError(t, s.Configure(ModelConfig{Name: "a", BasePath: s.base}, ModelConfig{Name: "b", BasePath: s.base}))
	require.NoError(t, s.Sync(t.Context()), "a load gives its place to the next")

	_, err := NewServer(ServerOptions{MaxConcurrentLoads: -1})
	assert.ErrorContains(t, err, "cannot be negative")
}

func TestWarmUpCanBeTurnedOff(t *testing.T) {
	s := newTestServer(t, func(o *ServerOptions) { o.WarmUpRuns = -1 })
	s.publish(1)
	s.write(1, warmUpFile, []byte("damaged"))
	require.NoError(t, s.Configure(ModelConfig{Name: "m", BasePath: s.base}))
	assert.NoError(t, s.Sync(t.Context()))
}
