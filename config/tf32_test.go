package config_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tflow-go/tflow/config"
	"github.com/tflow-go/tflow/internal/dev/tftest"
	"github.com/tflow-go/tflow/tf"
	"github.com/tflow-go/tflow/tf/op"
)

// With no GPU to round anything, the flag shows in the precision that TensorFlow asks of XLA.
func TestTensorFloat32ReachesTheCompiler(t *testing.T) {
	t.Parallel()
	const flag = "--xla_dump_to="
	if isChild, _ := tftest.InChild(t, "XLA_FLAGS="+flag+t.TempDir()); !isChild {
		return
	}
	enabled, err := config.TensorFloat32()
	require.NoError(t, err)
	assert.True(t, enabled)

	e := newEagerTest(t, nil)
	for name, want := range map[string]bool{"rounded": true, "exact": false} {
		require.NoError(t, config.SetTensorFloat32(want))
		enabled, err := config.TensorFloat32()
		require.NoError(t, err)
		assert.Equal(t, want, enabled)

		square := floatFunction(t, name, func(s *op.Scope, x tf.Output) tf.Output { return op.MatMul(s, x, x) })
		require.NoError(t, e.call(floatFunction(t, "compiled", func(s *op.Scope, x tf.Output) tf.Output { return op.CallXLA(s, square, x)[0] })))
		dumps, err := filepath.Glob(filepath.Join(strings.TrimPrefix(os.Getenv("XLA_FLAGS"), flag), "*"+name+"*before_optimizations.txt"))
		require.NoError(t, err)
		require.Len(t, dumps, 1)
		program, err := os.ReadFile(dumps[0])
		require.NoError(t, err)
		assert.Equal(t, !want, strings.Contains(string(program), "operand_precision={highest,highest}"), "%s", program)
	}
}
