package tf_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tflow-go/tflow/internal/dev/tftest"
	"github.com/tflow-go/tflow/tf"
)

func TestInputShapesCanBeReplaced(t *testing.T) {
	keep := closedLater(t)
	model, err := tf.LoadSavedModel(tftest.Fixture("affine"), nil, nil)
	require.NoError(t, err)
	defer model.Close()
	declared, err := model.Func("")
	require.NoError(t, err)
	column := tf.Tensors{"x": keep(tf.NewTensor([][]float32{{2}, {4}}))}

	anyShape, err := declared.WithInputShapes(map[string]tf.Shape{"x": {}})
	require.NoError(t, err)
	outputs, err := anyShape.Call(t.Context(), column)
	require.NoError(t, err)
	defer outputs.Close()
	assert.Equal(t, [][]float32{{3}, {4}}, outputs["y"].Value())
	_, err = declared.Call(t.Context(), column)
	require.ErrorContains(t, err, "the signature takes [?]")

	narrow, err := anyShape.WithInputShapes(map[string]tf.Shape{"x": tf.MakeShape(1, 1)})
	require.NoError(t, err)
	_, err = narrow.Call(t.Context(), column)
	require.ErrorContains(t, err, "the signature takes [1, 1]")
	_, err = declared.WithInputShapes(map[string]tf.Shape{"z": {}})
	require.ErrorContains(t, err, `no input "z"`)
}
