package lifecycle

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tflow-go/tflow/internal/dev/tftest"
	"github.com/tflow-go/tflow/tf"
)

func TestWarmUpRepeatsWhileHoldingALoadSlot(t *testing.T) {
	base := t.TempDir()
	require.NoError(t, os.CopyFS(filepath.Join(base, "1"), os.DirFS(tftest.Fixture("affine"))))
	var manager *Manager
	var runs atomic.Int32
	manager = NewManager(Options{
		MaxConcurrentLoads: 1, WarmUpRuns: 3, Logger: slog.New(slog.DiscardHandler),
		Replay: func(context.Context, *Version, WarmUpRequest) error {
			runs.Add(1)
			assert.Len(t, manager.loadSlots, 1)
			return nil
		},
	})
	defer manager.Wait()
	w := manager.newWatcher(&Config{MaxInFlight: 1, LoadConfig: LoadConfig{BasePath: base, Sample: tf.Tensors{}}}, noMetrics{})
	defer w.unloadAll()
	w.scan(t.Context())
	assert.EqualValues(t, 3, runs.Load())
	assert.Empty(t, manager.loadSlots)
}
