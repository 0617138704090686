package harness

import (
	"context"
	"os"
	"path/filepath"
	"sync"

	"github.com/tflow-go/tflow/internal/dev/hostgpu"
	"github.com/tflow-go/tflow/internal/native/capi"
)

const pluginVariable = "TFLOW_TEST_HOSTGPU"

// builtPlugin keeps the plugin's bytes, since no temporary folder outlives its test.
var builtPlugin struct {
	sync.Mutex
	code []byte
}

// GPUPlugin returns the path of the host-memory GPU plugin: the one that the
// parent process gave, or else a new file in dir. A process compiles it once.
func GPUPlugin(ctx context.Context, dir string) (string, error) {
	if path := os.Getenv(pluginVariable); path != "" {
		return path, nil
	}
	builtPlugin.Lock()
	defer builtPlugin.Unlock()
	if builtPlugin.code != nil {
		path := filepath.Join(dir, "libhostgpu.so")
		return path, os.WriteFile(path, builtPlugin.code, 0o600)
	}
	library, err := capi.Load()
	if err != nil {
		return "", err
	}
	path, err := hostgpu.Build(ctx, library.Path, dir)
	if err == nil {
		builtPlugin.code, err = os.ReadFile(path)
	}
	return path, err
}

// GPUEnv returns the settings of a child that uses the plugin at path, and sees no real GPU.
func GPUEnv(path string) []string {
	return []string{pluginVariable + "=" + path, "CUDA_VISIBLE_DEVICES=-1"}
}
