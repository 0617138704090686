package main

import (
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/prototext"

	"github.com/tflow-go/tflow/third_party/tfpb"
)

func generateFrom(t *testing.T, opList string) (source, report string) {
	t.Helper()
	var list tfpb.OpList
	require.NoError(t, prototext.Unmarshal([]byte(opList), &list))
	var printed strings.Builder
	files, err := generate(list.Op, []string{"Foo"}, &printed)
	require.NoError(t, err)
	require.Len(t, files, 1)
	for _, file := range files {
		source = string(file)
	}
	return source, printed.String()
}

func TestClashingNamesGainUnderscores(t *testing.T) {
	source, report := generateFrom(t, `
		op {name: "FooBar"}
		op {
			name: "Foo"
			input_arg {name: "var" type: DT_FLOAT}
			input_arg {name: "optional" type: DT_FLOAT}
			output_arg {name: "var" type: DT_FLOAT}
			attr {name: "bar" type: "int" default_value {i: 1}}
			attr {name: "attr" type: "list(func)" default_value {list {}}}
		}`)
	assert.Contains(t, source, "func Foo(scope *Scope, var_ tf.Output, optional_ tf.Output, optional ...FooAttr) (var__ tf.Output)")
	assert.Contains(t, source, "func FooBar(scope *Scope) (o *tf.Operation)")
	assert.Contains(t, source, "func FooBar_(value int64) FooAttr")
	assert.Contains(t, source, "func FooAttr_(value []*tf.Function) FooAttr")
	assert.Contains(t, report, "FooBar is taken, so Foo has FooBar_\n")
}

func TestOpsLeftOutAreReported(t *testing.T) {
	source, report := generateFrom(t, `
		op {name: "Foo"} op {name: "_Arg"} op {name: "Const"} op {name: "Space>Op"}
		op {name: "Odd" attr {name: "a" type: "novel"}}`)
	assert.Equal(t, 1, strings.Count(source, "\nfunc "))
	assert.Equal(t, `left out (internal to TensorFlow): _Arg
left out (written by hand): Const
left out (no Go type for an attribute of type novel): Odd
left out (not an exported Go name): Space>Op
wrapped 1 of 5 ops
`, report)
}

func TestCommentsComeFromTheSignature(t *testing.T) {
	source, _ := generateFrom(t, `
		op {name: "Bar" deprecation {version: 7 explanation: "PROSE"}}
		op {
			name: "Foo" summary: "PROSE" description: "PROSE"
			input_arg {name: "x" type_attr: "T" number_attr: "N" description: "PROSE"}
			output_arg {name: "y" type: DT_INT32 is_ref: true}
			attr {name: "T" type: "type" allowed_values {list {type: [DT_FLOAT, DT_HALF]}}}
			attr {name: "N" type: "int"}
			attr {name: "rate" type: "int" default_value {i: 3} has_minimum: true minimum: 1 description: "PROSE"}
		}`)
	assert.NotContains(t, source, "PROSE")
	assert.Contains(t, source, "// Foo adds the op (x: N × T) → (y: ref int32). T is one of float, half.\n")
	assert.Contains(t, source, "// FooRate sets rate, by default 3. It is at least 1.\n")
	assert.Contains(t, source, "// Deprecated: TensorFlow does not run it in graphs of version 7 or later.\n")
	assert.Contains(t, source, referencePage+"Foo\n")
	assert.NotContains(t, source, referencePage+"Bar")
}

func TestOutputIgnoresTheRegistrysOrder(t *testing.T) {
	ops, err := registry()
	require.NoError(t, err)
	forward, err := generate(ops, nil, io.Discard)
	require.NoError(t, err)
	slices.Reverse(ops)
	backward, err := generate(ops, nil, io.Discard)
	require.NoError(t, err)
	require.Len(t, backward, len(forward))
	for name, source := range forward {
		assert.Equal(t, string(source), string(backward[name]), name)
	}
}

func TestEveryRenameNamesAParameter(t *testing.T) {
	ops, err := registry()
	require.NoError(t, err)
	exists := map[string]bool{}
	for _, def := range ops {
		for _, input := range def.InputArg {
			exists[def.Name+"."+input.Name] = true
		}
		for _, attr := range def.Attr {
			exists[def.Name+"."+attr.Name] = true
		}
	}
	for name := range renames {
		assert.True(t, exists[name], name)
	}
}
