package config

import (
	"strconv"

	"github.com/tflow-go/tflow/internal/native/capi"
	"github.com/tflow-go/tflow/internal/status"
)

// LogLevel is the severity of one of TensorFlow's own log lines.
type LogLevel int

// The log levels, from the most verbose.
const (
	LogInfo LogLevel = iota
	LogWarning
	LogError
	LogFatal
)

// SetLogLevel hides TensorFlow's log lines below a level. The library reads the
// level as it loads, so after that only the level in force is accepted.
func SetLogLevel(level LogLevel) error {
	if level < LogInfo || level > LogFatal {
		return status.Errorf(status.InvalidArgument, "config: set log level: %d is not from LogInfo to LogFatal", level)
	}
	if !capi.SetenvBeforeLoad(capi.EnvLogLevel, strconv.Itoa(int(level))) {
		return status.Errorf(status.FailedPrecondition,
			"config: set log level: the TensorFlow library is already loaded; set the level before any other use of tflow")
	}
	return nil
}
