package main

import (
	"context"
	"encoding/json"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tflow-go/tflow/cmd/tflow/internal/npy"
	"github.com/tflow-go/tflow/internal/dev/tftest"
	"github.com/tflow-go/tflow/tf"
)

// arrays is the folder of files that NumPy wrote.
const arrays = "internal/npy/testdata/"

func runFixture(t *testing.T, model, stdin string, args ...string) result {
	t.Helper()
	if stdin != "" && !slices.Contains(args, "--inputs") {
		args = append(args, "--input", "-")
	}
	before := tf.MemoryStats().Tensors
	got := tflowWithStdin(t, stdin, append([]string{"run", tftest.Fixture(model)}, args...)...)
	// A call that timed out lets go of its inputs a moment after it returns.
	assert.Eventually(t, func() bool { return tf.MemoryStats().Tensors <= before }, 5*time.Second, time.Millisecond, "tensors were left to the collector")
	return got
}

func readText(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(data)
}

func TestRunPrintsOutputs(t *testing.T) {
	const affine = `{"y": [2.5, 3.0, 3.5]}`
	stored := readText(t, arrays+"stored.npz")
	for _, c := range []struct{ model, stdin, args, want string }{
		{"affine", `{"inputs": {"x": [1, 2, 3]}}`, "", affine},
		{"affine", `{"instances": [1, 2, 3]}`, "--timeout 1m", affine},
		{"affine", `{"inputs": [NaN, -Infinity]}`, "", `{"y": [NaN, -Infinity]}`},
		{"affine", "", "--input " + arrays + "version1.npy", affine},
		{"affine", "", "--input " + arrays + "unnamed.npz", affine},
		{"affine", "", "--inputs x=" + arrays + "version2.npy --tag_set serve --signature_def serving_default", affine},
		{"affine", "[1, 2, 3]", "--inputs x=-", affine},
		{"affine", "", "--input_exprs x=(1,2.,3);", affine},
		{"pinned_gpu", `{"inputs": [1, 2, 3]}`, "--soft-placement", affine},
		{"two_inputs", stored, "", `{"y": [7.0]}`},
		{"two_inputs", stored, "--inputs a=-[a];b=-[b]", `{"y": [7.0]}`},
		{"two_inputs", stored, "--inputs a=-[a] --input_exprs b=[[0,1]]", `{"y": [9.0]}`},
		{"two_inputs", `{"inputs": {"a": [], "b": []}}`, "", `{"y": []}`},
		{"two_inputs", `{"inputs": [1], "signature_name": "many"}`, "--output output_2,output_10", `{"output_10": [11.0], "output_2": [3.0]}`},
		{"defaults", `{"inputs": [2]}`, "", `{"y": [6.0]}`},
		{"defaults", `{"inputs": {"x": [2], "scale": 5}}`, "", `{"y": [10.0]}`},
		{"vocabulary", `{"inputs": ["café", "fig"]}`, "", `{"ids": [2, -1]}`},
		{"vocabulary", "", "--input_exprs words=['a;b=c','banana']", `{"ids": [-1, 1]}`},
		{"counter", "", "--signature increment", `{"count": 1}`},
		{"counter", `{"inputs": 9007199254740993, "signature_name": "get"}`, "--signature increment_by", `{"count": 9007199254740993}`},
		{"tf1", `{"inputs": 3}`, "--tag_set train", `{"b": 5.0}`},
		{"tf1", "", `--signature regress --input_examples inputs=[{'x':[2.],"s":[b'\xff'],'n':[1],'e':[]},{'x':4.0}]`, `{"outputs": [3.0, 4.0]}`},
		{"composite", `{"inputs": [[[1], []], []]}`, "--signature ragged2", `{"y": [[[2.0], []], []]}`},
		{
			"composite", `{"inputs": {"indices": [[0, 2]], "values": [4], "dense_shape": [2, 3]}}`, "--signature sparse",
			`{"y": {"indices": [[0, 2]], "values": [8.0], "dense_shape": [2, 3]}}`,
		},
	} {
		got := runFixture(t, c.model, c.stdin, strings.Fields(c.args)...)
		assert.Equal(t, result{stdout: `{"outputs": ` + c.want + "}\n"}, got, "%s %s", c.model, c.args)
	}
}

func TestRunPassesEveryDtypeThrough(t *testing.T) {
	for dtypes, values := range map[string]string{
		"float16 bfloat16 float32 float64":           "[[-1.5, NaN], [Infinity, 0.25]]",
		"int8 int16 int32 int64 qint8 qint16 qint32": "[-128, 127]",
		"uint8 uint16 uint32 uint64 quint8 quint16":  "255",
		"complex64 complex128":                       `[{"real": 1.0, "imag": -2.0}]`,
		"bool":                                       "[true, false]",
		"string":                                     `["", "a\u0000b", {"b64": "/wA="}]`,
	} {
		for dtype := range strings.FieldsSeq(dtypes) {
			got := runFixture(t, "dtypes", `{"inputs": `+values+`}`, "--signature", dtype)
			assert.Equal(t, result{stdout: `{"outputs": {"y": ` + values + "}}\n"}, got, dtype)
		}
	}
}

func TestRunExplainsMistakes(t *testing.T) {
	const one = `{"inputs": [1]}`
	for _, c := range []struct {
		model, stdin, args string
		code               int
		want               string
	}{
		{"affine", "", "", exitUsage, `takes the inputs ["x"]`},
		{"affine", one, "--dir other", exitUsage, "given twice"},
		{"affine", one, "--signature a --signature_def b", exitUsage, "signature_def"},
		{"affine", one, "--overwrite", exitUsage, "needs --outdir"},
		{"affine", one, "--timeout -1s", exitUsage, "negative"},
		{"affine", one, "--input_exprs x=1", exitUsage, "cannot go with"},
		{"affine", "", "--inputs x.npy", exitUsage, "name=value"},
		{"affine", "", "--input_exprs x=1;x=2", exitUsage, "given twice"},
		{"affine", "", "--input_exprs x=np.ones(3)", exitUsage, "only Python literals"},
		{"affine", "", "--input_examples x=[{'a':[1,'b']}]", exitUsage, `feature "a": it mixes`},
		{"affine", "", "--input_examples x=[{}]", exitFailure, "this input is float32"},
		{"affine", "", "--input absent.json", exitFailure, "absent.json: no such file"},
		{"affine", "", "--input -", exitFailure, "standard input: it is empty"},
		{"affine", "\x80\x04N.", "", exitFailure, "pickle"},
		{"affine", one, "--signature serving", exitFailure, "serving_default"},
		{"affine", one, "--output z", exitFailure, `"z"`},
		{"affine", one, "--op-library absent.so", exitFailure, "absent.so"},
		{"affine", `{"inputs": [0, 1e39]}`, "", exitFailure, `input "x": at [1]: 1e39 does not fit float32`},
		{"affine", "", "--inputs x=" + arrays + "cases.npz[huge]", exitFailure, `input "x": npy: read: at [1][0]: 1e+39 does not fit float32`},
		{"affine", "", "--inputs x=" + arrays + "stored.npz", exitFailure, `the arrays ["a" "b"]; pick one`},
		{"affine", "", "--input_exprs x=[1];z=[2]", exitFailure, `unknown input "z"; the valid ones are ["x"]`},
		{"two_inputs", "", "--input " + arrays + "version1.npy", exitFailure, `takes the inputs ["a" "b"]`},
		{"two_inputs", `{"inputs": {"a": [[1, 2]], "b": [[1, 2]]}}`, "", exitFailure, `"a"`},
		{"two_inputs", `{"inputs": {"a": []}}`, "", exitFailure, `"b"`},
		{"composite", "", "--signature ragged --input " + arrays + "version1.npy", exitFailure, "as JSON"},
		{"loop", `{"inputs": 9e18}`, "--timeout 50ms", exitFailure, "within --timeout 50ms"},
	} {
		got := runFixture(t, c.model, c.stdin, strings.Fields(c.args)...)
		assert.Equal(t, c.code, got.code, got.stderr)
		assert.Contains(t, got.stderr, c.want)
		assert.Empty(t, got.stdout)
	}
}

func TestRunRefusesAnOversizedFileUnread(t *testing.T) {
	path := filepath.Join(t.TempDir(), "big.json")
	require.NoError(t, os.WriteFile(path, nil, 0o600))
	require.NoError(t, os.Truncate(path, 1<<30+1))
	assert.Contains(t, runFixture(t, "affine", "", "--input", path).stderr, "over the limit of 1 GiB")
}

func TestRunStopsWhenInterrupted(t *testing.T) {
	silent, writer := io.Pipe()
	defer func() { _ = writer.Close() }()
	for _, stdin := range []io.Reader{strings.NewReader(`{"inputs": 9e18}`), silent} {
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(500*time.Millisecond, cancel)
		var output strings.Builder
		code := execute(ctx, []string{"run", "--dir", tftest.Fixture("loop"), "--input", "-"}, stdin, &output, &output)
		assert.Equal(t, exitFailure, code)
		assert.Contains(t, output.String(), ": interrupted\n")
	}
}

func TestRunWritesOutdir(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new")
	run := func(values string, args ...string) result {
		return runFixture(t, "dtypes", `{"inputs": `+values+`}`, append(args, "--signature", "float64", "--outdir", dir)...)
	}
	require.Zero(t, run("[0]").code)
	first := readText(t, filepath.Join(dir, "y.npy"))
	assert.Contains(t, run("[1, 2, 3]").stderr, "--overwrite")
	assert.Equal(t, first, readText(t, filepath.Join(dir, "y.npy")))
	require.Zero(t, run("[1, 2, 3]", "--overwrite").code)
	assert.Equal(t, readText(t, arrays+"version1.npy"), readText(t, filepath.Join(dir, "y.npy")))
}

func TestOutdirHoldsComponentsAndAnyName(t *testing.T) {
	values, err := tf.FromSlice([]int64{7}, 1)
	require.NoError(t, err)
	sparse, err := tf.NewSparse([][]int64{{0, 2}}, values, []int64{1, 3})
	require.NoError(t, err)
	ragged, err := tf.NewRagged(values, []int64{0, 0, 1})
	require.NoError(t, err)
	outputs := tf.Tensors{"../up": values, "s": sparse, "r": ragged}
	defer outputs.Close()

	dir := t.TempDir()
	require.NoError(t, saveOutputs(dir, outputs, false))
	entries, err := os.ReadDir(dir)
	require.NoError(t, err)
	got := map[string]any{}
	for _, entry := range entries {
		tensor, err := npy.Decode([]byte(readText(t, filepath.Join(dir, entry.Name()))), tf.Int64)
		require.NoError(t, err)
		got[entry.Name()] = tensor.Value()
		require.NoError(t, tensor.Close())
	}
	assert.Equal(t, map[string]any{
		"%2E.%2Fup.npy": []int64{7},
		"s.values.npy":  []int64{7}, "s.indices.npy": [][]int64{{0, 2}}, "s.dense_shape.npy": []int64{1, 3},
		"r.values.npy": []int64{7}, "r.row_splits_0.npy": []int64{0, 0, 1},
	}, got)
}

// runReference returns what tflow and Python print for a model of scripts/make_models.py.
func runReference(t *testing.T, name string) (got, want string) {
	t.Helper()
	dir := tftest.ReferenceModel(t, name)
	run := tflow(t, "run", filepath.Join(dir, "model"), "--input", filepath.Join(dir, "input.json"))
	require.Zero(t, run.code, run.stderr)
	return run.stdout, readText(t, filepath.Join(dir, "expected.json"))
}

func TestRunGivesPythonsOutputs(t *testing.T) {
	for name := range strings.FieldsSeq("tiny mlp ranker text lstm transformer mobilenet basic_pitch half_plus_two_v1 half_plus_two_v2") {
		t.Run(name, func(t *testing.T) {
			gotText, wantText := runReference(t, name)
			var got, want any
			require.NoError(t, json.Unmarshal([]byte(gotText), &got))
			require.NoError(t, json.Unmarshal([]byte(wantText), &want))
			requireNear(t, want, got)
		})
	}
}

// requireNear compares JSON values. Kernels differ between builds and CPUs, so numbers may too.
func requireNear(t *testing.T, want, got any) {
	t.Helper()
	switch want := want.(type) {
	case map[string]any:
		require.Len(t, got, len(want))
		for key := range want {
			requireNear(t, want[key], got.(map[string]any)[key])
		}
	case []any:
		require.Len(t, got, len(want))
		for i := range want {
			requireNear(t, want[i], got.([]any)[i])
		}
	case float64:
		require.InDelta(t, want, got, 1e-4*(1+math.Abs(want)))
	default:
		require.Equal(t, want, got)
	}
}

func TestRunHearsConcertA(t *testing.T) {
	text, _ := runReference(t, "basic_pitch")
	var got struct{ Outputs struct{ Note [][][]float64 } }
	require.NoError(t, json.Unmarshal([]byte(text), &got))
	const lowestKey = 21 // The model's 88 notes are a piano's.
	totals := make([]float64, 88)
	for _, frame := range got.Outputs.Note[0] {
		for key, level := range frame {
			totals[key] += level
		}
	}
	assert.Equal(t, 69, lowestKey+slices.Index(totals, slices.Max(totals)))
}
