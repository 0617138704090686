package graphdef_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tflow-go/tflow/internal/dev/tftest"
	"github.com/tflow-go/tflow/internal/model/graphdef"
	"github.com/tflow-go/tflow/internal/model/savedmodel"
)

func TestTakesAnyShape(t *testing.T) {
	for fixture, want := range map[string]bool{"affine": true, "loop": false} {
		saved, err := savedmodel.Read(tftest.Fixture(fixture))
		require.NoError(t, err)
		meta := saved.GetMetaGraphs()[0]
		assert.Equal(t, want, graphdef.Open(meta, nil).TakesAnyShape(meta.GetSignatureDef()["serving_default"]), fixture)
	}
}
