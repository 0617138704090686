package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/tflow-go/tflow/internal/codec/tensorjson"
)

type runFlags struct {
	call      callFlags
	timeout   time.Duration
	outdir    string
	overwrite bool
}

func newRunCommand() *cobra.Command {
	var f runFlags
	cmd := &cobra.Command{
		Use:   "run DIR --input FILE",
		Short: "Call a model once and print its outputs as JSON",
		Long: `Call one signature of a SavedModel, and print {"outputs": {name: values}}.

The input is TensorFlow Serving's JSON, {"inputs": …} or {"instances": […]},
a .npy file for a signature with one input, or a .npz file with an array for
each input. Values are converted to the signature's dtypes where they fit.`,
		Example: `  tflow run model --input request.json
  echo '{"inputs": {"x": [1, 2, 3]}}' | tflow run model --input -
  tflow run model --inputs 'image=cat.npy' --output scores --outdir results`,
		RunE: f.run,
	}
	f.call.register(cmd)
	flags := cmd.Flags()
	flags.DurationVar(&f.timeout, "timeout", 0, "stop the call after this `duration`, such as 30s; loading does not count")
	flags.StringVar(&f.outdir, "outdir", "", "also write each output as NAME.npy in this `folder`")
	flags.BoolVar(&f.overwrite, "overwrite", false, "let --outdir replace files")
	return cmd
}

func (f *runFlags) run(cmd *cobra.Command, args []string) (err error) {
	if f.timeout < 0 {
		return usageErrorf("--timeout %v is negative", f.timeout)
	}
	if f.overwrite && f.outdir == "" {
		return usageErrorf("--overwrite needs --outdir")
	}
	call, err := f.call.prepare(cmd, args)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, call.close()) }()

	ctx := cmd.Context()
	if f.timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, f.timeout)
		defer cancel()
	}
	outputs, err := call.fn.Call(ctx, call.inputs)
	switch {
	case err == nil:
	case cmd.Context().Err() != nil:
		return errInterrupted
	case f.timeout > 0 && errors.Is(err, context.DeadlineExceeded):
		return fmt.Errorf("the call did not finish within --timeout %v", f.timeout)
	default:
		return err
	}
	defer func() { err = errors.Join(err, outputs.Close()) }()

	text, err := tensorjson.AppendTensors([]byte(`{"outputs": `), outputs)
	if err != nil {
		return fmt.Errorf("%w; leave that output out with --output", err)
	}
	if f.outdir != "" {
		if err := saveOutputs(f.outdir, outputs, f.overwrite); err != nil {
			return fmt.Errorf("--outdir: %w", err)
		}
	}
	_, err = cmd.OutOrStdout().Write(append(text, "}\n"...))
	return err
}
