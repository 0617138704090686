package families_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tflow-go/tflow/tf"
	"github.com/tflow-go/tflow/tf/op"
)

// realOnly lists the ops whose gradient is refused for complex numbers.
var realOnly = []string{"EuclideanNorm", "SegmentProd", "Sign", "UnsortedSegmentProd"}

func TestMathGradients(t *testing.T) {
	startSweep(t)
	cases, missing := native.choose(t, loadFamily(t, "gradient"))
	assert.Empty(t, slices.DeleteFunc(missing, func(s slot) bool {
		return s.attr != "T" || tolerances[dtypes[s.dtype]] == 0
	}), "these kernels have no recorded case")
	// Python's formula may need a kernel that the dtype lacks.
	cases = slices.DeleteFunc(cases, func(c *opCase) bool { return c.Native.Refused != "" })
	var working []*opCase
	for _, c := range cases {
		if slices.Contains(realOnly, c.Op) && strings.HasPrefix(c.dtype(), "complex") {
			_, err := runGradients(t, []*opCase{c})
			assert.ErrorContains(t, err, "gradient of "+c.Op, c)
		} else {
			working = append(working, c)
		}
	}
	t.Logf("checked %d gradients and %d refusals", len(working), len(cases)-len(working))
	for batch := range slices.Chunk(working, 50) {
		checkBatch(t, native, batch, runGradients)
	}
}

func runGradients(t *testing.T, cases []*opCase) ([]*tf.Tensor, error) {
	r := newTrial(t)
	var gradients []tf.Output
	for _, c := range cases {
		operands := r.operands(r.scope, c)
		_, outputs := c.add(t, r.scope, operands)
		var by []tf.Output
		for _, position := range c.Native.By {
			by = append(by, operands[position])
		}
		gradients = append(gradients, op.Gradients(r.scope, outputs[:1], by, r.operand(r.scope, c.Native.Upstream))...)
		if err := r.scope.Err(); err != nil {
			return nil, err
		}
	}
	results, _, err := r.run(gradients)
	return results, err
}
