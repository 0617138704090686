package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/tflow-go/tflow/tf/serve"
)

// awaitFirstLoads returns once every model has a version, or ctx has ended. As
// TensorFlow Serving does, it waits for a folder that has no version yet, and
// fails if a model has used up its attempts to load.
func awaitFirstLoads(ctx context.Context, server *serve.Server, log *slog.Logger) error {
	const pause = 250 * time.Millisecond
	log.Info("the ports open once every model has a version")
	for server.Sync(ctx) != nil {
		if err := abandonedModel(server); err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(pause):
		}
	}
	return nil
}

// abandonedModel returns an error if a model has given up on a version, and has no other that serves or loads.
func abandonedModel(server *serve.Server) error {
	for _, model := range server.Config() {
		versions, _ := server.Status(model.Name) // A model that has just left the config has none.
		var failure error
		for _, v := range versions {
			if v.State != serve.Ended {
				failure = nil
				break
			}
			if failure == nil && errors.Is(v.Err, serve.ErrLoadAbandoned) {
				failure = fmt.Errorf("model %q: version %d: %w", model.Name, v.Version, v.Err)
			}
		}
		if failure != nil {
			return failure
		}
	}
	return nil
}
