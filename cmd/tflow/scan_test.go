package main

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tflow-go/tflow/internal/dev/tftest"
)

func TestScanFindsOpsInNestedFunctions(t *testing.T) {
	dir := tftest.Fixture("file_ops")
	var ops []string
	for _, f := range inspectJSON[scanReport](t, "scan", dir)[0].Findings {
		ops = append(ops, f.Op)
		assert.Equal(t, []string{"serving_default"}, f.Signatures)
		assert.False(t, f.InitOp || f.RestoreOp || f.SaveOp)
	}
	assert.Equal(t, []string{"PrintV2", "ReadFile", "WriteFile"}, ops)
	assert.Contains(t, inspect(t, "scan", dir), "WriteFile writes files 1 node reached by signature serving_default\n")
	assert.Equal(t, exitFailure, tflow(t, "scan", dir, "--strict").code)
}

func TestScanSetsTheSaverApart(t *testing.T) {
	for _, fixture := range []string{"affine", "pinned_gpu", "keras3_exported"} {
		got := inspect(t, "scan", "--strict", "--dir", tftest.Fixture(fixture), "--tag_set", "serve")
		assert.Contains(t, got, "No findings.\n The saver's ordinary checkpoint ops: MergeV2Checkpoints, RestoreV2, SaveV2\n")
	}

	misused := inspectJSON[scanReport](t, "scan", textModel(t, `
		graph_def {
			node { name: "write" op: "SaveV2" }
			node { name: "restore" op: "NoOp" input: "^write" }
			node { name: "read" op: "RestoreV2" }
			node { name: "idle" op: "PyFunc" }
		}
		saver_def { restore_op_name: "restore" }
		signature_def { key: "s" value { outputs { key: "y" value { name: "read:0" } } } }`))[0]
	assert.Empty(t, misused.Saver)
	assert.Equal(t, []finding{
		{Op: "PyFunc", Effect: "runs Python", Nodes: 1, Signatures: []string{}},
		{Op: "RestoreV2", Effect: "reads a checkpoint", Nodes: 1, Signatures: []string{"s"}},
		{Op: "SaveV2", Effect: "writes a checkpoint", Nodes: 1, Signatures: []string{}, RestoreOp: true},
	}, misused.Findings)
}

func TestScanReportsWhatRunsAtLoad(t *testing.T) {
	for _, fixture := range []string{"vocabulary", "tf1"} {
		assert.Regexp(t, `InitializeTableFromTextFileV2 reads files .* the init op \(runs at load\)`,
			inspect(t, "scan", tftest.Fixture(fixture)))
	}
}

func TestScanDenylist(t *testing.T) {
	dir := tftest.Fixture("file_ops")
	findings := inspectJSON[scanReport](t, "scan", dir, "--op_denylist", "SaveV2, Mul,Absent")[0].Findings
	require.Len(t, findings, 2)
	assert.Equal(t, []string{"harmless"}, findings[0].Signatures)
	assert.Equal(t, "SaveV2", findings[1].Op)
	assert.Equal(t, exitUsage, tflow(t, "scan", dir, "--op_denylist=").code)
}
