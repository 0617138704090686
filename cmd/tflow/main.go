// Command tflow installs a TensorFlow runtime, and inspects and runs SavedModels.
// Run "tflow --help" for its commands.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// The first signal cancels the command; a second one kills the process.
	context.AfterFunc(ctx, stop)
	os.Exit(execute(ctx, commandLine(os.Args, os.Stderr), os.Stdin, os.Stdout, os.Stderr))
}
