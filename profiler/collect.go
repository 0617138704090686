package profiler

import (
	"context"

	"github.com/tflow-go/tflow/internal/status"
	"github.com/tflow-go/tflow/tf"
	"github.com/tflow-go/tflow/third_party/tfpb"
)

// warmUpCalls outlast the building of the executor, of oneDNN's primitives and of XLA's code.
const warmUpCalls = 3

// Run calls fn three times to warm it up, and then profiles the given number of
// calls, one after another. The inputs stay the caller's. To profile the calls
// that a service makes itself, use [Attach].
func Run(ctx context.Context, fn *tf.Func, inputs tf.Tensors, calls int) (*Profile, error) {
	p, err := traceCalls(ctx, fn, inputs, calls)
	return p, status.Wrapf(err, "profiler: run")
}

func traceCalls(ctx context.Context, fn *tf.Func, inputs tf.Tensors, calls int) (*Profile, error) {
	if calls < 1 {
		return nil, status.Errorf(status.InvalidArgument, "the number of calls is %d; it must be at least 1", calls)
	}
	target, err := findTarget(fn)
	if err != nil {
		return nil, err
	}
	p, err := target.emptyProfile()
	if err != nil {
		return nil, err
	}
	for i := -warmUpCalls; i < calls; i++ {
		request := target.offers
		if i != 0 {
			request &^= tf.TraceGraphs
		}
		metadata, err := traceCall(ctx, fn, inputs, request)
		if err == nil && i >= 0 {
			err = p.AddStep(metadata)
		}
		if err != nil {
			return nil, err
		}
	}
	return p, nil
}

func traceCall(ctx context.Context, fn *tf.Func, inputs tf.Tensors, request tf.TraceParts) (*tfpb.RunMetadata, error) {
	options := &tfpb.RunOptions{TraceLevel: tfpb.RunOptions_SOFTWARE_TRACE, OutputPartitionGraphs: request&tf.TraceGraphs != 0}
	if request&tf.TraceHardware != 0 {
		options.TraceLevel = tfpb.RunOptions_FULL_TRACE
	}
	metadata := &tfpb.RunMetadata{}
	outputs, err := fn.CallWith(ctx, inputs, tf.WithRunOptions(options), tf.WithMetadata(metadata))
	if request&tf.TraceHardware != 0 && status.CodeOf(err) == status.AlreadyExists {
		// Another hardware trace has TensorFlow's one device profiler.
		return traceCall(ctx, fn, inputs, request&^tf.TraceHardware)
	}
	if err != nil {
		return nil, err
	}
	return metadata, outputs.Close()
}
