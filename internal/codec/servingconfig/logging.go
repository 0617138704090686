package servingconfig

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/tflow-go/tflow/internal/codec/servingpb"
)

// Logging holds the fields of serve.LoggingConfig that a config file can set.
type Logging struct {
	FilenamePrefix string
	SamplingRate   float64
}

// collectorTypes are the names that are taken to mean files. TensorFlow Serving itself comes with no collector, and so with no names.
var collectorTypes = []string{"", "tfrecord", "file"}

// loggingOf reads a model's logging_config. The model is served as asked whatever that says, so its faults are only warnings.
func loggingOf(model *servingpb.ModelConfig) (logging Logging, warnings []string) {
	config := model.GetLoggingConfig()
	if config == nil {
		return Logging{}, nil
	}
	warn := func(format string, args ...any) {
		warnings = append(warnings, fmt.Sprintf("model %q: logging_config", model.GetName())+fmt.Sprintf(format, args...))
	}
	rate := config.GetSamplingConfig().GetSamplingRate()
	// As in TensorFlow Serving, the first rule that matches gives the rate. This server has no dc and no task index.
	for _, rule := range config.GetSamplingConfig().GetPerTaskSamplingConfigs() {
		if rule.GetDc() == "" && rule.TaskIndex == nil {
			rate = rule.GetSamplingRate()
			break
		}
		warn(": a per_task_sampling_configs entry that names a dc or a task_index never matches")
	}
	prefix := config.GetLogCollectorConfig().GetFilenamePrefix()
	switch {
	case prefix == "":
		warn(" has no effect: log_collector_config has no filename_prefix")
		return Logging{}, warnings
	case strings.Contains(prefix, "://"):
		warn(" has no effect: the filename_prefix %q is not local", prefix)
		return Logging{}, warnings
	case rate <= 0 || math.IsNaN(rate):
		warn(" has no effect: the sampling_rate is %v", rate)
		return Logging{}, warnings
	case rate > 1:
		warn(": the sampling_rate %v is taken as 1", rate)
	}
	if kind := config.GetLogCollectorConfig().GetType(); !slices.Contains(collectorTypes, strings.ToLower(kind)) {
		warn(": there is no collector of type %q, so the records go to TFRecord files", kind)
	}
	if config.GetSamplingConfig().GetAttributes() != 0 {
		warn(": attributes has no effect: requests have no origin or criticality")
	}
	if config.GetCustomLoggingConfig() != nil {
		warn(": custom_logging_config has no effect")
	}
	return Logging{FilenamePrefix: prefix, SamplingRate: min(rate, 1)}, warnings
}
