package tutorial

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tflow-go/tflow/profiler"
	"github.com/tflow-go/tflow/tf"
)

// DistilBERT's sizes, from its config.json.
const layers, width, hidden, vocabulary, positions, labels = 6, 768, 3072, 30522, 512, 2

func parameters() int64 {
	const norm = 2 * width
	dense := func(in, out int64) int64 { return in*out + out }
	layer := 4*dense(width, width) + dense(width, hidden) + dense(hidden, width) + 2*norm
	return (vocabulary+positions)*width + norm + layers*layer + dense(width, width) + dense(width, labels)
}

// productFlops counts the matrix products, with the two biases that are fused into those of the head.
func productFlops(rows, length int64) int64 {
	layer := 2*length*(4*width*width+2*width*hidden) + 2*2*length*length*width
	return rows * (layers*layer + 2*width*(width+labels) + width + labels)
}

func TestProfileAgreesWithArithmetic(t *testing.T) {
	model, err := tf.LoadSavedModel(exported(t, "sentiment/1"), nil, nil)
	require.NoError(t, err)
	defer model.Close()
	for _, name := range []string{"one", "three"} {
		r := readRequest(t, exported(t, "cases/"+name))
		p, err := profiler.Run(t.Context(), defaultSignature(t, model), r.inputs, 1)
		require.NoError(t, err)
		root, err := p.OpView(profiler.Options{})
		require.NoError(t, err)
		var products int64
		for entry := root; len(entry.Children) > 0; {
			if entry = entry.Children[0]; strings.Contains(entry.Name, "MatMul") {
				products += entry.FloatOps
			}
		}
		assert.Equal(t, parameters(), root.TotalParameters, name)
		// oneDNN also fuses the scaling and the masking of each attention score into its product.
		const heads = 12
		plain := productFlops(r.rows, r.length)
		assert.Contains(t, []int64{plain, plain + 2*r.rows*layers*heads*r.length*r.length}, products, name)
		t.Logf("%s: %d parameters, %d flops, of which %d in products", name, root.TotalParameters, root.TotalFloatOps, products)
	}
}
