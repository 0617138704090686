package servingconfig

import (
	"errors"
	"fmt"

	"google.golang.org/protobuf/encoding/prototext"

	"github.com/tflow-go/tflow/internal/codec/servingpb"
)

// Model is one config of a model_config_list.
type Model struct {
	Name, BasePath string
	Versions       Policy
	Labels         map[string]int64
	Logging        Logging
}

// Policy converts to serve.VersionPolicy.
type Policy struct {
	Latest   int
	All      bool
	Specific []int64
}

// ReadModels reads a ModelServerConfig.
func ReadModels(path string) (models []Model, warnings []string, err error) {
	return readFile(path, parseModels)
}

func parseModels(text []byte) (models []Model, warnings []string, err error) {
	var file servingpb.ModelServerConfig
	if err := parse(text, &file, prototext.UnmarshalOptions{}); err != nil {
		return nil, nil, err
	}
	if models, warnings, err = ModelsOf(&file); err != nil {
		return nil, nil, err
	}
	// A map hides a label that is given twice or has no value, so the labels are read again as a list.
	var labels servingpb.WrittenLabels
	if err := parse(text, &labels, prototext.UnmarshalOptions{DiscardUnknown: true}); err != nil {
		return nil, nil, err
	}
	for i, config := range labels.GetModelConfigList().GetConfig() {
		if err := checkLabels(config.GetVersionLabels()); err != nil {
			return nil, nil, fmt.Errorf("model %q: %w", models[i].Name, err)
		}
	}
	return models, warnings, nil
}

// ModelsOf returns the models of a ModelServerConfig, from a file or from a client.
func ModelsOf(server *servingpb.ModelServerConfig) (models []Model, warnings []string, err error) {
	switch {
	case server.GetCustomModelConfig() != nil:
		return nil, nil, errors.New("custom_model_config is not supported; give a model_config_list")
	case server.GetModelConfigList() == nil:
		return nil, nil, errors.New("the config has no model_config_list")
	}
	for _, config := range server.GetModelConfigList().GetConfig() {
		model, err := modelOf(config)
		if err != nil {
			return nil, nil, fmt.Errorf("model %q: %w", model.Name, err)
		}
		logging, more := loggingOf(config)
		model.Logging, warnings = logging, append(warnings, more...)
		models = append(models, model)
	}
	return models, warnings, nil
}

func modelOf(config *servingpb.ModelConfig) (Model, error) {
	policy := config.GetModelVersionPolicy()
	model := Model{
		Name:     config.GetName(),
		BasePath: config.GetBasePath(),
		Labels:   config.GetVersionLabels(),
		Versions: Policy{
			Latest:   int(policy.GetLatest().GetNumVersions()),
			All:      policy.GetAll() != nil,
			Specific: policy.GetSpecific().GetVersions(),
		},
	}
	if platform := config.GetModelPlatform(); platform != "" && platform != "tensorflow" {
		return model, fmt.Errorf(`model_platform is %q, and only "tensorflow" is supported`, platform)
	}
	//nolint:staticcheck // The field is deprecated, and old files still set it.
	if kind := config.GetModelType(); kind != servingpb.ModelType_MODEL_TYPE_UNSPECIFIED && kind != servingpb.ModelType_TENSORFLOW {
		return model, errors.New("model_type is not TENSORFLOW, and only that is supported")
	}
	if policy.GetSpecific() != nil && len(model.Versions.Specific) == 0 {
		return model, errors.New("the policy specific lists no versions")
	}
	return model, nil
}

func checkLabels(labels []*servingpb.WrittenLabels_Label) error {
	seen := map[string]bool{}
	for _, label := range labels {
		if seen[label.GetKey()] || label.Value == nil {
			return fmt.Errorf("version_labels must give the label %q one value", label.GetKey())
		}
		seen[label.GetKey()] = true
	}
	return nil
}
