package serve

import (
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/tflow-go/tflow/internal/model/savedmodel"
	"github.com/tflow-go/tflow/internal/status"
	"github.com/tflow-go/tflow/tf"
)

// load makes the version ready for calls. After an error it still needs its free.
func (v *version) load(ctx context.Context, s *Server, metrics *modelMetrics) error {
	if err := v.inspect(); err != nil {
		return err
	}
	batching, err := v.batchOptions()
	if err != nil {
		return err
	}
	if v.config.Optimize {
		if v.saved, err = v.tune(ctx, s.tuning, batching); err != nil {
			if ctx.Err() != nil {
				return err
			}
			v.log.Warn("cannot optimize; loading the version as it is", "error", err)
		}
	}
	if v.saved == nil {
		if v.saved, err = tf.LoadSavedModel(v.dir, v.config.Tags, v.config.Session); err != nil {
			return err
		}
	}
	devices, err := v.saved.Session.ListDevices()
	if err != nil {
		return err
	}
	for _, device := range devices {
		if device.Type != "CPU" {
			v.devices = append(v.devices, device.Name)
		}
	}
	if err := v.prepareSignatures(batching, metrics); err != nil {
		return err
	}
	return v.warmUp(ctx)
}

// inspect keeps the signatures' definitions, and looks for the assets, which a model may not read until it is called.
func (v *version) inspect() error {
	saved, err := savedmodel.Read(v.dir)
	if err != nil {
		return err
	}
	meta, err := savedmodel.SelectMetaGraph(saved, v.config.Tags)
	if err != nil {
		return err
	}
	v.definitions = meta.GetSignatureDef()
	for _, asset := range meta.GetAssetFileDef() {
		if _, err := os.Stat(filepath.Join(v.dir, "assets", asset.GetFilename())); err != nil {
			return status.Wrapf(err, "the model lacks an asset")
		}
	}
	return nil
}

// prepareSignatures fails only if none can be called.
func (v *version) prepareSignatures(batching *BatchOptions, metrics *modelMetrics) error {
	v.signatures = map[string]*signature{}
	var faults []error
	for _, name := range slices.Sorted(maps.Keys(v.saved.Signatures)) {
		s := newSignature(v.saved, name)
		if v.signatures[name] = s; s.err != nil {
			faults = append(faults, s.err)
			v.log.Warn("a signature cannot be called", "signature", name, "error", s.err)
			continue
		}
		v.addBatcher(s, batching, metrics)
	}
	if len(v.signatures) == 0 {
		return status.Errorf(status.FailedPrecondition, "the model in %s has no signatures; export it with some", v.dir)
	}
	if len(faults) == len(v.signatures) {
		return errors.Join(faults...)
	}
	if fn, err := v.saved.Func(""); err == nil {
		v.main = v.signatures[fn.Name()]
	}
	return nil
}
