package example_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tflow-go/tflow/internal/dev/tftest"
	"github.com/tflow-go/tflow/tf"
	"github.com/tflow-go/tflow/tf/example"
)

func TestMain(m *testing.M) { tftest.Main(m) }

func TestTensorFeedsAParsingSignature(t *testing.T) {
	model, err := tf.LoadSavedModel(tftest.Fixture("tf1"), nil, nil)
	require.NoError(t, err)
	defer model.Close()
	regress, err := model.Func("regress")
	require.NoError(t, err)

	inputs, err := example.Tensor(
		example.Example{"x": example.Floats(2), "ignored": example.Strings("\xff")},
		example.Example{"x": example.Floats(-8)},
	)
	require.NoError(t, err)
	defer inputs.Close()
	out, err := regress.Call(t.Context(), tf.Tensors{"inputs": inputs})
	require.NoError(t, err)
	defer out.Close()
	got, err := tf.ToSlice[float32](out["outputs"])
	require.NoError(t, err)
	assert.Equal(t, []float32{3, -2}, got)
}

func TestTensorShapes(t *testing.T) {
	empty, err := example.Tensor()
	require.NoError(t, err)
	defer empty.Close()
	assert.Equal(t, []int64{0}, empty.Shape())

	sequences, err := example.SequenceTensor(example.SequenceExample{}, example.SequenceExample{})
	require.NoError(t, err)
	defer sequences.Close()
	assert.Equal(t, tf.String, sequences.DataType())
	assert.Equal(t, []int64{2}, sequences.Shape())

	_, err = example.Tensor(example.Example{}, example.Example{"\xff": example.Ints(1)})
	require.ErrorContains(t, err, "element 1")
}
