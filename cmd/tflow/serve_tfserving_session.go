package main

import (
	"fmt"
	"log/slog"

	"github.com/spf13/pflag"
	"google.golang.org/protobuf/proto"

	"github.com/tflow-go/tflow/config"
	"github.com/tflow-go/tflow/internal/codec/servingconfig"
	"github.com/tflow-go/tflow/internal/native/settings"
	"github.com/tflow-go/tflow/third_party/tfpb"
)

// tfServingSessionFlags are the flags of tensorflow_model_server that say how TensorFlow runs a model.
type tfServingSessionFlags struct {
	threads, intraOp, interOp  int
	gpuShare                   float64
	configFile, mixedPrecision string
}

func (f *tfServingSessionFlags) register(flags *pflag.FlagSet) {
	flags.IntVar(&f.threads, "tensorflow-session-parallelism", 0, "set both --intra-op-threads and --inter-op-threads to this `count`")
	flags.IntVar(&f.intraOp, "tensorflow-intra-op-parallelism", 0, "set --intra-op-threads to this `count`")
	flags.IntVar(&f.interOp, "tensorflow-inter-op-parallelism", 0, "set --inter-op-threads to this `count`")
	flags.Float64Var(&f.gpuShare, "per-process-gpu-memory-fraction", 0, "set --gpu-memory-fraction to this `share`, if there is a GPU")
	flags.StringVar(&f.configFile, "tensorflow-session-config-file", "", "load models with the ConfigProto in this text `file`")
	flags.StringVar(&f.mixedPrecision, "mixed-precision", "", "with the `mode` bfloat16, let oneDNN compute in that type on the CPU")
}

func (f *tfServingSessionFlags) applyTo(ours *settingsFlags, flags *pflag.FlagSet, log *slog.Logger) (err error) {
	switch validShare := f.gpuShare >= 0 && f.gpuShare <= 1; {
	case !validShare:
		return usageErrorf("--per_process_gpu_memory_fraction %v is not from 0 to 1", f.gpuShare)
	case f.gpuShare > 0 && (flags.Changed("gpu-memory-fraction") || flags.Changed("gpu-memory-limit")):
		return usageErrorf("--per_process_gpu_memory_fraction cannot be combined with --gpu-memory-fraction or --gpu-memory-limit")
	}
	if err := f.applyThreads(ours, flags, log); err != nil {
		return err
	}
	session := new(tfpb.ConfigProto)
	if f.configFile != "" {
		if session, err = servingconfig.ReadSession(f.configFile); err != nil {
			return fmt.Errorf("--tensorflow-session-config-file: %w", err)
		}
	}
	// Flags win over the file. They set the whole process, which only fills in what a session leaves out.
	if ours.intraOp != 0 {
		session.IntraOpParallelismThreads = 0
	}
	if ours.interOp != 0 {
		session.InterOpParallelismThreads = 0
	}
	if f.gpuShare > 0 && session.GpuOptions != nil {
		session.GpuOptions.PerProcessGpuMemoryFraction = 0
	}
	switch f.mixedPrecision {
	case "":
	case "bfloat16":
		rewrites := &tfpb.RewriterConfig{AutoMixedPrecisionOnednnBfloat16: tfpb.RewriterConfig_ON}
		proto.Merge(session, &tfpb.ConfigProto{GraphOptions: &tfpb.GraphOptions{RewriteOptions: rewrites}})
	default:
		warnOfFlags(flags, log, "its only mode is bfloat16", "mixed-precision")
	}
	if proto.Size(session) > 0 {
		ours.options.Config, err = proto.Marshal(session)
	}
	return err
}

func (f *tfServingSessionFlags) applyThreads(ours *settingsFlags, flags *pflag.FlagSet, log *slog.Logger) error {
	intraOp, interOp := f.intraOp, f.interOp
	switch {
	case max(f.threads, intraOp, interOp) > settings.MaxThreads:
		return usageErrorf("the --tensorflow_*_parallelism flags take at most %d threads", settings.MaxThreads)
	case min(f.threads, intraOp, interOp) > 0:
		return usageErrorf("give either --tensorflow_session_parallelism, or --tensorflow_intra_op_parallelism and --tensorflow_inter_op_parallelism")
	case f.threads != 0 && max(intraOp, interOp) > 0:
		warnOfFlags(flags, log, "a flag for one kind of threads is given too", "tensorflow-session-parallelism")
	case f.threads != 0:
		intraOp, interOp = f.threads, f.threads
	}
	if intraOp > 0 && ours.intraOp != 0 || interOp != 0 && ours.interOp != 0 {
		return usageErrorf("a thread count is given twice, by a --tensorflow_*_parallelism flag and by --intra-op-threads or --inter-op-threads")
	}
	if intraOp > 0 {
		ours.intraOp = intraOp
	}
	if interOp > 0 {
		ours.interOp = interOp
	} else if interOp < 0 {
		ours.options.InterOpThreads = -1 // TensorFlow takes a negative count to mean the calling thread.
	}
	return nil
}

// applyGPUShare must follow settingsFlags.apply, which decides what GPUs there are.
func (f *tfServingSessionFlags) applyGPUShare(log *slog.Logger) error {
	if f.gpuShare == 0 {
		return nil
	}
	gpus, err := config.VisibleDevices("GPU")
	if err != nil {
		return err
	}
	if len(gpus) == 0 {
		log.Warn("--per_process_gpu_memory_fraction has no effect, since there is no GPU")
		return nil
	}
	if err := config.SetMemoryFraction(f.gpuShare); err != nil {
		return fmt.Errorf("--per_process_gpu_memory_fraction: %w", err)
	}
	return nil
}
