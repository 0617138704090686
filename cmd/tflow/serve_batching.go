package main

import (
	"fmt"
	"log/slog"

	"github.com/spf13/pflag"

	"github.com/tflow-go/tflow/internal/codec/servingconfig"
	"github.com/tflow-go/tflow/tf/serve"
)

// serveBatchingFlags say whether and how requests are merged.
type serveBatchingFlags struct {
	enable, perModel, assumeIndependent bool
	file                                string
	// set tells --enable-batching=false from a flag that was left out.
	set *pflag.FlagSet
}

func (f *serveBatchingFlags) register(flags *pflag.FlagSet) {
	f.set = flags
	flags.BoolVar(&f.enable, "enable-batching", false, "merge concurrent requests where that changes no answer")
	flags.StringVar(&f.file, "batching-parameters-file", "", "batch by this TensorFlow Serving `file`")
	flags.BoolVar(&f.perModel, "enable-per-model-batching-parameters", false, "batch only the versions that have a batching_params.pbtxt, each by its own")
	flags.BoolVar(&f.assumeIndependent, "assume-independent-rows", false, "when batching, merge requests unchecked, even if a model's graph mixes rows")
}

// isOn reports whether anything is batched. Batching parameters imply --enable-batching, unless that is given as false.
func (f *serveBatchingFlags) isOn() bool {
	if f.set.Changed("enable-batching") {
		return f.enable
	}
	return f.file != "" || f.perModel
}

// apply sets the batching fields of config, and warns of each flag that has no effect.
func (f *serveBatchingFlags) apply(log *slog.Logger, config *serve.ModelConfig) error {
	if !f.isOn() {
		warnIf := func(given bool, flag string) {
			if given {
				log.Warn(flag + " has no effect, since batching is off")
			}
		}
		warnIf(f.file != "", "--batching-parameters-file")
		warnIf(f.perModel, "--enable-per-model-batching-parameters")
		warnIf(f.assumeIndependent, "--assume-independent-rows")
		return nil
	}
	var read servingconfig.Batching
	if f.file != "" {
		var warnings []string
		var err error
		if read, warnings, err = servingconfig.ReadBatching(f.file); err != nil {
			return fmt.Errorf("--batching-parameters-file: %w", err)
		}
		if f.perModel {
			warnings = append(warnings, "only num_batch_threads is taken from this file, because of --enable-per-model-batching-parameters")
		}
		for _, warning := range warnings {
			log.Warn(warning, "path", f.file)
		}
	}
	options := serve.BatchOptions{Workers: read.Workers, AssumeIndependentRows: f.assumeIndependent}
	if !f.perModel {
		options.MaxBatchSize, options.MaxWait, options.AllowedSizes, options.MaxQueue = read.MaxBatchSize, read.MaxWait, read.AllowedSizes, read.MaxQueue
		options.SplitLargeCalls, options.PadVariableLength = read.SplitLargeCalls, read.PadVariableLength
	}
	config.Batching, config.BatchingPerVersion, config.BatchingNeedsFile = &options, f.perModel, f.perModel
	return nil
}
