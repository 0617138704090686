package main

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tflow-go/tflow/internal/codec/atomicfile"
	"github.com/tflow-go/tflow/internal/status"
	"github.com/tflow-go/tflow/profiler"
)

var formatsByExtension = map[string]profiler.Format{
	".html": profiler.FormatHTML, ".json": profiler.FormatJSON, ".pb": profiler.FormatProto,
	".pprof": profiler.FormatPprof, ".trace": profiler.FormatTrace,
}

// profileOutputFlags say what to show of a profile, and where.
type profileOutputFlags struct {
	given  profiler.WriteOptions
	file   string
	advice bool
}

func (f *profileOutputFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar((*string)(&f.given.View), "view", "op", "the `view`: op, scope, graph or code")
	flags.StringVar((*string)(&f.given.Format), "format", "",
		"the `format`: text, json, proto, pprof, trace or html (default: by --out's extension, else text)")
	flags.StringVarP(&f.file, "out", "o", "", "write to this `file`, not to standard output")
	flags.BoolVar(&f.advice, "advice", false, "follow the table with a few lines of advice")
	registerViewOptions(cmd, &f.given.Options)
}

// options checks the flags as far as that can be done with no profile.
func (f *profileOutputFlags) options(cmd *cobra.Command, diff bool) (profiler.WriteOptions, error) {
	options := f.given
	options.Format = cmp.Or(options.Format, formatsByExtension[strings.ToLower(filepath.Ext(f.file))], profiler.FormatText)
	trial, empty := options, &profiler.Profile{}
	trial.Step = 0
	err := empty.Write(io.Discard, trial)
	if diff {
		err = profiler.WriteDiff(io.Discard, empty, empty, trial)
	}
	binary := options.Format == profiler.FormatProto || options.Format == profiler.FormatPprof
	switch {
	case errors.Is(err, status.InvalidArgument):
		return options, usageError{err}
	case f.advice && options.Format != profiler.FormatText:
		return options, usageErrorf("--advice goes with the text format, not with %s; the html format always has it", options.Format)
	case binary && f.file == "" && isTerminal(cmd.OutOrStdout()):
		return options, usageErrorf("the %s format is binary; send it to a file with -o", options.Format)
	}
	return options, nil
}

// write shows p, or how it differs from before if that is not nil.
func (f *profileOutputFlags) write(cmd *cobra.Command, before, p *profiler.Profile, options profiler.WriteOptions) (err error) {
	var out bytes.Buffer
	if before != nil {
		err = profiler.WriteDiff(&out, before, p, options)
	} else {
		err = p.Write(&out, options)
	}
	if err == nil && f.advice {
		var lines []string
		lines, err = p.Advice()
		printf(&out, "\n")
		for _, line := range lines {
			printf(&out, "- %s\n", line)
		}
	}
	if err != nil {
		return err
	}
	if f.file == "" {
		_, err = out.WriteTo(cmd.OutOrStdout())
		return err
	}
	// A rename would put a plain file in the place of a pipe, or of a link such as /dev/stdout.
	if info, err := os.Lstat(f.file); err == nil && !info.Mode().IsRegular() {
		return os.WriteFile(f.file, out.Bytes(), 0o666)
	}
	return atomicfile.Write(f.file, out.Bytes())
}

// checkDestination refuses a path that cannot be a file, or is one of the command's other files.
func checkDestination(flag, path string, others ...string) error {
	if path == "" {
		return nil
	}
	if _, err := os.Stat(filepath.Dir(path) + "/."); err != nil {
		return fmt.Errorf("%s: %w", flag, err)
	}
	info, err := os.Stat(path)
	if err == nil && info.IsDir() {
		return usageErrorf("%s %s is a folder; name a file", flag, path)
	}
	for _, other := range others {
		if other != "" && filepath.Clean(other) == filepath.Clean(path) || isFile(info, other) {
			return usageErrorf("%s %s would overwrite a file that this command also uses", flag, path)
		}
	}
	return nil
}

func isFile(info os.FileInfo, path string) bool {
	other, err := os.Stat(path)
	return err == nil && os.SameFile(info, other)
}

func isTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	if !ok {
		return false
	}
	info, err := file.Stat()
	return err == nil && info.Mode()&os.ModeCharDevice != 0 && !isFile(info, os.DevNull)
}
