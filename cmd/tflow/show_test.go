package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tflow-go/tflow/internal/dev/tftest"
)

// inspect runs a command that must succeed, and returns its output with runs of spaces squeezed.
func inspect(t *testing.T, args ...string) string {
	t.Helper()
	got := tflow(t, args...)
	require.Zero(t, got.code, got.stderr)
	return strings.Join(strings.FieldsFunc(got.stdout, func(r rune) bool { return r == ' ' }), " ")
}

func inspectJSON[Report any](t *testing.T, args ...string) []Report {
	t.Helper()
	var document map[string][]Report
	require.NoError(t, json.Unmarshal([]byte(inspect(t, append(args, "--json")...)), &document))
	require.NotEmpty(t, document["meta_graphs"])
	return document["meta_graphs"]
}

func textModel(t *testing.T, metaGraph string) string {
	t.Helper()
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "saved_model.pbtxt"), []byte("meta_graphs {"+metaGraph+"}"), 0o600))
	return dir
}

func TestShowText(t *testing.T) {
	for fixture, lines := range map[string][]string{
		"two_inputs": {"Tag set: serve", "Signature many", "input a float32 [?, 4]", "input b float32 [?, 2]"},
		"dtypes":     {"input x bfloat16 unknown rank"},
		"defaults":   {"input scale float32 [] serving_default_scale:0, has a default\n"},
		"composite":  {"input x float32 [?, ?] sparse (", "output y float32 [?, ?, ?] ragged, ragged rank 2 ("},
		"tf1":        {"Tag set: serve", "Tag set: train", "Signature step"},
		"custom_op":  {"1 TflowTestNegate"},
	} {
		got := inspect(t, "show", tftest.Fixture(fixture))
		for _, line := range lines {
			assert.Contains(t, got, line)
		}
		assert.NotContains(t, got, "__saved_model_init_op")
	}
}

func TestShowJSON(t *testing.T) {
	input := func(fixture, signature, name string) shownTensor {
		return inspectJSON[showReport](t, "show", tftest.Fixture(fixture))[0].Signatures[signature].Inputs[name]
	}
	assert.Equal(t, shownTensor{
		DType: "float32", Shape: []int64{}, Layout: "dense", Tensor: "serving_default_scale:0", HasDefault: true,
	}, input("defaults", "serving_default", "scale"))
	assert.Equal(t, shownTensor{DType: "int8", Layout: "dense", Tensor: "int8_x:0"}, input("dtypes", "int8", "x"))

	ragged := input("composite", "ragged2", "x")
	assert.Equal(t, "ragged", ragged.Layout)
	assert.Equal(t, 2, ragged.RaggedRank)
	assert.Equal(t, []int64{-1, -1, -1}, ragged.Shape)
	require.Len(t, ragged.Components, 3)
	assert.Equal(t, "int32", ragged.Components[2].DType)
}

func TestShowSaysWhetherCallsAreBatched(t *testing.T) {
	for fixture, line := range map[string]string{
		"rowwise_dense":      "Batching: yes. Rows are independent",
		"rowwise_ragged_sum": `Batching: after a trial. Rows are unproved at node "StringSplit/StringSplitV2" (StringSplitV2)`,
		"mixes_listwise":     `Batching: no. Rows are mixed at node "Softmax" (Softmax): it works along the batch axis`,
	} {
		assert.Contains(t, inspect(t, "show", tftest.Fixture(fixture)), line)
	}
	rows := func(dir string) shownRows {
		return inspectJSON[showReport](t, "show", dir)[0].Signatures["serving_default"].Rows
	}
	assert.Equal(t, shownRows{Verdict: "mixed", Node: "Softmax", Op: "Softmax", Reason: "it works along the batch axis"}, rows(tftest.Fixture("mixes_listwise")))
	// The export does not store the definitions of the ops in its loop.
	assert.Equal(t, shownRows{Verdict: "independent"}, rows(filepath.Join(tftest.ReferenceModel(t, "lstm"), "model")))
}

func TestShowNarrows(t *testing.T) {
	dir := tftest.Fixture("tf1")
	assert.Len(t, inspectJSON[showReport](t, "show", "--dir", dir, "--all"), 2)

	train := inspectJSON[showReport](t, "show", "--dir", dir, "--tag_set", "train")
	require.Len(t, train, 1)
	assert.Equal(t, 1, train[0].Ops["AssignAdd"])

	lookup := inspectJSON[showReport](t, "show", dir, "--signature_def", "lookup")[0]
	assert.Len(t, lookup.Signatures, 1)
	assert.Nil(t, lookup.Ops)
	assert.NotEmpty(t, inspectJSON[showReport](t, "show", dir, "--signature", "lookup", "--list_ops")[0].Ops)

	for flag, want := range map[string]string{
		"--signature_def": `["lookup" "regress" "serving_default"]`,
		"--tag_set":       `"serve", "train"`,
	} {
		got := tflow(t, "show", dir, flag, "typo")
		assert.Equal(t, exitFailure, got.code)
		assert.Contains(t, got.stderr, want)
	}
}

func TestNamesCannotDriveTheTerminal(t *testing.T) {
	const name = `"a\033[2J\u009b\u202e\t\nforged"`
	dir := textModel(t, strings.ReplaceAll(`
		meta_info_def { tags: @ tensorflow_version: @ }
		graph_def { node { name: "n" op: "ReadFile" } node { name: "m" op: @ } }
		signature_def { key: @ value { method_name: @
			inputs { key: @ value { name: @ } } outputs { key: "y" value { name: "n:0" } } } }`, "@", name))
	for _, args := range [][]string{
		{"show"}, {"show", "--json"}, {"show", "--signature=x"}, {"show", "--tag_set=x"}, {"scan"}, {"scan", "--json"},
	} {
		got := tflow(t, append(args, dir)...)
		printed := got.stdout + got.stderr
		assert.Contains(t, printed, `\nforged`, args)
		assert.False(t, strings.ContainsAny(printed, "\x1b\u009b\u202e\t"), args)
	}
	assert.Equal(t, []string{"a\x1b[2J\u009b\u202e\t\nforged"}, inspectJSON[showReport](t, "show", dir)[0].Tags)
}
