package servingconfig

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestLoggingConfig(t *testing.T) {
	const files = `log_collector_config { filename_prefix: "/log" } `
	for _, c := range []struct {
		text    string
		rate    float64
		warning string
	}{
		{`log_collector_config { type: "TFRecord" filename_prefix: "/log" } sampling_config { sampling_rate: 0.5 }`, 0.5, ""},
		{`log_collector_config { type: "kafka" filename_prefix: "/log" } sampling_config { sampling_rate: 0.5 }`, 0.5, `no collector of type "kafka"`},
		{`log_collector_config { filename_prefix: "gs://log" } sampling_config { sampling_rate: 0.5 }`, 0, "is not local"},
		{`sampling_config { sampling_rate: 0.5 }`, 0, "no filename_prefix"},
		{files, 0, "the sampling_rate is 0"},
		{files + `sampling_config { sampling_rate: nan }`, 0, "the sampling_rate is NaN"},
		{files + `sampling_config { sampling_rate: 10 }`, 1, "is taken as 1"},
		{files + `sampling_config { sampling_rate: 1 attributes: 2 }`, 1, "attributes has no effect"},
		{files + `sampling_config { sampling_rate: 1 } custom_logging_config {}`, 1, "custom_logging_config has no effect"},
		{files + `sampling_config { sampling_rate: 1 per_task_sampling_configs [
			{ dc: "aa" sampling_rate: 0.1 }, { task_index: 0 sampling_rate: 0.2 }, { sampling_rate: 0.3 }, { sampling_rate: 0.4 }] }`, 0.3, "never matches"},
	} {
		models, warnings, err := ReadModels(write(t, `model_config_list { config { name: "m" base_path: "/m" logging_config { `+c.text+` } } }`))
		require.NoError(t, err, c.text)
		want := Logging{}
		if c.rate > 0 {
			want = Logging{FilenamePrefix: "/log", SamplingRate: c.rate}
		}
		assert.Equal(t, want, models[0].Logging, c.text)
		assert.Equal(t, c.warning == "", len(warnings) == 0, c.text)
		assert.Contains(t, strings.Join(warnings, "\n"), c.warning, c.text)
	}
}
