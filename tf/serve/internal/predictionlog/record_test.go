package predictionlog

import (
	"log/slog"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/tflow-go/tflow/internal/codec/servingpb"
	"github.com/tflow-go/tflow/tf"
)

func TestOnlyDenseTensorsAreRecorded(t *testing.T) {
	values, err := tf.NewTensor([]string{"a", "\xff"})
	require.NoError(t, err)
	defer values.Close()
	ragged, err := tf.NewRagged(values, []int64{0, 2})
	require.NoError(t, err)
	defer ragged.Close()
	outcomes := &tally{counts: map[string]int{}}
	l := newIdleLog(optionsIn(t.TempDir(), 1<<20), slog.New(slog.DiscardHandler), outcomes.count)
	for _, input := range []*tf.Tensor{ragged, values} {
		record := l.Sample()
		record.AddPredict(Target{Version: 1}, tf.Tensors{"x": input}, nil, tf.Tensors{"dense": values, "ragged": ragged})
		record.Submit(false)
	}
	assert.Equal(t, map[string]int{"UNIMPLEMENTED": 1}, outcomes.counts)
	require.Len(t, l.queue, 1)
	var log servingpb.PredictionLog
	require.NoError(t, proto.Unmarshal(l.queue[0].data, &log))
	outputs := log.GetPredictLog().GetResponse().GetOutputs()
	assert.Len(t, outputs, 1)
	assert.Equal(t, [][]byte{{'a'}, {0xff}}, outputs["dense"].GetStringVal())
}
