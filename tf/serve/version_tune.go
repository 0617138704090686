package serve

import (
	"context"
	"errors"

	"github.com/tflow-go/tflow/tf"
	"github.com/tflow-go/tflow/tf/optimize"
)

// tune loads the version with package optimize, on its first warm-up request.
func (v *version) tune(ctx context.Context, turn chan struct{}, batching *BatchOptions) (*tf.SavedModel, error) {
	select {
	case turn <- struct{}{}:
		defer func() { <-turn }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	for request, err := range v.warmUpRequests() {
		if err != nil {
			return nil, err
		}
		options := []optimize.Option{
			optimize.WithTags(v.config.Tags...), optimize.WithSessionOptions(v.config.Session), optimize.WithSignature(request.signature),
		}
		if batching != nil {
			options = append(options, optimize.WithBatchSizes(batching.AllowedSizes...))
		}
		saved, report, err := optimize.Load(ctx, v.dir, request.inputs, append(options, v.config.OptimizeOptions...)...)
		if err != nil {
			return nil, err
		}
		v.log.Info("optimized", "signature", report.Signature, "plan", report.Plan.String(), "speed_up", report.SpeedUp, "report", report.String())
		return saved, nil
	}
	return nil, errors.New("there is no warm-up request or sample to measure on")
}
