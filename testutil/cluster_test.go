package testutil_test

import (
	"bufio"
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/tflow-go/tflow/internal/dev/harness"
	"github.com/tflow-go/tflow/internal/dev/tftest"
	"github.com/tflow-go/tflow/testutil"
	"github.com/tflow-go/tflow/tf"
	"github.com/tflow-go/tflow/tf/op"
	"github.com/tflow-go/tflow/third_party/tfpb"
)

// A counter is one worker's view of a variable on the first parameter server.
type counter struct {
	*testutil.TestCase
	reset, add *tf.Operation
	value      tf.Output
}

func newCounter(t *testing.T, cluster *testutil.LocalCluster, worker int, filters ...string) counter {
	config := must(proto.Marshal(&tfpb.ConfigProto{DeviceFilters: filters}))
	c := testutil.NewTestCase(t, &tf.SessionOptions{Target: cluster.Workers[worker].Target(), Config: config})
	onPS, onWorker := c.Scope.WithDevice(cluster.PS[0].Device()), c.Scope.WithDevice(cluster.Workers[worker].Device())
	v := op.VarHandleOp(onPS, tf.Int64, tf.ScalarShape(), op.VarHandleOpSharedName("count"))
	return counter{
		TestCase: c,
		reset:    op.AssignVariableOp(onPS, v, op.Const(onPS, 0)),
		add:      op.AssignAddVariableOp(onPS, v, op.Square(onWorker, op.Const(onWorker, worker+2))),
		value:    op.ReadVariableOp(onPS, v, tf.Int64),
	}
}

// requireUnreachable has no deadline that TensorFlow could be obeying.
func requireUnreachable(t *testing.T, session *tf.Session, target *tf.Operation) {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	defer time.AfterFunc(30*time.Second, cancel).Stop()
	_, err := session.RunContext(ctx, nil, nil, []*tf.Operation{target})
	require.Contains(t, []tf.Code{tf.Unavailable, tf.Aborted}, tf.CodeOf(err), "%v", err)
}

func TestClusterSharesAVariableAndSurvivesAKill(t *testing.T) {
	t.Parallel()
	var tasks []*testutil.Task
	t.Cleanup(func() {
		for _, task := range tasks {
			assert.Empty(t, tftest.Listeners(t, task.Target()), "%s outlived the test", task.Device())
		}
	})
	cluster := testutil.NewLocalCluster(t, 2, 1, &testutil.ClusterOptions{
		WorkerConfig: &tfpb.ConfigProto{DeviceCount: map[string]int32{"CPU": 2}},
		PSConfig:     &tfpb.ConfigProto{DeviceCount: map[string]int32{"CPU": 3}},
	})
	tasks = append(cluster.Workers, cluster.PS...)
	for _, task := range tasks {
		require.Equal(t, []string{tftest.Loopback}, tftest.Listeners(t, task.Target()))
	}
	first, second := newCounter(t, cluster, 0), newCounter(t, cluster, 1)
	devices := fmt.Sprint(must(first.Session.ListDevices()))
	assert.Equal(t, 2*2+3, strings.Count(devices, "/device:CPU:"), devices)

	first.Run(nil, first.reset)
	var workers sync.WaitGroup
	for _, c := range []counter{first, second} {
		workers.Go(func() {
			for range 10 {
				_, err := c.Session.Run(nil, nil, []*tf.Operation{c.add})
				assert.NoError(t, err)
			}
		})
	}
	workers.Wait()
	testutil.AssertAllEqual(t, 10*4+10*9, second.Evaluate(second.value, nil))

	// The first worker waits on the second, for an element that never comes.
	onSecond := first.Scope.WithDevice(cluster.Workers[1].Device())
	queue := op.FIFOQueueV2(onSecond, []tf.DataType{tf.Float})
	wait := op.QueueDequeueV2(onSecond, queue, []tf.DataType{tf.Float})[0].Op
	first.Evaluate(op.QueueSizeV2(onSecond, queue), nil)
	time.AfterFunc(300*time.Millisecond, cluster.Workers[1].Kill)
	requireUnreachable(t, first.Session, wait)
	cluster.Workers[1].Kill()

	requireUnreachable(t, first.Session, wait)
	requireUnreachable(t, second.Session, second.add)
	for worker := range 2 {
		late := newCounter(t, cluster, worker)
		requireUnreachable(t, late.Session, late.add)
	}
	survivor := newCounter(t, cluster, 0, cluster.PS[0].Device(), cluster.Workers[0].Device())
	survivor.Run(nil, survivor.add)
	testutil.AssertAllEqual(t, 134, survivor.Evaluate(survivor.value, nil))
}

func TestClusterEndsWithAKilledTestBinary(t *testing.T) {
	if playsRole() {
		fmt.Println(testutil.NewLocalCluster(t, 1, 0, nil).Workers[0].Target())
		time.Sleep(time.Minute)
		return
	}
	t.Parallel()
	cmd := harness.Self(t.Context(), []string{roleVariable + "=1"}, "-test.run=^"+t.Name()+"$")
	stdout := must(cmd.StdoutPipe())
	require.NoError(t, cmd.Start())
	target := strings.TrimSpace(must(bufio.NewReader(stdout).ReadString('\n')))
	assert.NotEmpty(t, tftest.Listeners(t, target))
	require.NoError(t, cmd.Process.Kill())
	require.Error(t, cmd.Wait())
	assert.Eventually(t, func() bool { return len(tftest.Listeners(t, target)) == 0 }, 30*time.Second, 20*time.Millisecond)
}

func TestClusterThatCannotStart(t *testing.T) {
	t.Parallel()
	assert.Contains(t, outcome(t, func(t testing.TB) { testutil.NewLocalCluster(t, 0, 0, nil) }), "at least one task")
	assert.Contains(t, outcome(t, func(t testing.TB) { testutil.NewLocalCluster(t, 2, -1, nil) }), "no negative count")
	assert.Regexp(t, `(?s)FATAL testutil: new local cluster: start /job:ps/task:0: its process ended: .*pigeon`, outcome(t, func(t testing.TB) {
		testutil.NewLocalCluster(t, 0, 1, &testutil.ClusterOptions{Protocol: "pigeon"})
	}))
}
