package config_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tflow-go/tflow/config"
	"github.com/tflow-go/tflow/internal/dev/tftest"
	"github.com/tflow-go/tflow/tf"
)

func TestLoadingPluginsNeverAborts(t *testing.T) {
	t.Parallel()
	withHostGPUs(t, func(gpus []config.PhysicalDevice) {
		plugin, dir := tftest.GPUPlugin(t), t.TempDir()
		code, err := os.ReadFile(plugin)
		require.NoError(t, err)
		write := func(name string, content []byte) string {
			require.NoError(t, os.WriteFile(filepath.Join(dir, name), content, 0o600))
			return filepath.Join(dir, name)
		}
		compile := func(name, source string) string {
			return tftest.CompileC(t, name+".so", "-shared", "-fPIC", write(name+".c", []byte(source)))
		}
		link := filepath.Join(dir, "link.so")
		require.NoError(t, os.Symlink(plugin, link))
		require.NoError(t, config.LoadDevicePlugin(plugin))
		require.NoError(t, config.LoadDevicePlugin(link))
		for path, want := range map[string]string{
			write("copy.so", code):                                      "is a copy of " + plugin,
			write("short.so", code[:len(code)/3]):                       "cut short",
			write("rebuilt.so", append(code, 0)):                        "already provides platform HOST_GPU",
			write("text.so", []byte("text")):                            "text.so",
			compile("other", "int other;"):                              "not a device plugin",
			compile("empty", "void SE_InitPlugin(void *p, void *s) {}"): "required field",
			filepath.Join(dir, "missing.so"):                            "no such file",
			dir:                                                         "not a library's file",
		} {
			require.ErrorContains(t, config.LoadDevicePlugin(path), want)
		}
		after, err := config.ListPhysicalDevices("GPU")
		require.NoError(t, err)
		assert.Equal(t, gpus, after)
		require.NoError(t, negateOnGPU(t, 1, 1024, nil))
		require.NoError(t, config.LoadDevicePlugin(plugin))
	})
}

func TestPluginAfterFirstUseIsAnError(t *testing.T) {
	t.Parallel()
	if isChild, _ := tftest.InGPUChild(t); isChild {
		eager, err := tf.NewContext(nil)
		require.NoError(t, err)
		defer eager.Close()
		require.ErrorContains(t, config.LoadDevicePlugin(tftest.GPUPlugin(t)), "for an eager context")
	}
}
