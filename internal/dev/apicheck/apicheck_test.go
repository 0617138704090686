package apicheck_test

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tflow-go/tflow/internal/dev/apicheck"
)

func factsOf(source string) []string {
	files := token.NewFileSet()
	file, err := parser.ParseFile(files, "p.go", "package p;"+source, 0)
	if err != nil {
		panic(err)
	}
	pkg, err := new(types.Config).Check("p", files, []*ast.File{file}, nil)
	if err != nil {
		panic(err)
	}
	return apicheck.Facts(pkg)
}

func ExampleFacts() {
	fmt.Println(factsOf("func Sum(first int, rest ...int) int { return 0 }"))
	// Output: [func Sum(int, ...int) (int)]
}

func TestOnlyIncompatibleChangesAreRefused(t *testing.T) {
	for _, c := range []struct {
		before, after string
		compatible    bool
	}{
		{"func F(a int) {}", "func F(b int) {}; func G() {}", true},
		{"type T struct{ A int }", "type T struct{ A, B, c int }", true},
		{"type T int; func (*T) M() {}", "type T int; func (T) M() {}", true},
		{"type E interface{ int | bool }", "type E interface{ int | bool | string }", true},
		{"type I interface{ m() }", "type I interface{ m(); N() }", true},
		{"func F() {}", "", false},
		{"func F() {}", "func F(...int) {}", false},
		{"const C = 1", "const C = 2", false},
		{"type T struct{ A int }", "type T struct{ A int64 }", false},
		{"type T struct{ A int }", "type T struct{ A int; b []int }", false},
		{"type T int; func (T) M() {}", "type T int; func (*T) M() {}", false},
		{"type I interface{ M() }", "type I interface{ M(); N() }", false},
		{"type T = t; type t struct{ A int }", "type T = t; type t struct{}", false},
	} {
		t.Setenv("TFLOW_RECORD_API", "1")
		file := filepath.Join(t.TempDir(), "p.txt")
		require.NoError(t, apicheck.Check(file, factsOf(c.before)))
		if err := apicheck.Check(file, factsOf(c.after)); c.compatible {
			assert.NoError(t, err, c.after)
		} else {
			assert.ErrorContains(t, err, "incompatible", c.after)
		}
	}
}

func TestNewAPIMustBeRecorded(t *testing.T) {
	t.Setenv("TFLOW_RECORD_API", "")
	assert.ErrorContains(t, apicheck.Check(filepath.Join(t.TempDir(), "p.txt"), []string{"func F()"}), "scripts/record-api")
}
