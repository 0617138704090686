// Package hostgpu builds a TensorFlow device plugin of type GPU that runs on
// the host's memory, so that GPU settings can be tested with no GPU.
//
// The devices have TensorFlow's real allocator, its kernels for any device,
// such as Const, Identity and variables, and Neg for float32 and int32. A
// process can load the plugin once.
package hostgpu

import (
	"bytes"
	"cmp"
	"context"
	_ "embed"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/tflow-go/tflow/internal/native/locate"
	"github.com/tflow-go/tflow/internal/status"
)

const (
	// Devices is the number of GPUs that the plugin adds.
	Devices = 2
	// MemoryBytes is the memory of each.
	MemoryBytes = 1 << 30
	// Platform is the name that TensorFlow reports as each one's device_name.
	Platform = "HOST_GPU"
	// EnvLog names the variable that holds the path of the log, which [ReadLog] reads.
	EnvLog = "TFLOW_HOSTGPU_LOG"
)

const (
	header    = "tensorflow/c/experimental/stream_executor/stream_executor.h"
	envPython = "TFLOW_TEST_PYTHON"
)

//go:embed plugin/plugin.c
var source []byte

// Build compiles the plugin into dir with $CC or cc, and returns its path. It
// uses the header that came with library, the file of a runtime, or failing
// that with another installed runtime or the Python of TFLOW_TEST_PYTHON.
func Build(ctx context.Context, library, dir string) (string, error) {
	include, err := includeDir(library)
	if err != nil {
		return "", err
	}
	path := filepath.Join(dir, "libhostgpu.so")
	compiler := strings.Fields(cmp.Or(strings.TrimSpace(os.Getenv("CC")), "cc"))
	cmd := exec.CommandContext(ctx, compiler[0], append(compiler[1:],
		"-O1", "-shared", "-fPIC", "-I", include,
		fmt.Sprintf("-DDEVICES=%d", Devices), fmt.Sprintf("-DMEMORY_BYTES=%d", MemoryBytes),
		fmt.Sprintf("-DPLATFORM=%q", Platform), fmt.Sprintf("-DLOG_VARIABLE=%q", EnvLog),
		"-x", "c", "-", "-o", path, "-ldl")...)
	cmd.Stdin = bytes.NewReader(source)
	if out, err := cmd.CombinedOutput(); err != nil {
		return "", status.Errorf(status.FailedPrecondition, "compile the host-memory GPU with %s: %w\n%s", compiler[0], err, out)
	}
	return path, nil
}

// includeDir finds the plugin interface's header, which libtensorflow's own packages leave out.
func includeDir(library string) (string, error) {
	for _, candidate := range append([]string{library}, otherLibraries()...) {
		if dir, ok := locate.IncludeDir(candidate); ok {
			if _, err := os.Stat(filepath.Join(dir, header)); err == nil {
				return dir, nil
			}
		}
	}
	return "", status.Errorf(status.NotFound,
		"the host-memory GPU needs %s, which neither %s nor any other installed runtime has: run `tflow install`, or set %s to the Python of an environment with TensorFlow",
		header, library, envPython)
}

func otherLibraries() (libraries []string) {
	var folders []string
	if root, err := locate.InstallRoot(); err == nil {
		entries, _ := os.ReadDir(root)
		for _, entry := range entries {
			folders = append(folders, filepath.Join(root, entry.Name()))
		}
	}
	if python, err := exec.LookPath(os.Getenv(envPython)); err == nil {
		folders = append(folders, filepath.Dir(filepath.Dir(python)))
	}
	for _, folder := range folders {
		if library, ok := locate.InFolder(folder); ok {
			libraries = append(libraries, library)
		}
	}
	return libraries
}
