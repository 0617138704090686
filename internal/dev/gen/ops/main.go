// Command ops reads the registry of the TensorFlow library, and generates the
// wrappers of package op, package graphdef's list of built-in ops and package opdefs's
// definitions. Its argument is the module's root.
// Standard input lists the ops that have a page under tf.raw_ops.
//
// It prints each op that it leaves out, and why.
package main

import (
	"cmp"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/tflow-go/tflow/internal/native/capi"
	"github.com/tflow-go/tflow/third_party/tfpb"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: ops ROOT < names of tf.raw_ops")
	}
	if err := run(os.Args[1]); err != nil {
		log.Fatal(err)
	}
}

func run(root string) error {
	documented, err := io.ReadAll(os.Stdin)
	if err != nil {
		return err
	}
	ops, err := registry()
	if err != nil {
		return err
	}
	files, err := generate(ops, strings.Fields(string(documented)), os.Stdout)
	if err != nil {
		return err
	}
	if err := write(filepath.Join(root, "tf", "op"), files); err != nil {
		return err
	}
	definitions, err := renderDefinitions(ops)
	if err != nil {
		return err
	}
	if err := write(filepath.Join(root, "cmd", "tflow", "internal", "opdefs"), map[string][]byte{"builtin_gen.go": definitions}); err != nil {
		return err
	}
	return write(filepath.Join(root, "internal", "model", "graphdef"), map[string][]byte{"ops_builtin_gen.go": renderNames(ops)})
}

func write(dir string, files map[string][]byte) error {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	for name, source := range files {
		if err := os.WriteFile(filepath.Join(dir, name), source, 0o666); err != nil {
			return err
		}
	}
	return nil
}

func registry() ([]*tfpb.OpDef, error) {
	if _, err := capi.Load(); err != nil {
		return nil, err
	}
	var list tfpb.OpList
	err := proto.Unmarshal(capi.RegisteredOps(), &list)
	return list.GetOp(), err
}

// generate returns the source of each file by its name.
func generate(ops []*tfpb.OpDef, documented []string, report io.Writer) (map[string][]byte, error) {
	ops = slices.SortedFunc(slices.Values(ops), func(a, b *tfpb.OpDef) int {
		return cmp.Or(cmp.Compare(strings.ToLower(a.Name), strings.ToLower(b.Name)), cmp.Compare(a.Name, b.Name))
	})
	var wrappers []*wrapper
	var reasons []string
	leftOut := map[string][]string{}
	for _, def := range ops {
		reason := whyLeftOut(def)
		if reason == "" {
			wrappers = append(wrappers, newWrapper(def, slices.Contains(documented, def.Name)))
			continue
		}
		if leftOut[reason] == nil {
			reasons = append(reasons, reason)
		}
		leftOut[reason] = append(leftOut[reason], def.Name)
	}
	for _, reason := range reasons {
		fmt.Fprintf(report, "left out (%s): %s\n", reason, strings.Join(leftOut[reason], " "))
	}
	nameOptions(wrappers, report)
	fmt.Fprintf(report, "wrapped %d of %d ops\n", len(wrappers), len(ops))
	return renderFiles(wrappers)
}
