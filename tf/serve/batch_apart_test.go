package serve

import (
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tflow-go/tflow/tf"
	"github.com/tflow-go/tflow/tf/op"
	"github.com/tflow-go/tflow/third_party/tfpb"
)

func TestMixedRowsRunOneByOneThroughTheQueue(t *testing.T) {
	one := withX([]int64{1})
	b := newBatcher(t, lookupFunc(t), BatchOptions{AllowedSizes: []int{4}, MaxQueue: 2, MaxWait: time.Hour, Workers: 1})
	require.Equal(t, BatchNotMerged, b.Status().State)
	g := holdWorker(t, b, one)
	g.queue(t.Context(), one)
	g.queue(t.Context(), one)
	require.ErrorIs(t, ask(t.Context(), b, one).err, ErrOverloaded)
	close(g.opened)
	require.NoError(t, b.Close())
	assert.Equal(t, BatchStats{Batches: 3, Rows: 3}, b.Stats())
	g.all.Wait()
	for _, a := range g.answers {
		assert.Equal(t, answer{values: map[string]any{"y": []int64{10}, "size": []int64{1}}}, *a)
	}
	assert.ErrorIs(t, ask(t.Context(), b, one).err, tf.ErrClosed)
}

func TestWorkersBoundTheCallsThatRunOneByOne(t *testing.T) {
	const workers, callers = 3, 40
	b := newBatcher(t, lookupFunc(t), BatchOptions{Workers: workers})
	var started atomic.Int64
	proceed := make(chan bool)
	b.batcher.OnRun = func(int) { started.Add(1); <-proceed }
	var all sync.WaitGroup
	for range callers {
		all.Go(func() { assert.Equal(t, []int64{1}, ask(t.Context(), b, withX([]int64{2})).values["size"]) })
	}
	for ended := range int64(callers) {
		want := min(ended+workers, callers)
		eventually(t, func() bool { return started.Load() >= want })
		assert.Equal(t, want, started.Load())
		proceed <- true
	}
	all.Wait()
}

func TestAScalarForAnInputOfUnknownRankRunsAlone(t *testing.T) {
	scope := op.NewScope()
	x, id := op.Placeholder(scope, tf.Float, op.PlaceholderShape(tf.MakeShape(-1))), op.Placeholder(scope, tf.Int32)
	row := op.Gather(scope, op.Const(scope, [][]float32{{1, 2, 3, 4}, {5, 6, 7, 8}}), id)
	unranked := func(o tf.Output) *tfpb.TensorInfo {
		i := info(o)
		i.TensorShape = &tfpb.TensorShapeProto{UnknownRank: true}
		return i
	}
	signature := &tfpb.SignatureDef{Inputs: infos{"x": info(x, -1), "id": unranked(id)}, Outputs: infos{"y": unranked(row)}}
	s := newTestServer(t)
	s.write(1, "saved_model.pb", savedModelOf(t, scope, map[string]*tfpb.SignatureDef{"serving_default": signature}))
	s.serve(ModelConfig{Batching: &BatchOptions{Workers: 1, AllowedSizes: []int{4}}})
	require.Equal(t, BatchProved, s.batchStatus("").State)

	request := withX([]float32{1})
	request["id"] = int32(1)
	answers, _ := together(s.batcher(""), request)
	assert.Equal(t, []float32{5, 6, 7, 8}, answers[0].values["y"])
}

func TestACallThatUsesDefaultRowsRunsAlone(t *testing.T) {
	scope := op.NewScope()
	rows := op.PlaceholderShape(tf.MakeShape(-1))
	x, offset := op.Placeholder(scope, tf.Float, rows), op.Placeholder(scope, tf.Float, rows)
	s := newTestServer(t)
	signature := &tfpb.SignatureDef{Inputs: infos{"x": info(x, -1), "offset": info(offset, -1)}, Outputs: infos{"y": info(op.Add(scope, x, offset), -1)}}
	signature.Defaults = map[string]*tfpb.TensorProto{"offset": {
		Dtype: tfpb.DataType_DT_FLOAT, TensorShape: info(offset, 2).GetTensorShape(), FloatVal: []float32{10, 20},
	}}
	s.write(1, "saved_model.pb", savedModelOf(t, scope, map[string]*tfpb.SignatureDef{"serving_default": signature}))
	s.serve(ModelConfig{Batching: &BatchOptions{Workers: 1}})
	require.Equal(t, BatchProved, s.batchStatus("").State)

	answers, _ := together(s.batcher(""), withX([]float32{1}), withX([]float32{2}))
	assert.Equal(t, []any{[]float32{11, 21}, []float32{12, 22}}, []any{answers[0].values["y"], answers[1].values["y"]})
}
