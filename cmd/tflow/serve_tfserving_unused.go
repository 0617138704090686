package main

import (
	"log/slog"

	"github.com/spf13/pflag"
)

// An unusedFlag is a flag of tensorflow_model_server that sets nothing here.
type unusedFlag struct {
	name string
	// zero is false, 0 or "", by the flag's type.
	zero any
	// isRefused is set if ignoring any other value than zero would serve something else than was asked for.
	isRefused bool
	reason    string
}

const (
	reasonGoroutines = "each request has a goroutine; --max-in-flight limits them"
	reasonNoTFLite   = "there is no TensorFlow Lite runtime"
	reasonXLA        = "functions exported with jit_compile are always compiled; --xla compiles the rest"
)

var unusedFlags = []unusedFlag{
	{"rest_api_num_threads", 0, false, reasonGoroutines},
	{"grpc_max_threads", 0, false, reasonGoroutines},
	{"num_unload_threads", 0, false, "each version unloads in the background"},
	{"flush_filesystem_caches", false, false, "no files are cached in memory"},
	{"remove_unused_fields_from_bundle_metagraph", false, false, "it tunes TensorFlow Serving's own copy of the graph"},
	{"allow_version_labels_for_unavailable_models", false, false, "a label may always name a version that is not available yet"},
	{"enable_signature_method_name_check", false, false, "a signature is checked by its inputs and outputs, not by its method name"},
	{"enable_grpc_healthcheck_service", false, false, "the health service is always on"},
	{"xla_cpu_compilation_enabled", false, false, reasonXLA},
	{"xla_gpu_compilation_enabled", false, false, reasonXLA},
	{"num_tflite_pools", 0, false, reasonNoTFLite},
	{"num_tflite_interpreters_per_pool", 0, false, reasonNoTFLite},
	{"skip_initialize_tpu", false, false, "TPUs are never initialized"},

	{"prefer_tflite_model", false, true, reasonNoTFLite + "; without the flag, saved_model.pb is served"},
	{"use_alts_credentials", false, true, "ALTS is not built in; use --ssl_config_file"},
	{"platform_config_file", "", true, "it configures TensorFlow Serving's C++ loaders; use --tensorflow_session_config_file and --batching_parameters_file"},
	{"thread_pool_factory_config_file", "", true, "it names a C++ class linked into TensorFlow Serving; use --tensorflow_intra_op_parallelism and --tensorflow_inter_op_parallelism"},
}

// registerUnusedFlags adds the flags, and leaves them out of the help.
func registerUnusedFlags(flags *pflag.FlagSet) {
	for _, unused := range unusedFlags {
		switch zero := unused.zero.(type) {
		case bool:
			flags.Bool(unused.name, zero, unused.reason)
		case int:
			flags.Int(unused.name, zero, unused.reason)
		case string:
			flags.String(unused.name, zero, unused.reason)
		}
		flags.Lookup(unused.name).Hidden = true
	}
}

func checkUnusedFlags(flags *pflag.FlagSet, log *slog.Logger) error {
	for _, unused := range unusedFlags {
		if !unused.isRefused {
			warnOfFlags(flags, log, unused.reason, unused.name)
		} else if flag := flags.Lookup(unused.name); flag.Value.String() != flag.DefValue {
			return usageErrorf("--%s is not supported, since %s", unused.name, unused.reason)
		}
	}
	return nil
}
