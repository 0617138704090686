package config_test

import (
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tflow-go/tflow/config"
	"github.com/tflow-go/tflow/internal/dev/tftest"
	"github.com/tflow-go/tflow/tf"
)

func TestForcedCollectionsCanBeTurnedOff(t *testing.T) {
	t.Parallel()
	if isChild, _ := tftest.InChild(t); !isChild {
		return
	}
	// An allocation this far past the pacer's limit waits for the collection that it starts.
	collectionsForALargeTensor := func() uint32 {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		x, err := tf.Zeros(tf.Uint8, 80<<20)
		require.NoError(t, err)
		defer x.Close()
		runtime.ReadMemStats(&after)
		return after.NumForcedGC - before.NumForcedGC
	}
	assert.True(t, config.ForcedCollections())
	config.SetForcedCollections(false)
	assert.False(t, config.ForcedCollections())
	assert.Zero(t, collectionsForALargeTensor())
	config.SetForcedCollections(true)
	assert.Positive(t, collectionsForALargeTensor())
}
