package config_test

import (
	"errors"
	"fmt"
	"log"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tflow-go/tflow/config"
	"github.com/tflow-go/tflow/internal/dev/tftest"
	"github.com/tflow-go/tflow/tf"
)

func memoryOf(t *testing.T, device string) config.MemoryStats {
	stats, err := config.MemoryInfo(device)
	require.NoError(t, err)
	return stats
}

func TestMemoryInfoEqualsPythons(t *testing.T) {
	t.Parallel()
	if isChild, _ := tftest.InGPUChild(t); !isChild {
		return
	}
	require.NoError(t, config.LoadDevicePlugin(tftest.GPUPlugin(t)))
	e := newEagerTest(t, nil)
	steps := []config.MemoryStats{memoryOf(t, "GPU:0")}
	var last tf.TensorHandles
	for _, size := range []int{1000, 1 << 20, 4 << 20} {
		source := e.handle(make([]float32, size/4))
		last = e.run(negOnGPU, source)
		source.Close() // It holds its copy on the GPU.
		steps = append(steps, memoryOf(t, "GPU:0"))
	}
	last.Close()
	steps = append(steps, memoryOf(t, "GPU:0"))
	require.NoError(t, config.ResetMemoryStats("GPU:0"))
	steps = append(steps, memoryOf(t, "GPU:0"))
	want := pythonEagerControls(t).Memory
	assert.Equal(t, want, steps)

	for _, name := range []string{"/gpu:0", "/device:GPU:0", "/job:localhost/replica:0/task:0/device:GPU:0"} {
		usage, err := config.MemoryUsage(name)
		require.NoError(t, err)
		assert.Equal(t, want[len(want)-1].Current, usage, name)
	}
	assert.Zero(t, memoryOf(t, "GPU:1"))
	for _, name := range []string{"", "GPU", "GPU:7", "TPU:0", "GPU:0\x00", "/job:other/device:GPU:0"} {
		_, err := config.MemoryInfo(name)
		require.ErrorIs(t, err, tf.NotFound, name)
		require.ErrorContains(t, config.ResetMemoryStats(name), `"GPU:1"`)
	}
}

func TestMemoryInfoOfTheCPU(t *testing.T) {
	t.Parallel()
	t.Run("counted", func(t *testing.T) {
		if isChild, _ := tftest.InChild(t, "TF_CPU_ALLOCATOR_USE_BFC=true"); !isChild {
			return
		}
		e := newEagerTest(t, nil)
		dims, value := e.handle([]int32{1 << 19}), e.handle(float32(1))
		before := memoryOf(t, "CPU:0").Current
		filled := e.run(tf.EagerOp{Type: "Fill", Device: "/device:CPU:0"}, dims, value)
		assert.Equal(t, before+2<<20, memoryOf(t, "CPU:0").Current)
		filled.Close()
		assert.Equal(t, config.MemoryStats{Current: before, Peak: before + 2<<20}, memoryOf(t, "CPU:0"))
	})
	t.Run("not counted", func(t *testing.T) {
		if isChild, _ := tftest.InChild(t, "TF_CPU_ALLOCATOR_USE_BFC=false", "TF_ENABLE_ONEDNN_OPTS=0"); !isChild {
			return
		}
		_, err := config.MemoryInfo("CPU:0")
		require.ErrorIs(t, err, errors.ErrUnsupported)
		require.ErrorContains(t, err, "TF_CPU_ALLOCATOR_USE_BFC")
		require.ErrorIs(t, config.ResetMemoryStats("CPU:0"), errors.ErrUnsupported)
	})
}

func ExampleMemoryInfo() {
	stats, err := config.MemoryInfo("GPU:0")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%d MiB in use, and at most %d MiB\n", stats.Current>>20, stats.Peak>>20)
}
