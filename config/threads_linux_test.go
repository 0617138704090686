package config_test

import (
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tflow-go/tflow/config"
	"github.com/tflow-go/tflow/internal/dev/tftest"
	"github.com/tflow-go/tflow/tf"
	"github.com/tflow-go/tflow/tf/op"
	"github.com/tflow-go/tflow/third_party/tfpb"
)

// inThreadsChild names the child's thread as TensorFlow names its own, since
// most pool threads keep the name of the thread that started them.
func inThreadsChild(t *testing.T, env ...string) bool {
	t.Helper()
	isChild, _ := tftest.InChild(t, append(env, "CUDA_VISIBLE_DEVICES=-1")...)
	if isChild {
		runtime.LockOSThread()
		require.NoError(t, os.WriteFile("/proc/thread-self/comm", []byte("tf_test"), 0))
	}
	return isChild
}

// nativeThreads returns the CPU time of each of TensorFlow's threads, by its id.
func nativeThreads() map[int]time.Duration {
	threads := map[int]time.Duration{}
	paths, _ := filepath.Glob("/proc/self/task/*/comm")
	for _, path := range paths {
		name, _ := os.ReadFile(path)
		id, _ := strconv.Atoi(filepath.Base(filepath.Dir(path)))
		var used syscall.Timespec
		clock := ^id<<3 | 6 // Linux's number for a thread's CPU clock.
		_, _, errno := syscall.Syscall(syscall.SYS_CLOCK_GETTIME, uintptr(clock), uintptr(unsafe.Pointer(&used)), 0)
		if errno == 0 && strings.HasPrefix(string(name), "tf_") {
			threads[id] = time.Duration(used.Nano())
		}
	}
	return threads
}

func assertPoolThreads(t *testing.T, want int) {
	t.Helper()
	const others = 2 // The test's own, and the one that folds constants.
	assert.EventuallyWithT(t, func(c *assert.CollectT) {
		assert.Equal(c, want, len(nativeThreads())-others)
	}, 5*time.Second, 10*time.Millisecond)
}

// threadsOfOneOp returns how many threads share the work of a convolution in a new session.
func threadsOfOneOp(t *testing.T, options *tf.SessionOptions) (busy int) {
	t.Helper()
	const batch, side, depth, window = 8, 64, 32, 9
	zeros := func(shape ...int64) *tf.Tensor {
		tensor, err := tf.FromSlice(make([]float32, shape[0]*shape[1]*shape[2]*shape[3]), shape...)
		require.NoError(t, err)
		t.Cleanup(func() { tensor.Close() })
		return tensor
	}
	s := op.NewScope()
	defer s.Graph().Close()
	images, filter := op.Placeholder(s, tf.Float), op.Placeholder(s, tf.Float)
	y := op.Conv2D(s, images, filter, []int64{1, 1, 1, 1}, "SAME")
	require.NoError(t, s.Err())
	session, err := tf.NewSession(s.Graph(), options)
	require.NoError(t, err)
	defer session.Close()
	feeds := map[tf.Output]*tf.Tensor{images: zeros(batch, side, side, depth), filter: zeros(window, window, depth, depth)}
	var before map[int]time.Duration
	for range 2 { // The first run also prepares the graph.
		before = nativeThreads()
		results, err := session.Run(feeds, []tf.Output{y}, nil)
		require.NoError(t, err)
		results[0].Close()
	}
	var used []time.Duration
	for id, total := range nativeThreads() {
		if id != syscall.Gettid() {
			used = append(used, total-before[id])
		}
	}
	t.Log(used)
	for _, one := range used {
		if one > slices.Max(used)/5 {
			busy++
		}
	}
	return busy
}

// Go sets GOMAXPROCS from a container's CPU quota, where TensorFlow would count the host's cores.
func TestPoolsFollowGOMAXPROCSAndEachModelGetsItsCounts(t *testing.T) {
	t.Parallel()
	if !inThreadsChild(t, "GOMAXPROCS=5") {
		return
	}
	const shared = 5 + 5
	multiply(t, nil)
	multiply(t, &tf.SessionOptions{IntraOpThreads: 5, InterOpThreads: 5})
	assertPoolThreads(t, shared)
	for _, c := range []struct{ intraOp, interOp, own int }{{0, 2, 2}, {1, 2, 1 + 2}, {7, 3, 7 + 3}, {3, 0, 3 + 5}} {
		session, _ := multiply(t, &tf.SessionOptions{IntraOpThreads: c.intraOp, InterOpThreads: c.interOp})
		assertPoolThreads(t, shared+c.own)
		require.NoError(t, session.Close())
		assertPoolThreads(t, shared)
	}
	options := optionsWith(t, &tfpb.ConfigProto{IntraOpParallelismThreads: 2, InterOpParallelismThreads: 4})
	var before int
	for range 2 { // On some builds the first load also starts a thread that is in no pool.
		before = len(nativeThreads())
		model, err := tf.LoadSavedModel(tftest.Fixture("affine"), nil, options)
		require.NoError(t, err)
		t.Cleanup(func() { model.Close() })
	}
	assert.Len(t, nativeThreads(), before+2+4)

	runtime.GOMAXPROCS(2)
	assert.Equal(t, 5, config.IntraOpThreads())
	require.NoError(t, config.SetIntraOpThreads(5))
	require.ErrorIs(t, config.SetInterOpThreads(2), tf.FailedPrecondition)
}

func TestSessionsShareThePoolAfterOneHadItsOwn(t *testing.T) {
	t.Parallel()
	if !inThreadsChild(t, "GOMAXPROCS=5") {
		return
	}
	const shared, own = 5 + 5, 1 + 2
	alone := &tf.SessionOptions{IntraOpThreads: 1, InterOpThreads: 2}
	multiply(t, alone)
	multiply(t, nil)
	multiply(t, nil)
	assertPoolThreads(t, shared+own)

	graph := tf.NewGraph()
	defer graph.Close()
	var all sync.WaitGroup
	for range 8 {
		for _, options := range []*tf.SessionOptions{alone, nil} {
			all.Go(func() {
				// A pool's threads take the name of the thread that starts them.
				runtime.LockOSThread()
				defer runtime.UnlockOSThread()
				name, _ := os.ReadFile("/proc/thread-self/comm")
				assert.NoError(t, os.WriteFile("/proc/thread-self/comm", []byte("tf_test"), 0))
				session, err := tf.NewSession(graph, options)
				assert.NoError(t, err)
				assert.NoError(t, os.WriteFile("/proc/thread-self/comm", name, 0))
				t.Cleanup(func() { session.Close() })
			})
		}
	}
	all.Wait()
	assertPoolThreads(t, shared+9*own)

	eager, err := tf.NewContext(nil)
	require.NoError(t, err)
	defer eager.Close()
	assertPoolThreads(t, shared+9*own+5+1) // A context always has its own inter-op pool, and a thread for queued ops.
}

func TestASessionsIntraOpThreadsDoItsWork(t *testing.T) {
	t.Parallel()
	for _, oneDNN := range []string{"TF_ENABLE_ONEDNN_OPTS=0", "TF_ENABLE_ONEDNN_OPTS=1"} {
		t.Run(oneDNN, func(t *testing.T) {
			// With one inter-op thread to share, each session would meet what the last left in its caches.
			if !inThreadsChild(t, oneDNN, "TF_NUM_INTEROP_THREADS=1", "TF_NUM_INTRAOP_THREADS=4") {
				return
			}
			assert.Equal(t, 1, threadsOfOneOp(t, &tf.SessionOptions{IntraOpThreads: 1}))
			assert.Greater(t, threadsOfOneOp(t, &tf.SessionOptions{IntraOpThreads: 3}), 1)
			assert.Greater(t, threadsOfOneOp(t, nil), 1)
			assert.Equal(t, 1, threadsOfOneOp(t, &tf.SessionOptions{IntraOpThreads: 1}))
		})
	}
}

func TestThreadCountsFromSetterAndEnvironment(t *testing.T) {
	t.Parallel()
	if !inThreadsChild(t, "TF_NUM_INTRAOP_THREADS=9", "TF_NUM_INTEROP_THREADS=6") {
		return
	}
	require.ErrorIs(t, config.SetIntraOpThreads(0), tf.InvalidArgument)
	assert.Equal(t, 9, config.IntraOpThreads())
	require.NoError(t, config.SetIntraOpThreads(3))
	multiply(t, nil)
	assertPoolThreads(t, 3+6)
	assert.Equal(t, 6, config.InterOpThreads())
}
