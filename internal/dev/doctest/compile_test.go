package doctest

import (
	"encoding/json"
	"fmt"
	"go/parser"
	"go/token"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tflow-go/tflow/internal/dev/tftest"
)

const module = "github.com/tflow-go/tflow"

// otherPackages are those, beside tflow's own, that a block may use with no import.
var otherPackages = []string{
	"bufio", "bytes", "cmp", "context", "embed", "encoding/json", "errors", "fmt", "io", "io/fs", "log", "log/slog",
	"maps", "math", "math/rand/v2", "net", "net/http", "os", "path/filepath", "runtime", "slices", "strconv",
	"strings", "sync", "testing", "time", "google.golang.org/grpc", "google.golang.org/protobuf/proto",
}

const predeclared = `var (ctx context.Context; err error; dir string; model *tf.SavedModel; predict *tf.Func; inputs tf.Tensors)`

var (
	qualifier = regexp.MustCompile(`\b([a-z]\w*)\.[A-Z]`)
	// unused matches complaints about variables, and about imports that were guessed from a comment or a variable's name.
	unused = regexp.MustCompile(`: declared and not used: \w+$|: ".*" imported (as \w+ )?and not used$`)
)

// importPaths returns the packages that need no import, by name.
func importPaths(t *testing.T) map[string]string {
	paths := map[string]string{}
	for _, importPath := range otherPackages {
		paths[path.Base(strings.TrimSuffix(importPath, "/v2"))] = importPath
	}
	for _, pattern := range []string{"*/*.go", "tf/*/*.go", "tf/serve/*/*.go", "third_party/*/*.go"} {
		files, err := filepath.Glob(filepath.Join(tftest.Root(), pattern))
		require.NoError(t, err)
		for _, file := range files {
			dir := strings.TrimPrefix(filepath.Dir(file), tftest.Root())
			paths[path.Base(dir)] = module + dir
		}
	}
	return paths
}

func parses(source string, mode parser.Mode) bool {
	_, err := parser.ParseFile(token.NewFileSet(), "", source, mode)
	return err == nil
}

// source returns the block as a Go file, whose errors point into the page.
func (b block) source(pagePath string, paths map[string]string) (source string, wrapped bool) {
	code := fmt.Sprintf("//line %s:%d\n%s", pagePath, b.line, b.code)
	if parses(code, parser.PackageClauseOnly) {
		return code, false
	}
	if !parses("package p\n"+code, 0) {
		code = "func _() error {\n" + code + "return nil }\n"
	}
	code += predeclared + "\n"
	var imports []string
	for _, match := range qualifier.FindAllStringSubmatch(code, -1) {
		if importPath, ok := paths[match[1]]; ok && !strings.Contains(code, `"`+importPath+`"`+"\n") {
			imports = append(imports, fmt.Sprintf("import %q\n", importPath))
		}
	}
	slices.Sort(imports)
	header := fmt.Sprintf("//line %s:%d\npackage snippet\n", pagePath, b.line)
	return header + strings.Join(slices.Compact(imports), "") + code, true
}

// compile builds each block as a package, all in one go build, and returns the compiler's complaints.
func compile(t *testing.T, pages ...page) (complaints []string) {
	if testing.Short() {
		t.Skip("runs the compiler, and nothing of tflow's")
	}
	scratch, paths := t.TempDir(), importPaths(t)
	overlayFile := filepath.Join(scratch, "overlay.json")
	args := []string{"build", "-buildvcs=false", "-gcflags=-e", "-overlay", overlayFile}
	// The overlay puts the packages in the module without writing to the checkout.
	overlay, lenient := map[string]string{}, map[string]bool{}
	for _, p := range pages {
		for _, b := range p.blocks {
			name := fmt.Sprint("block", len(overlay))
			dir, file := "internal/dev/doctest/"+name, filepath.Join(scratch, name+".go")
			source, wrapped := b.source(p.path, paths)
			require.NoError(t, os.WriteFile(file, []byte(source), 0o600))
			overlay[filepath.Join(tftest.Root(), dir, "block.go")] = file
			lenient[module+"/"+dir] = wrapped
			args = append(args, "./"+dir)
		}
	}
	require.Greater(t, len(overlay), 1, "too few Go blocks were found")
	data, err := json.Marshal(map[string]any{"Replace": overlay})
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(overlayFile, data, 0o600))

	build := exec.CommandContext(t.Context(), "go", args...)
	build.Dir = tftest.Root()
	output, err := build.CombinedOutput()
	if err == nil {
		return nil
	}
	require.NotEmpty(t, output, "go build: %v", err)
	var current string
	for _, line := range strings.Split(strings.TrimSpace(string(output)), "\n") {
		if name, ok := strings.CutPrefix(line, "# "); ok {
			current = name
		} else if tolerated := lenient[current] && unused.MatchString(line); !tolerated && !strings.HasPrefix(line, "go: downloading") {
			complaints = append(complaints, line)
		}
	}
	return complaints
}

func TestGoBlocksCompile(t *testing.T) {
	for _, complaint := range compile(t, projectPages(t)...) {
		t.Error(complaint)
	}
}

func TestBadBlocksAreFound(t *testing.T) {
	blocks := []struct{ code, complaint string }{
		{code: "out, err := predict.Call(ctx, inputs) // unlike os.Open"},
		{code: "func load() (*tf.SavedModel, error) { return tf.LoadSavedModel(dir, nil, nil) }"},
		{code: `package p; import "fmt"; func _() { fmt.Println() }`},
		{"tf.NoSuchFunction()", "undefined: tf.NoSuchFunction"},
		{"idle := 1; model.Func(7)", "cannot use 7"},
		{"func f() int { return predict }", "cannot use predict"},
		{"x := )", "syntax error"},
		{"package p; func _() { idle := 1 }", "declared and not used"},
		{"package p; var _ = ctx", "undefined: ctx"},
	}
	var lines []string
	for _, b := range blocks {
		lines = append(lines, "```go", b.code, "```")
	}
	complaints := strings.Join(compile(t, writePage(t, lines...)), "\n")
	for i, b := range blocks {
		position := fmt.Sprintf(`page\.md:%d: `, 3*i+2)
		if b.complaint == "" {
			assert.NotRegexp(t, position, complaints)
		} else {
			assert.Regexp(t, position+regexp.QuoteMeta(b.complaint), complaints)
		}
	}
}
