package serve

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/tflow-go/tflow/tf"
	"github.com/tflow-go/tflow/tf/optimize"
	"github.com/tflow-go/tflow/third_party/tfpb"
)

// tune loads the version with package optimize. It tunes the signature of the
// first warm-up request, with all of that signature's requests as samples.
func (v *version) tune(ctx context.Context, turn chan struct{}, batching *BatchOptions) (*tf.SavedModel, error) {
	select {
	case turn <- struct{}{}:
		defer func() { <-turn }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	signature, samples, err := v.tuningSamples()
	defer func() {
		for _, sample := range samples {
			sample.Close()
		}
	}()
	if err != nil {
		return nil, err
	}
	options := []optimize.Option{
		optimize.WithTags(v.config.Tags...), optimize.WithSessionOptions(v.config.Session),
		optimize.WithSignature(signature), optimize.WithSamples(samples[1:]...),
	}
	if batching != nil {
		options = append(options, optimize.WithBatchSizes(batching.AllowedSizes...))
	}
	saved, report, err := optimize.Load(ctx, v.dir, samples[0], append(options, v.config.OptimizeOptions...)...)
	if err != nil {
		return nil, err
	}
	v.log.Info("optimized", "signature", report.Signature, "samples", len(samples),
		"plan", report.Plan.String(), "speed_up", report.SpeedUp, "report", report.String())
	return saved, nil
}

// tuningSamples copies the inputs of the warm-up requests that call the same
// signature as the first. The caller closes them, even after an error.
func (v *version) tuningSamples() (signature string, samples []tf.Tensors, err error) {
	for request, err := range v.warmUpRequests() {
		if err != nil {
			return "", samples, err
		}
		name := v.signatureMeant(request.signature)
		if len(samples) > 0 && name != signature {
			continue
		}
		sample := tf.Tensors{}
		signature, samples = name, append(samples, sample)
		for key, input := range request.inputs {
			if sample[key], err = input.Clone(); err != nil {
				return "", samples, err
			}
		}
	}
	if len(samples) == 0 {
		return "", nil, errors.New("there is no warm-up request or sample to measure on")
	}
	return signature, samples, nil
}

// signatureMeant resolves the empty name as [tf.SavedModel.Func] does, before the model has been loaded.
func (v *version) signatureMeant(name string) string {
	if name != "" {
		return name
	}
	signatures := tf.SignaturesOf(&tfpb.MetaGraphDef{SignatureDef: v.definitions})
	if len(signatures) == 1 {
		return slices.Collect(maps.Keys(signatures))[0]
	}
	return "serving_default"
}
