package main

import (
	"io"
	"log/slog"
	"path/filepath"
	"strings"
)

// modelServerName is the name of TensorFlow Serving's binary. Manifests start it by
// that name, so a link of that name to this command behaves as it does.
const modelServerName = "tensorflow_model_server"

// commandLine returns the arguments for [execute], given those of the process.
func commandLine(argv []string, stderr io.Writer) []string {
	if filepath.Base(argv[0]) != modelServerName {
		return argv[1:]
	}
	flags := newServeCommand().Flags()
	flags.BoolP("help", "h", false, "")
	args, given := []string{"serve", "--port=8500"}, argv[1:]
	for i := 0; i < len(given); i++ {
		arg := given[i]
		name, _, hasValue := strings.Cut(arg, "=")
		flag := flags.Lookup(strings.TrimPrefix(name, "--"))
		switch {
		case arg == "-h":
			args = append(args, arg)
		case flag == nil || !strings.HasPrefix(name, "--"):
			// TensorFlow Serving starts in spite of these, so working manifests have them.
			slog.New(slog.NewTextHandler(stderr, nil)).Warn("ignoring an unknown argument", "argument", name)
		case !hasValue && flag.NoOptDefVal == "" && i+1 < len(given):
			i++
			args = append(args, arg, given[i])
		default:
			args = append(args, arg)
		}
	}
	return args
}
