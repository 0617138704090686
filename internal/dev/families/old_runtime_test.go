package families_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tflow-go/tflow/internal/dev/tftest"
	"github.com/tflow-go/tflow/tf"
)

func TestOldRuntimeServes(t *testing.T) {
	needOldRuntime(t)
	words := []string{"", "longer than a string that is held inline"}
	for _, test := range []struct {
		model, signature, input, output string
		x, want                         any
	}{
		{"tf1", "serving_default", "x", "y", []float32{2, -4}, []float32{3, 0}},
		{"two_inputs", "many", "x", "output_11", []float32{2, -4}, []float32{13, 7}},
		{"loop", "serving_default", "n", "count", int64(5), int64(5)},
		{"tf1", "lookup", "words", "ids", []string{"banana", "no such fruit"}, []int64{1, -1}},
		{"dtypes", "string", "x", "y", words, words},
	} {
		t.Run(test.model, func(t *testing.T) {
			model, err := tf.LoadSavedModel(tftest.Fixture(test.model), nil, nil)
			require.NoError(t, err)
			defer model.Close()
			predict, err := model.Func(test.signature)
			require.NoError(t, err)
			x, err := tf.NewTensor(test.x)
			require.NoError(t, err)
			defer x.Close()
			for range 100 { // Enough for a Func to try each way of running.
				out, err := predict.Call(t.Context(), tf.Tensors{test.input: x})
				require.NoError(t, err)
				assert.Equal(t, test.want, out[test.output].Value())
				out.Close()
			}
		})
	}
}

func TestOldRuntimeNamesTheOpsItLacks(t *testing.T) {
	needOldRuntime(t)
	_, err := tf.LoadSavedModel(tftest.Fixture("affine"), nil, nil)
	require.ErrorIs(t, err, tf.NotFound)
	assert.ErrorContains(t, err, `lacks the ops ["DisableCopyOnRead"]`)
}
