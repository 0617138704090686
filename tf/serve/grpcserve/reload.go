package grpcserve

import (
	"context"
	"errors"
	"path/filepath"
	"strings"

	"github.com/tflow-go/tflow/internal/codec/servingconfig"
	"github.com/tflow-go/tflow/internal/codec/servingpb"
	"github.com/tflow-go/tflow/internal/status"
	"github.com/tflow-go/tflow/tf/serve"
	"github.com/tflow-go/tflow/tf/serve/internal/errs"
)

var errReloadIsOff = status.Errorf(status.PermissionDenied, "HandleReloadConfigRequest is off, since it lets a client load any path; "+
	"start tflow serve with --enable-reload-config-request, or set grpcserve.Options.EnableReloadConfigRequest")

// reloadConfig replaces the list of models. Like TensorFlow Serving, it answers when their loads have ended.
func (s *services) reloadConfig(ctx context.Context, request *servingpb.ReloadConfigRequest) (*servingpb.ReloadConfigResponse, error) {
	return invoke(ctx, s, serve.KindConfigure, nil, func(*serve.Invocation) (*servingpb.ReloadConfigResponse, error) {
		switch {
		case !s.options.EnableReloadConfigRequest:
			return nil, errReloadIsOff
		case len(request.GetMetricNames()) > 0:
			return nil, status.Errorf(status.Unimplemented, "metric_names is not supported; read the metrics from their own endpoint")
		}
		if err := s.configure(request.GetConfig()); err != nil {
			return nil, err
		}
		err := s.server.Sync(ctx)
		if errors.Is(err, status.Unavailable) {
			// Clients retry Unavailable, which would not mend a model. This is TensorFlow Serving's code for it.
			err = status.Errorf(status.Unknown, "the config was applied, but not every model has loaded: %w", err)
		}
		return &servingpb.ReloadConfigResponse{Status: statusProto(nil)}, err
	})
}

func (s *services) configure(config *servingpb.ModelServerConfig) error {
	models, warnings, err := servingconfig.ModelsOf(config)
	if err != nil {
		return errs.Invalidf("%w", err)
	}
	s.reloading.Lock()
	defer s.reloading.Unlock()
	served := map[string]serve.ModelConfig{}
	for _, c := range s.server.Config() {
		served[c.Name] = c
	}
	configs, paths := make([]serve.ModelConfig, len(models)), map[string]string{}
	for i, model := range models {
		// A client cannot know the server's working folder.
		if !filepath.IsAbs(model.BasePath) && !strings.Contains(model.BasePath, "://") {
			return errs.Invalidf("model %.100q: the base path %.100q is not absolute", model.Name, model.BasePath)
		}
		c, isServed := served[model.Name]
		if !isServed {
			c = s.options.NewModel
		}
		c.Name, c.BasePath, c.Versions, c.Labels = model.Name, model.BasePath, serve.VersionPolicy(model.Versions), model.Labels
		c.Logging.FilenamePrefix, c.Logging.SamplingRate = model.Logging.FilenamePrefix, model.Logging.SamplingRate
		configs[i], paths[c.Name] = c, c.BasePath
	}
	if err := s.server.Configure(configs...); err != nil {
		return err
	}
	s.options.Logger.Info("a gRPC client has replaced the config", "models", paths)
	for _, warning := range warnings {
		s.options.Logger.Warn(warning)
	}
	return nil
}
