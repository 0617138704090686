package optimize

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tflow-go/tflow/internal/dev/tftest"
	"github.com/tflow-go/tflow/tf"
)

func TestTuningLeavesTheIntraOpPoolShared(t *testing.T) {
	const poolSize, sessions = 8, 10
	if isChild, _ := tftest.InChild(t, "TF_NUM_INTRAOP_THREADS=8"); !isChild {
		return
	}
	countThreads := func() int {
		threads, err := os.ReadDir("/proc/self/task")
		require.NoError(t, err)
		return len(threads)
	}
	sample := tensors(t, "x", []float32{2, 4})
	environment := os.Environ()
	_, report := tune(t, tftest.Fixture("affine"), sample)
	assert.Empty(t, trialOf(t, report, "one thread").Rejected)
	assert.Equal(t, environment, os.Environ())

	graph, before := tf.NewGraph(), countThreads()
	defer graph.Close()
	for range sessions {
		session, err := tf.NewSession(graph, nil)
		require.NoError(t, err)
		defer session.Close()
	}
	assert.Less(t, countThreads()-before, poolSize, "a pool for each session would add %d threads", sessions*poolSize)
}
