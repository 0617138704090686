package bench

import (
	"bytes"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tflow-go/tflow/internal/dev/tftest"
	"github.com/tflow-go/tflow/tf"
)

// compileCLoop builds the C baseline against the runtime that this process uses.
func compileCLoop(t testing.TB) string {
	t.Helper()
	args := []string{"-O2", "-pthread", "-I" + tftest.IncludeDir(t), "testdata/c_loop.c"}
	return tftest.CompileC(t, "c_loop", append(args, tftest.LinkFlags(t)...)...)
}

// cRunner starts the C baseline with that many calling threads. It also returns the bytes of the baseline's outputs.
func (w *workload) cRunner(t testing.TB, program string, threads int) (runner, map[string][]byte) {
	t.Helper()
	dir := t.TempDir()
	outputFiles := w.writePlan(t, dir)
	r := processRunner(t, "c", exec.Command(program, w.dir, dir), threads)
	outputs := map[string][]byte{}
	for key, file := range outputFiles {
		var err error
		outputs[key], err = os.ReadFile(filepath.Join(dir, file))
		require.NoError(t, err)
	}
	return r, outputs
}

// writePlan writes the files that c_loop.c describes, and returns the file of each output.
// Feeds and fetches come in the order of their keys, as in Call.
func (w *workload) writePlan(t testing.TB, dir string) map[string]string {
	write := func(name string, data []byte) {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), data, 0o600))
	}
	port := func(info tf.TensorInfo) string { return strings.Replace(info.Name, ":", " ", 1) }
	signature := w.fn.Signature()
	var plan []byte
	for i, key := range slices.Sorted(maps.Keys(w.inputs)) {
		input, file := w.inputs[key], fmt.Sprint("in", i)
		write(file, contents(t, input))
		plan = fmt.Appendf(plan, "feed %s %s %d %d %s\n", port(signature.Inputs[key]), file,
			input.DataType(), len(input.Shape()), strings.Trim(fmt.Sprint(input.Shape()), "[]"))
	}
	outputFiles := map[string]string{}
	for i, key := range slices.Sorted(maps.Keys(signature.Outputs)) {
		outputFiles[key] = fmt.Sprint("out", i)
		plan = fmt.Appendf(plan, "fetch %s %s\n", port(signature.Outputs[key]), outputFiles[key])
	}
	write("plan", plan)
	write("config", w.config)
	return outputFiles
}

func contents(t testing.TB, tensor *tf.Tensor) []byte {
	if tensor.DataType() == tf.String {
		values, err := tf.ToSlice[string](tensor)
		require.NoError(t, err)
		return []byte(strings.Join(values, "\x00") + "\x00")
	}
	var raw bytes.Buffer
	_, err := tensor.WriteContentsTo(&raw)
	require.NoError(t, err)
	return raw.Bytes()
}

// A comparison is worth something only if both sides do the same work.
func TestCLoopComputesWhatCallDoes(t *testing.T) {
	if testing.Short() {
		t.Skip("it compiles and starts a C program")
	}
	program := compileCLoop(t)
	for _, name := range []string{"text", "ranker"} {
		t.Run(name, func(t *testing.T) {
			w := loadWorkload(t, name, inlineConfig)
			c, fromC := w.cRunner(t, program, 2)
			require.Positive(t, timeCalls(t, c, 3))
			outputs, err := w.fn.Call(t.Context(), w.inputs)
			require.NoError(t, err)
			defer outputs.Close()
			compared := 0
			for key, output := range outputs {
				if output.DataType() != tf.String { // The baseline writes only the headers of strings.
					require.Equal(t, contents(t, output), fromC[key], key)
					compared++
				}
			}
			require.Positive(t, compared)
		})
	}
}
