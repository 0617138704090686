package main

import (
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/tflow-go/tflow/tf"
)

// release is set by scripts/release, through the linker.
var release string

// version names this build: by its release, or else as the go command did.
func version() string {
	if release != "" {
		return release
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}

// addVersionFlag adds --version. Left to itself, cobra would also claim -v.
func addVersionFlag(root *cobra.Command) {
	root.Version = buildDescription()
	root.Flags().Bool("version", false, "print tflow's version; the version command also prints TensorFlow's")
}

func buildDescription() string {
	return fmt.Sprintf("%s %s %s/%s", version(), runtime.Version(), runtime.GOOS, runtime.GOARCH)
}

func newVersionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the versions of tflow and of the TensorFlow runtime",
		Args:  cobra.NoArgs,
		RunE:  printVersions,
	}
}

// printVersions succeeds without a runtime too, since tflow's own version is still worth knowing.
func printVersions(cmd *cobra.Command, _ []string) error {
	if err := new(settingsFlags).applyLogLevel(); err != nil {
		return err
	}
	out := cmd.OutOrStdout()
	fmt.Fprintln(out, "tflow version", buildDescription())
	if library := tf.Version(); library != "" {
		fmt.Fprintln(out, "TensorFlow Library:", library)
	} else {
		fmt.Fprintln(out, "TensorFlow Library: none could be opened; tflow doctor says why")
	}
	return nil
}
