package openinference

import (
	"cmp"
	"context"
	"maps"
	"runtime/debug"
	"slices"
	"strconv"

	"github.com/tflow-go/tflow/internal/status"
	"github.com/tflow-go/tflow/tf"
	"github.com/tflow-go/tflow/tf/serve"
)

type serverMetadata struct {
	Name       string   `json:"name"`
	Version    string   `json:"version"`
	Extensions []string `json:"extensions"`
}

func (s *service) describeServer() serverMetadata {
	return serverMetadata{Name: "tflow", Version: s.options.ServerVersion, Extensions: []string{"binary_tensor_data"}}
}

// moduleVersion is the version of tflow that the program was built with.
func moduleVersion() string {
	if build, ok := debug.ReadBuildInfo(); ok {
		for _, module := range slices.Concat(build.Deps, []*debug.Module{&build.Main}) {
			if module.Path == "github.com/tflow-go/tflow" && module.Version != "" {
				return module.Version
			}
		}
	}
	return "(devel)"
}

// isModelReady reports whether a request would now find a version. An error means that there is no such model, or a refusal.
func (s *service) isModelReady(ctx context.Context, t target) (bool, error) {
	in, err := s.invoke(ctx, serve.KindStatus, t)
	if err != nil {
		return false, err
	}
	defer in.Close()
	_, whyNot := in.Version()
	in.Finish(nil)
	return whyNot == nil, nil
}

type modelMetadata struct {
	Name     string           `json:"name"`
	Versions []string         `json:"versions"`
	Platform string           `json:"platform"`
	Inputs   []tensorMetadata `json:"inputs"`
	Outputs  []tensorMetadata `json:"outputs"`
}

type tensorMetadata struct {
	Name     string  `json:"name"`
	Datatype string  `json:"datatype"`
	Shape    []int64 `json:"shape"`
}

func (s *service) describeModel(ctx context.Context, t target) (modelMetadata, error) {
	in, err := s.invoke(ctx, serve.KindMetadata, t)
	if err != nil {
		return modelMetadata{}, err
	}
	defer in.Close()
	description, err := describe(in)
	in.Finish(err)
	return description, err
}

func describe(in *serve.Invocation) (modelMetadata, error) {
	metadata, err := in.Metadata()
	if err != nil {
		return modelMetadata{}, err
	}
	name := cmp.Or(in.Request().Signature, metadata.DefaultSignature)
	signature, found := metadata.Signatures[name]
	if !found {
		return modelMetadata{}, status.Errorf(status.FailedPrecondition, "version %d has no signature %.100q; set the header %s to one of %q",
			metadata.Version, cmp.Or(name, "serving_default"), signatureHeader, slices.Sorted(maps.Keys(metadata.Signatures)))
	}
	statuses, err := in.Status()
	if err != nil {
		return modelMetadata{}, err
	}
	versions := []string{}
	for _, s := range slices.Backward(statuses) {
		if s.State == serve.Available {
			versions = append(versions, strconv.FormatInt(s.Version, 10))
		}
	}
	return modelMetadata{
		Name: in.Request().Model, Versions: versions, Platform: "tensorflow_savedmodel",
		Inputs: describeTensors(signature.Inputs), Outputs: describeTensors(signature.Outputs),
	}, nil
}

func describeTensors(infos map[string]tf.TensorInfo) []tensorMetadata {
	list := []tensorMetadata{}
	for _, name := range slices.Sorted(maps.Keys(infos)) {
		shape, err := infos[name].Shape.ToSlice()
		if err != nil { // The protocol cannot say that a rank is unknown.
			shape = []int64{-1}
		}
		datatype, _ := datatypeOf(infos[name])
		list = append(list, tensorMetadata{Name: name, Datatype: datatype, Shape: append([]int64{}, shape...)})
	}
	return list
}
