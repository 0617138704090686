package config_test

import (
	"fmt"
	"log"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tflow-go/tflow/config"
	"github.com/tflow-go/tflow/internal/dev/tftest"
	"github.com/tflow-go/tflow/internal/status"
)

func ExampleRequireGPU() {
	if err := config.RequireGPU(); err != nil {
		log.Fatal(err)
	}
	fmt.Println("Serving on a GPU")
}

func TestRequireGPU(t *testing.T) {
	t.Parallel()
	if isChild, _ := tftest.InGPUChild(t); !isChild {
		return
	}
	err := config.RequireGPU()
	require.ErrorIs(t, err, status.FailedPrecondition)
	assert.Regexp(t, "CPU build|CUDA", err.Error())

	require.NoError(t, config.LoadDevicePlugin(tftest.GPUPlugin(t)))
	require.NoError(t, config.RequireGPU())
	assert.Empty(t, tftest.GPULog(t), "asking touches no device")

	require.NoError(t, config.SetVisibleDevices(nil, "GPU"))
	assert.ErrorContains(t, config.RequireGPU(), "hidden by config.SetVisibleDevices")
}

func TestRequireGPUWithNoLibrary(t *testing.T) {
	t.Parallel()
	if isChild, _ := tftest.InChild(t, "TFLOW_LIBRARY="+t.TempDir()); isChild {
		assert.ErrorContains(t, config.RequireGPU(), "tflow install")
	}
}
