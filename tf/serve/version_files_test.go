package serve

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tflow-go/tflow/tf"
	"github.com/tflow-go/tflow/tf/op"
	"github.com/tflow-go/tflow/third_party/tfpb"
)

func TestALinkThatMovesToFilesOfEqualSizeAndTime(t *testing.T) {
	const file = "1/saved_model.pb"
	for _, linked := range []string{"", "1", file} {
		s := newTestServer(t)
		releases := s.base
		s.base = filepath.Join(t.TempDir(), "base")
		link, current := filepath.Join(s.base, linked), filepath.Join(releases, "current")
		require.NoError(t, os.MkdirAll(filepath.Dir(link), 0o700))
		require.NoError(t, os.Symlink(filepath.Join(current, linked), link))
		for i, release := range []string{"a", "b"} {
			path := filepath.Join(releases, release, file)
			require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
			require.NoError(t, os.WriteFile(path, servingModel(t, float32(100*(i+1)), 16), 0o600))
			require.NoError(t, os.Chtimes(path, time.Unix(1, 0), time.Unix(1, 0)))
			require.NoError(t, os.Symlink(release, current+".new"))
			require.NoError(t, os.Rename(current+".new", current))
			s.serve(ModelConfig{})
			assert.EqualValues(t, i+1, s.answerer(s.Model("m")), "the link is at %q", linked)
		}
	}
}

func TestSavedModelConfig(t *testing.T) {
	// Grappler adds the constants first. As it is written, the sum loses x to rounding.
	scope := op.NewScope()
	x := op.Placeholder(scope, tf.Float, op.PlaceholderShape(tf.MakeShape(-1)))
	y := op.Identity(scope, op.Add(scope, op.Add(scope, x, op.Const(scope, float32(1e9))), op.Const(scope, float32(-1e9))))
	s := newTestServer(t)
	s.write(1, "saved_model.pb", savedModelOf(t, scope, map[string]*tfpb.SignatureDef{
		"serving_default": {Inputs: infos{"x": info(x, -1)}, Outputs: infos{"y": info(y, -1)}},
	}))
	disableMetaOptimizer := []byte{3 << 3, 1}
	for _, c := range []struct {
		file   []byte
		y      float32
		logged string
	}{
		{nil, 1, ""},
		{wireField(1, disableMetaOptimizer), 0, "disable_meta_optimizer=true"},
		{wireField(1, wireField(2, []byte{8, 1})), 1, "batch_op_rewriter_config has no effect"},
		{[]byte("damaged"), 1, "not a SavedModelConfig"},
	} {
		s.write(1, "assets.extra/saved_model_config.pb", c.file)
		s.serve(ModelConfig{})
		got, err := callWith(t.Context(), s.Model("m"), "x", []float32{1})
		require.NoError(t, err)
		assert.Equal(t, []float32{c.y}, got, c.logged)
		assert.Contains(t, s.logs.String(), c.logged)
	}
}
