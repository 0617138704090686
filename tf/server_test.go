package tf_test

import (
	"context"
	"fmt"
	"io"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tflow-go/tflow/config"
	"github.com/tflow-go/tflow/internal/dev/tftest"
	"github.com/tflow-go/tflow/tf"
	"github.com/tflow-go/tflow/tf/op"
	"github.com/tflow-go/tflow/third_party/tfpb"
)

// inOwnProcess keeps servers, which cannot be stopped, from outliving their test.
func inOwnProcess(t *testing.T) bool {
	isChild, _ := tftest.InChild(t)
	return isChild
}

func freeAddresses(t *testing.T, count int) (addresses []string) {
	for range count {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		require.NoError(t, err)
		defer listener.Close()
		addresses = append(addresses, listener.Addr().String())
	}
	return addresses
}

func startServer(t *testing.T, cluster tf.Cluster, job string, task int) *tf.Server {
	server, err := tf.StartServer(cluster.ServerDef(job, task))
	require.NoError(t, err)
	return server
}

func requireLoopbackOnly(t *testing.T, target string) {
	require.Equal(t, []string{tftest.Loopback}, tftest.Listeners(t, target))
}

func TestSessionsShareAVariableOnAServer(t *testing.T) {
	if !inOwnProcess(t) {
		return
	}
	addresses := freeAddresses(t, 2)
	cluster := tf.Cluster{"ps": addresses[:1], "worker": addresses[1:]}
	ps, worker := startServer(t, cluster, "ps", 0).Target(), startServer(t, cluster, "worker", 0).Target()
	requireLoopbackOnly(t, ps)
	tftest.Settle(0) // Nothing refers to the servers now, and they must survive that.

	b := newBuilder(t)
	s := op.NewScopeWithGraph(b.Graph)
	v := op.VarHandleOp(s.WithDevice("/job:ps/task:0"), tf.Int32, tf.ScalarShape(), op.VarHandleOpSharedName("v"))
	assign, read := op.AssignVariableOp(s, v, op.Const(s, int32(7))), op.ReadVariableOp(s, v, tf.Int32)
	_, err := b.session(&tf.SessionOptions{Target: worker}).Run(nil, nil, []*tf.Operation{assign})
	require.NoError(t, err)
	assert.Equal(t, int32(7), eval(t, b.session(&tf.SessionOptions{Target: ps}), read, nil))

	_, err = tf.StartServer(cluster.ServerDef("ps", 0))
	require.Error(t, err, "the port is taken")
}

func TestAModelRunsOnAServerAndObeysDeadlines(t *testing.T) {
	if !inOwnProcess(t) {
		return
	}
	target := startServer(t, tf.Cluster{"local": {"localhost:0"}}, "local", 0).Target()
	requireLoopbackOnly(t, target)
	requireAffine(t, loadDir(t, tftest.Fixture("affine"), &tf.SessionOptions{Target: target}))

	b := newBuilder(t)
	last := op.Call(op.NewScopeWithGraph(b.Graph), countUp(t), b.placeholder("limit", tf.Int64))
	ctx, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
	defer cancel()
	feeds := map[tf.Output]*tf.Tensor{b.Operation("limit").Output(0): scalar(t, endless)}
	_, err := b.session(&tf.SessionOptions{Target: target}).RunContext(ctx, feeds, last, nil)
	require.ErrorIs(t, err, context.DeadlineExceeded)
}

func TestClusterDeviceFiltersHideAWorker(t *testing.T) {
	if !inOwnProcess(t) {
		return
	}
	addresses := freeAddresses(t, 3)
	cluster := tf.Cluster{"client": addresses[:1], "worker": addresses[1:]}
	startServer(t, cluster, "worker", 0)
	startServer(t, cluster, "worker", 1)
	var filters config.ClusterDeviceFilters
	filters.SetDeviceFilters("worker", 0, "/job:client")
	def := cluster.ServerDef("client", 0)
	def.ClusterDeviceFilters = filters.Proto()
	eager, err := tf.NewContext(&tf.ContextOptions{Cluster: def})
	require.NoError(t, err)
	defer eager.Close()
	requireLoopbackOnly(t, addresses[0])

	r := eagerRunner{eager, t}
	device := func(task int) string { return fmt.Sprintf("/job:worker/replica:0/task:%d/device:CPU:0", task) }
	negate := func(from, on int) (tf.TensorHandles, error) {
		f := op.NewFunction(op.NewScopeWithGraph(newBuilder(t).Graph), "negate", []op.Arg{{Type: tf.Float}}, func(s *op.Scope, x []tf.Output) []tf.Output {
			return []tf.Output{op.Identity(s.WithDevice(device(from)), op.Neg(s.WithDevice(device(on)), x[0]))}
		})
		return eager.Execute(t.Context(), tf.EagerOp{
			Type: "PartitionedCall", Device: device(from), Input: []tf.EagerInput{tf.TensorHandles{r.handle(float32(2))}},
			Attrs: map[string]any{"f": f, "Tout": f.OutputTypes()},
		})
	}
	results, err := negate(1, 0)
	require.NoError(t, err)
	defer results.Close()
	assert.Equal(t, []any{float32(-2)}, r.values(results))
	require.ErrorContains(t, r.finish(negate(0, 1)), "assign a device")
}

func TestBadServerDefs(t *testing.T) {
	tooManyThreads := tf.Cluster{"a": {"localhost:0"}}.ServerDef("a", 0)
	tooManyThreads.DefaultSessionConfig = &tfpb.ConfigProto{IntraOpParallelismThreads: -1}
	for want, def := range map[string]*tfpb.ServerDef{
		"no task 0":      nil,
		`jobs are ["a"]`: tf.Cluster{"a": {"localhost:0"}}.ServerDef("a", 1),
		"want host:port": tf.Cluster{"a": {"localhost:70000"}}.ServerDef("a", 0),
		"job name":       tf.Cluster{"a/b": {"localhost:0"}}.ServerDef("a/b", 0),
		"use 127.0.0.1":  tf.Cluster{"a": {"[::1]:0"}}.ServerDef("a", 0),
		"intra_op":       tooManyThreads,
	} {
		_, err := tf.StartServer(def)
		requireError(t, err, tf.InvalidArgument, want)
	}
}

// relay forwards connections to address, and returns its own. It cuts them all when ctx ends.
func relay(ctx context.Context, t *testing.T, address string) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	context.AfterFunc(ctx, func() { listener.Close() })
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			server, err := net.Dial("tcp", address)
			if !assert.NoError(t, err) {
				return
			}
			context.AfterFunc(ctx, func() { client.Close() })
			go func() { _, _ = io.Copy(client, server) }()
			go func() { _, _ = io.Copy(server, client) }()
		}
	}()
	return listener.Addr().String()
}

func TestCloseDoesNotWaitForADeadServer(t *testing.T) {
	if testing.Short() {
		t.Skip("it waits five seconds")
	}
	if !inOwnProcess(t) {
		return
	}
	target := startServer(t, tf.Cluster{"worker": freeAddresses(t, 1)}, "worker", 0).Target()
	alive, kill := context.WithCancel(t.Context())
	defer kill()
	b := newBuilder(t)
	one := b.constant("one", int32(1))
	s, err := tf.NewSession(b.Graph, &tf.SessionOptions{Target: "grpc://" + relay(alive, t, strings.TrimPrefix(target, "grpc://"))})
	require.NoError(t, err)
	require.Equal(t, int32(1), eval(t, s, one, nil))
	kill()
	time.Sleep(200 * time.Millisecond)
	requireError(t, s.Close(), tf.Unavailable, "did not answer")
	tftest.AllowLeaks(1)
	_, err = s.Run(nil, []tf.Output{one}, nil)
	require.ErrorIs(t, err, tf.ErrClosed)
}
