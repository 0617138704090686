package tf_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tflow-go/tflow/internal/dev/tftest"
	"github.com/tflow-go/tflow/tf"
	"github.com/tflow-go/tflow/third_party/tfpb"
)

type feeds = map[tf.Output]*tf.Tensor

func TestRunRefusesBadArgumentsAndStaysUsable(t *testing.T) {
	b := newBuilder(t)
	x := b.placeholder("x", tf.Float)
	y := b.add("Neg", "", nil, x)
	foreign := newBuilder(t).placeholder("foreign", tf.Float)
	s, one := b.session(nil), scalar[float32](t, 1)
	for message, c := range map[string]struct {
		feeds   feeds
		fetch   tf.Output
		targets []*tf.Operation
	}{
		"feed x:0: the tensor is nil":    {feeds{x: nil}, y, nil},
		"feed 0: the operation is nil":   {feeds{{}: one}, y, nil},
		"fetch 0: the operation is nil":  {feeds{x: one}, tf.Output{}, nil},
		"target 0: the operation is nil": {feeds{x: one}, y, []*tf.Operation{nil}},
		"so no output 1":                 {feeds{x: one}, y.Op.Output(1), nil},
		"so no output -1":                {feeds{x.Op.Output(-1): one}, y, nil},
		"belongs to another graph":       {feeds{x: one}, foreign, nil},
		"must feed a value":              {nil, y, nil},
		"int64":                          {feeds{x: scalar(t, 1)}, y, nil},
		"feed its components":            {feeds{x: ragged(t, vector[float32](t, 1), []int64{0, 1})}, y, nil},
	} {
		_, err := s.Run(c.feeds, []tf.Output{c.fetch}, c.targets)
		require.ErrorContains(t, err, message)
	}
	assert.Equal(t, float32(-1), eval(t, s, y, feeds{x: one}))
}

func TestConfigsThatWouldAbortAreErrors(t *testing.T) {
	b := newBuilder(t)
	for message, config := range map[string][]byte{
		"intra_op_parallelism_threads is -1":    marshal(t, &tfpb.ConfigProto{IntraOpParallelismThreads: -1}),
		"inter_op_parallelism_threads is 70000": marshal(t, &tfpb.ConfigProto{InterOpParallelismThreads: 70000}),
		"num_threads is -2":                     marshal(t, &tfpb.ConfigProto{SessionInterOpThreadPool: []*tfpb.ThreadPoolOptionProto{{NumThreads: -2}}}),
		`device_count of "CPU" is 1000000`:      marshal(t, &tfpb.ConfigProto{DeviceCount: map[string]int32{"CPU": 1e6}}),
		"not a serialized ConfigProto":          []byte("garbage"),
	} {
		_, session := tf.NewSession(b.Graph, &tf.SessionOptions{Config: config})
		_, model := tf.LoadSavedModel(tftest.Fixture("affine"), nil, &tf.SessionOptions{Config: config})
		_, context := tf.NewContext(&tf.ContextOptions{Config: config})
		for _, err := range []error{session, model, context} {
			requireError(t, err, tf.InvalidArgument, message)
		}
	}
	_, err := tf.NewSession(nil, nil)
	requireError(t, err, tf.InvalidArgument, "the graph is nil")
}

func TestRunOptionsAndMetadata(t *testing.T) {
	b := newBuilder(t)
	y := b.constant("y", 1)
	s := b.session(nil)
	var metadata tfpb.RunMetadata
	results, err := s.RunContext(t.Context(), nil, []tf.Output{y}, nil,
		tf.WithRunOptions(&tfpb.RunOptions{OutputPartitionGraphs: true}), tf.WithMetadata(&metadata))
	require.NoError(t, err)
	results[0].Close()
	assert.Len(t, metadata.PartitionGraphs, 1)
	assert.Empty(t, metadata.GetStepStats().GetDevStats())

	_, err = s.RunContext(t.Context(), nil, []tf.Output{y}, nil, tf.WithRunOptions(&tfpb.RunOptions{InterOpThreadPool: 5}))
	requireError(t, err, tf.InvalidArgument, "inter_op_thread_pool")
}

func TestTargetsAndAGrowingGraph(t *testing.T) {
	b := newBuilder(t)
	s := b.session(nil)
	v := b.add("VarHandleOp", "v", map[string]any{"dtype": tf.Int64, "shape": tf.ScalarShape(), "shared_name": "v"})
	assign := b.add("AssignVariableOp", "", nil, v, b.constant("seven", 7))
	results, err := s.Run(nil, []tf.Output{v}, []*tf.Operation{assign.Op})
	require.NoError(t, err)
	defer results[0].Close()
	assert.Equal(t, tf.Resource, results[0].DataType())
	assert.Nil(t, results[0].Value())
	assert.Equal(t, int64(7), eval(t, s, b.add("ReadVariableOp", "", map[string]any{"dtype": tf.Int64}, v), nil))
}

func TestPartialRun(t *testing.T) {
	b := newBuilder(t)
	x, y := b.placeholder("x", tf.Int64), b.placeholder("y", tf.Int64)
	square := b.add("Square", "", nil, x)
	sum := b.add("AddV2", "", nil, square, y)
	s := b.session(nil)
	step := func(run *tf.PartialRun, fed tf.Output, value int, fetch tf.Output) any {
		in := scalar(t, value)
		results, err := run.Run(feeds{fed: in}, []tf.Output{fetch}, nil)
		require.NoError(t, err)
		in.Close()
		defer results[0].Close()
		return results[0].Value()
	}
	run, err := s.NewPartialRun([]tf.Output{x, y}, []tf.Output{square, sum}, nil)
	require.NoError(t, err)
	assert.Equal(t, int64(9), step(run, x, 3, square))
	assert.Equal(t, int64(13), step(run, y, 4, sum))

	unfinished, err := s.NewPartialRun([]tf.Output{x, y}, []tf.Output{square, sum}, nil)
	require.NoError(t, err)
	step(unfinished, x, 3, square)
	require.NoError(t, s.Close())
	_, err = unfinished.Run(nil, []tf.Output{sum}, nil)
	require.ErrorIs(t, err, tf.ErrClosed)
}

func TestListDevices(t *testing.T) {
	config := marshal(t, &tfpb.ConfigProto{DeviceCount: map[string]int32{"CPU": 2, "GPU": 0}})
	devices, err := newBuilder(t).session(&tf.SessionOptions{Config: config}).ListDevices()
	require.NoError(t, err)
	require.Len(t, devices, 2)
	assert.Contains(t, devices[1].String(), `device:CPU:1", type CPU, memory limit`)
}
