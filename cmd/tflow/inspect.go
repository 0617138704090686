package main

// What show and scan share.

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"
	"unicode/utf16"

	"github.com/spf13/cobra"

	"github.com/tflow-go/tflow/internal/model/savedmodel"
	"github.com/tflow-go/tflow/third_party/tfpb"
)

// registerForAllTags is register for a command that covers every meta graph by default.
func (f *modelFlags) registerForAllTags(cmd *cobra.Command) {
	f.register(cmd)
	cmd.Flags().Lookup("tag_set").Usage = "comma-separated `tags` of one meta graph (default: all of them)"
}

// readMetaGraphs returns all of a model's meta graphs, or the one that tags select.
func readMetaGraphs(dir string, tags []string, all bool) ([]*tfpb.MetaGraphDef, error) {
	model, err := savedmodel.Read(dir)
	if err != nil || all {
		return model.GetMetaGraphs(), err
	}
	meta, err := savedmodel.SelectMetaGraph(model, tags)
	if err != nil {
		return nil, err
	}
	return []*tfpb.MetaGraphDef{meta}, nil
}

// tagsOf never returns nil, which JSON would print as null.
func tagsOf(meta *tfpb.MetaGraphDef) []string {
	return append([]string{}, meta.GetMetaInfoDef().GetTags()...)
}

// printReports prints one report for each meta graph. In text, tabs part aligned columns.
func printReports[R interface{ writeText(io.Writer) }](w io.Writer, reports []R, asJSON bool) error {
	var out bytes.Buffer
	if asJSON {
		data, err := json.MarshalIndent(map[string][]R{"meta_graphs": reports}, "", "  ")
		if err != nil {
			return err
		}
		writeEscapedJSON(&out, string(data)+"\n")
	} else {
		table := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
		for i, report := range reports {
			if i > 0 {
				printf(table, "\n")
			}
			report.writeText(table)
		}
		if err := table.Flush(); err != nil {
			return err
		}
	}
	_, err := out.WriteTo(w)
	return err
}

// writeEscapedJSON escapes the control characters that encoding/json lets
// through to the terminal. They can only stand inside strings.
func writeEscapedJSON(out *bytes.Buffer, document string) {
	for _, r := range document {
		if r == '\n' || strconv.IsPrint(r) {
			out.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			printf(out, `\u%04x`, unit)
		}
	}
}

// printf writes to one of printReports' buffers, which cannot fail.
func printf(w io.Writer, format string, args ...any) { _, _ = fmt.Fprintf(w, format, args...) }

// printable quotes a name from a model unless it is one plain word, so that it
// cannot drive the terminal or pass for other output.
func printable(name string) string {
	quoted := strconv.Quote(name)
	if name == "" || len(quoted) != len(name)+len(`""`) || strings.ContainsAny(name, " ,") {
		return quoted
	}
	return name
}

func joinPrintable(names []string, separator string) string {
	safe := make([]string, len(names))
	for i, name := range names {
		safe[i] = printable(name)
	}
	return strings.Join(safe, separator)
}

func countOf(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return strconv.Itoa(n) + " " + noun
}
