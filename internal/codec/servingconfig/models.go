package servingconfig

import (
	"errors"
	"fmt"
)

// Model is one config of a model_config_list.
type Model struct {
	Name, BasePath string
	Versions       Policy
	Labels         map[string]int64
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
	file, err := parse("ModelServerConfig", text)
	switch {
	case err != nil:
		return nil, nil, err
	case file.has("custom_model_config"):
		return nil, nil, errors.New("custom_model_config is not supported; give a model_config_list")
	case !file.has("model_config_list"):
		return nil, nil, errors.New("the file has no model_config_list")
	}
	for _, value := range file.child("model_config_list").list("config") {
		config := message{value.Message()}
		model, err := modelOf(config)
		if err != nil {
			return nil, nil, fmt.Errorf("model %q: %w", model.Name, err)
		}
		if config.has("logging_config") {
			warnings = append(warnings, fmt.Sprintf("model %q: logging_config has no effect: requests are not recorded", model.Name))
		}
		models = append(models, model)
	}
	return models, warnings, nil
}

func modelOf(config message) (Model, error) {
	policy := config.child("model_version_policy")
	model := Model{
		Name:     config.get("name").String(),
		BasePath: config.get("base_path").String(),
		Versions: Policy{Latest: int(policy.child("latest").get("num_versions").Uint()), All: policy.has("all")},
	}
	if platform := config.get("model_platform").String(); platform != "" && platform != "tensorflow" {
		return model, fmt.Errorf(`model_platform is %q, and only "tensorflow" is supported`, platform)
	}
	if kind := config.get("model_type").Enum(); kind != 0 && kind != 1 {
		return model, errors.New("model_type is not TENSORFLOW, and only that is supported")
	}
	for _, version := range policy.child("specific").list("versions") {
		model.Versions.Specific = append(model.Versions.Specific, version.Int())
	}
	if policy.has("specific") && model.Versions.Specific == nil {
		return model, errors.New("the policy specific lists no versions")
	}
	for _, value := range config.list("version_labels") {
		entry := message{value.Message()}
		label := entry.get("key").String()
		if _, seen := model.Labels[label]; seen || !entry.has("value") {
			return model, fmt.Errorf("version_labels must give the label %q one value", label)
		}
		if model.Labels == nil {
			model.Labels = map[string]int64{}
		}
		model.Labels[label] = entry.get("value").Int()
	}
	return model, nil
}
