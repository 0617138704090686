package config

import (
	"github.com/tflow-go/tflow/internal/native/capi"
	"github.com/tflow-go/tflow/internal/native/settings"
	"github.com/tflow-go/tflow/internal/status"
)

// SetOneDNN turns oneDNN's CPU kernels on or off, whatever TF_ENABLE_ONEDNN_OPTS
// says. The library decides as it loads, so after that only the value in force
// is accepted. On a build that cannot comply, the first use fails.
func SetOneDNN(enable bool) error {
	return status.Wrapf(settings.Change(func(p *settings.Process) error {
		value := "0"
		if enable {
			value = "1"
		}
		if !capi.Loaded() && capi.SetenvBeforeLoad("TF_ENABLE_ONEDNN_OPTS", value) {
			p.OneDNN = &enable
			return nil
		}
		enabled, err := capi.OneDNNEnabled()
		if err == nil && enabled != enable {
			return status.Errorf(status.FailedPrecondition, "the TensorFlow library is already loaded; set oneDNN before any other use of tflow")
		}
		return err
	}), "config: set oneDNN")
}

// OneDNN opens the library and asks whether it uses oneDNN's kernels.
// The default depends on the processor.
func OneDNN() (enabled bool, err error) {
	if _, err = capi.Load(); err == nil {
		enabled, err = capi.OneDNNEnabled()
	}
	return enabled, status.Wrapf(err, "config: ask about oneDNN")
}
