// Package settings holds the process-wide settings, and builds the ConfigProto
// of every session and eager context from them.
package settings

import (
	"math"
	"os"
	"strconv"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/tflow-go/tflow/internal/status"
	"github.com/tflow-go/tflow/third_party/tfpb"
)

// Limits past which TensorFlow would abort for want of threads or memory.
const (
	MaxThreads = 4096
	MaxDevices = 1024
)

// Parse reads a caller's serialized ConfigProto, and refuses what would abort the process.
func Parse(serialized []byte) (*tfpb.ConfigProto, error) {
	config := &tfpb.ConfigProto{}
	if err := proto.Unmarshal(serialized, config); err != nil {
		return nil, status.Errorf(status.InvalidArgument, "Config is not a serialized ConfigProto: %w", err)
	}
	return config, check(config)
}

// envThreads returns the count in one of TensorFlow's thread variables, or 0.
func envThreads(variable string) int64 {
	count, _ := strconv.ParseInt(os.Getenv(variable), 10, 32)
	return count
}

type bound struct {
	name             string
	value, low, high int64
}

func check(config *tfpb.ConfigProto) error {
	bounds := []bound{
		{"intra_op_parallelism_threads", int64(config.GetIntraOpParallelismThreads()), 0, MaxThreads},
		{"inter_op_parallelism_threads", max(int64(config.GetInterOpParallelismThreads()), -1), -1, MaxThreads},
		{"TF_NUM_INTRAOP_THREADS", envThreads("TF_NUM_INTRAOP_THREADS"), 0, MaxThreads},
		{"TF_NUM_INTEROP_THREADS", max(envThreads("TF_NUM_INTEROP_THREADS"), -1), -1, MaxThreads},
	}
	var pooled int64
	for _, pool := range config.GetSessionInterOpThreadPool() {
		bounds = append(bounds, bound{"session_inter_op_thread_pool.num_threads", int64(pool.GetNumThreads()), 0, MaxThreads})
		pooled += max(int64(pool.GetNumThreads()), 1)
	}
	bounds = append(bounds, bound{"the sum of session_inter_op_thread_pool's threads", pooled, 0, MaxThreads})
	for device, count := range config.GetDeviceCount() {
		bounds = append(bounds, bound{"device_count of " + strconv.Quote(device), int64(count), 0, MaxDevices})
	}
	for _, b := range bounds {
		if b.value < b.low || b.value > b.high {
			return status.Errorf(status.InvalidArgument, "%s is %d, and must be from %d to %d", b.name, b.value, b.low, b.high)
		}
	}
	for _, options := range []*tfpb.GPUOptions{config.GetGpuOptions(), config.GetPluggableDeviceOptions()} {
		if fraction := options.GetPerProcessGpuMemoryFraction(); fraction < 0 || math.IsNaN(fraction) || math.IsInf(fraction, 0) {
			return status.Errorf(status.InvalidArgument, "per_process_gpu_memory_fraction is %v, which is no share of a device", fraction)
		}
	}
	return nil
}

// CheckXLA returns an error if a session would ignore a request for XLA.
func CheckXLA() error {
	for _, flag := range strings.Fields(os.Getenv("TF_XLA_FLAGS")) {
		if flag == "--tf_xla_auto_jit=-1" {
			return status.Errorf(status.FailedPrecondition, "XLA is asked for, but TF_XLA_FLAGS overrides that with %s", flag)
		}
	}
	return nil
}
