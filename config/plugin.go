package config

import (
	"crypto/sha256"
	"debug/elf"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"sync"

	"github.com/tflow-go/tflow/internal/native/capi"
	"github.com/tflow-go/tflow/internal/native/settings"
	"github.com/tflow-go/tflow/internal/status"
)

type devicePlugin struct {
	path, platform, deviceType string
	file                       fs.FileInfo
	digest                     string
}

var (
	devicePluginsMu sync.Mutex
	devicePlugins   []devicePlugin

	// TensorFlow aborts over any other platform name or device type, and over a platform that it has.
	validPluginName = regexp.MustCompile(`^[A-Z][A-Z_]*$`)
	builtInPlatform = regexp.MustCompile(`^(HOST|CUDA|ROCM|INTERPRETER|TPU)$`)
)

// LoadDevicePlugin adds the devices of a PluggableDevice library. Those of type
// "GPU" take the place of CUDA's. Call it before setting anything on devices.
//
// Loading the same file again does nothing. A copy of it, another plugin for the
// same platform or device type, and a library that is no plugin are errors.
// A plugin is native code, and runs with the process's rights.
func LoadDevicePlugin(path string) error {
	return status.Wrapf(loadDevicePlugin(path), "config: load device plugin %q", path)
}

func loadDevicePlugin(path string) error {
	plugin, err := readPluginFile(path)
	if err != nil {
		return err
	}
	if err := capi.Require(capi.DevicePlugins); err != nil {
		return err
	}
	devicePluginsMu.Lock()
	defer devicePluginsMu.Unlock()
	for _, other := range devicePlugins {
		if os.SameFile(other.file, plugin.file) {
			return nil
		}
		// Merely opening a copy would run its constructors, which may register kernels again.
		if other.digest == plugin.digest {
			return status.Errorf(status.AlreadyExists, "it is a copy of %s, which is loaded", other.path)
		}
	}
	var forcesGrowth bool
	if plugin.platform, plugin.deviceType, forcesGrowth, err = capi.InspectDevicePlugin(plugin.path); err != nil {
		return err
	}
	if err := plugin.checkNames(); err != nil {
		return err
	}
	err = settings.AddDevices(plugin.deviceType, forcesGrowth, func() error { return capi.LoadDevicePlugin(plugin.path) })
	if err == nil {
		devicePlugins = append(devicePlugins, plugin)
	}
	return err
}

func (p devicePlugin) checkNames() error {
	if !validPluginName.MatchString(p.platform) || !validPluginName.MatchString(p.deviceType) {
		return status.Errorf(status.InvalidArgument, "its platform %q and device type %q must be capital letters and '_'", p.platform, p.deviceType)
	}
	if builtInPlatform.MatchString(p.platform) || p.deviceType == settings.CPU {
		return status.Errorf(status.AlreadyExists, "its platform %s or device type %s is TensorFlow's own", p.platform, p.deviceType)
	}
	for _, other := range devicePlugins {
		if other.platform == p.platform || other.deviceType == p.deviceType {
			return status.Errorf(status.AlreadyExists, "%s already provides platform %s with devices of type %s", other.path, other.platform, other.deviceType)
		}
	}
	return nil
}

func readPluginFile(path string) (plugin devicePlugin, err error) {
	if plugin.path, err = filepath.Abs(path); err == nil {
		plugin.file, err = os.Stat(path)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return plugin, status.Errorf(status.NotFound, "%w", err)
	}
	if err != nil || !plugin.file.Mode().IsRegular() {
		return plugin, status.Errorf(status.InvalidArgument, "not a library's file")
	}
	file, err := os.Open(path)
	if err != nil {
		return plugin, status.Errorf(status.PermissionDenied, "%w", err)
	}
	defer file.Close()
	// The loader maps what the header promises, and a file that was cut short would raise SIGBUS.
	if isCutShort(file, plugin.file.Size()) {
		return plugin, status.Errorf(status.DataLoss, "the library is cut short or damaged")
	}
	hash := sha256.New()
	_, err = io.Copy(hash, file)
	plugin.digest = string(hash.Sum(nil))
	return plugin, err
}

func isCutShort(file io.ReaderAt, size int64) bool {
	magic := make([]byte, len(elf.ELFMAG))
	if _, err := file.ReadAt(magic, 0); err != nil || string(magic) != elf.ELFMAG {
		return false
	}
	library, err := elf.NewFile(file)
	if err != nil {
		return true
	}
	for _, segment := range library.Progs {
		if segment.Off+segment.Filesz > uint64(size) {
			return true
		}
	}
	return false
}
