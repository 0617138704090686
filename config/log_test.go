package config_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tflow-go/tflow/config"
	"github.com/tflow-go/tflow/internal/dev/tftest"
	"github.com/tflow-go/tflow/tf"
)

func TestLogLevelSetInMain(t *testing.T) {
	t.Parallel()
	for _, level := range []config.LogLevel{config.LogInfo, config.LogError} {
		t.Run(fmt.Sprint(level), func(t *testing.T) {
			isChild, output := tftest.InChild(t)
			if !isChild {
				assert.Equal(t, level == config.LogInfo, strings.Contains(output, "SavedModel load for tags"), output)
				logsThroughAbseil := !tftest.RuntimeBefore(t, 2, 18)
				// Where oneDNN is on, the library says so while it is being opened, before Abseil's level can be set.
				hasInfo := slices.ContainsFunc(strings.Split(output, "\n"), func(line string) bool {
					return strings.Contains(line, "I0000") && !strings.Contains(line, "oneDNN custom operations are on")
				})
				assert.Equal(t, level == config.LogInfo && logsThroughAbseil, hasInfo, output)
				return
			}
			require.NoError(t, config.SetLogLevel(level))
			model, err := tf.LoadSavedModel(tftest.Fixture("affine"), nil, nil)
			require.NoError(t, err)
			defer model.Close()
			require.NoError(t, config.SetLogLevel(level))
			require.ErrorIs(t, config.SetLogLevel(config.LogFatal), tf.FailedPrecondition)
			require.ErrorIs(t, config.SetLogLevel(7), tf.InvalidArgument)
		})
	}
}
