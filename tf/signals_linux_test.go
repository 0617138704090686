package tf_test

import (
	"io"
	"os"
	"path/filepath"
	"regexp"
	"runtime/pprof"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tflow-go/tflow/internal/dev/tftest"
	"github.com/tflow-go/tflow/tf"
)

// The product's inner size is past 252, from where oneDNN's kernel keeps its stack on the heap.
func TestACPUProfileDoesNotReachTensorFlowsThreads(t *testing.T) {
	if isChild, _ := tftest.InChild(t); !isChild {
		return
	}
	require.NoError(t, pprof.StartCPUProfile(io.Discard))
	defer pprof.StopCPUProfile()
	b := newBuilder(t)
	x := b.placeholder("x", tf.Float)
	fn := funcOf(t, b.session(nil), x, b.add("MatMul", "", map[string]any{"transpose_b": true}, x, x))
	in := tf.Tensors{"x": tensor(t, make([]float32, 64*512), 64, 512)}
	for range 2000 {
		call(t, fn, in).Close()
	}
	eager, err := tf.NewContext(&tf.ContextOptions{Async: true})
	require.NoError(t, err)
	defer eager.Close()

	threads, err := filepath.Glob("/proc/self/task/*/status")
	require.NoError(t, err)
	counts := map[bool]int{}
	for _, file := range threads {
		text, _ := os.ReadFile(file) // A thread may have ended.
		if fields := regexp.MustCompile(`(?s)^Name:\s*(\S+).*SigBlk:\s*(\w+)`).FindStringSubmatch(string(text)); fields != nil {
			mask, err := strconv.ParseUint(fields[2], 16, 64)
			require.NoError(t, err)
			blocked := mask&(1<<(syscall.SIGPROF-1)) != 0
			counts[blocked]++
			// Shape inference starts tf_graph_runner, but Eigen never gives work to a pool of one.
			computes := strings.HasPrefix(fields[1], "tf_") && fields[1] != "tf_graph_runner"
			assert.True(t, blocked || !computes, "thread %s", fields[1])
		}
	}
	assert.Len(t, counts, 2, "TensorFlow's threads block the signal, and Go's do not")
}
