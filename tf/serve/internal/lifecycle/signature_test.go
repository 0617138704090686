package lifecycle

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tflow-go/tflow/tf"
)

func TestLooseShapes(t *testing.T) {
	for _, c := range []struct {
		want, got []int64
		fits      bool
	}{
		{[]int64{-1, 1}, []int64{3}, true}, {[]int64{1}, []int64{3}, true}, {[]int64{1, 4}, []int64{2, 4}, true},
		{[]int64{2}, []int64{3}, false}, {[]int64{-1, 4}, []int64{4}, false}, {[]int64{-1, 1}, []int64{3, 2}, false},
		{[]int64{-1}, []int64{3, 1}, false}, {[]int64{1}, nil, false},
	} {
		assert.Equal(t, c.fits, nearlyFits(tf.MakeShape(c.want...), c.got), c)
	}
}
