package lifecycle

import (
	"errors"
	"io/fs"
	"path/filepath"

	"google.golang.org/protobuf/proto"

	"github.com/tflow-go/tflow/internal/codec/servingconfig"
	"github.com/tflow-go/tflow/tf"
	"github.com/tflow-go/tflow/third_party/tfpb"
)

const savedModelConfigFile = "assets.extra/saved_model_config.pb"

// sessionOptions returns the model's session options, with the overrides that the version brings.
// As in TensorFlow Serving, a file that cannot be read does not fail the load.
func (v *Version) sessionOptions() *tf.SessionOptions {
	path, common := filepath.Join(v.dir, savedModelConfigFile), v.config.Session
	overrides, warnings, err := servingconfig.ReadSessionOverrides(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		v.log.Warn("loading the version without its saved model config", "error", err)
	}
	for _, warning := range warnings {
		v.log.Warn(warning, "path", path)
	}
	if overrides == nil {
		return common
	}
	var options tf.SessionOptions
	if common != nil {
		options = *common
	}
	grappler := &tfpb.RewriterConfig{}
	if options.Grappler != nil {
		grappler = proto.CloneOf(options.Grappler)
	}
	grappler.DisableMetaOptimizer = overrides.DisableMetaOptimizer
	options.Grappler = grappler
	v.log.Info("applying the version's saved model config", "disable_meta_optimizer", overrides.DisableMetaOptimizer)
	return &options
}
