package apicheck_test

import (
	"bytes"
	"encoding/json"
	"go/importer"
	"go/token"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tflow-go/tflow/internal/dev/apicheck"
	"github.com/tflow-go/tflow/internal/dev/tftest"
)

const module = "github.com/tflow-go/tflow/"

type listedPackage struct {
	ImportPath, Name, Export string
	Imports, Deps, CgoFiles  []string
	Module                   *struct{ Path string }
}

// listPackages returns the module's packages and all that they import.
func listPackages(t *testing.T, flags ...string) map[string]listedPackage {
	if testing.Short() {
		t.Skip("it runs the go command")
	}
	cmd := exec.Command("go", slices.Concat([]string{"list", "-deps", "-json"}, flags, []string{"./..."})...)
	cmd.Dir, cmd.Stderr = tftest.Root(), os.Stderr
	out, err := cmd.Output()
	require.NoError(t, err)
	all := map[string]listedPackage{}
	for decoder := json.NewDecoder(bytes.NewReader(out)); decoder.More(); {
		var p listedPackage
		require.NoError(t, decoder.Decode(&p))
		all[p.ImportPath] = p
	}
	return all
}

func TestAPIIsKept(t *testing.T) {
	all := listPackages(t, "-export")
	packages := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) { return os.Open(all[path].Export) })
	files := []string{filepath.Join(tftest.Root(), "api", "command.txt")}
	for path, p := range all {
		dir, ours := strings.CutPrefix(path, module)
		if !ours || p.Name == "main" || slices.Contains(strings.Split(dir, "/"), "internal") {
			continue
		}
		pkg, err := packages.Import(path)
		require.NoError(t, err)
		file := filepath.Join(tftest.Root(), "api", strings.ReplaceAll(dir, "/", ".")+".txt")
		files = append(files, file)
		assert.NoError(t, apicheck.Check(file, apicheck.Facts(pkg)))
	}
	recorded, err := filepath.Glob(filepath.Join(tftest.Root(), "api", "*.txt"))
	require.NoError(t, err)
	assert.Subset(t, files, recorded, "a released package is gone")
}

// layers orders the public packages. One may import those of lower layers, and of its own.
var layers = map[string]int{
	"tf": 1, "config": 1,
	"tf/op": 2, "tf/example": 2,
	"tf/serve": 3, "tf/optimize": 3, "tf/train": 3, "tf/signal": 3, "tf/sets": 3, "profiler": 3, "testutil": 3,
}

func TestImportsRunOneWay(t *testing.T) {
	all := listPackages(t)
	for path, p := range all {
		dir, ours := strings.CutPrefix(path, module)
		if !ours {
			continue
		}
		assert.Equal(t, dir == "internal/native/capi", len(p.CgoFiles) > 0, "whether %s imports C", dir)
		if p.Name == "main" || strings.Contains(dir, "internal/") {
			continue
		}
		require.True(t, layers[dir] > 0 || strings.HasPrefix(dir, "third_party/"), "%s has no layer", dir)
		for _, dep := range p.Deps {
			assert.LessOrEqual(t, layers[strings.TrimPrefix(dep, module)], layers[dir], "%s depends on %s", dir, dep)
			assert.False(t, dep == "testing" && dir != "testutil", "%s depends on package testing", dir)
		}
	}
}

func TestTheCoreImportsLittle(t *testing.T) {
	all := listPackages(t)
	for _, dep := range slices.Concat(all[module+"tf"].Deps, all[module+"tf/op"].Deps, all[module+"config"].Deps) {
		if m := all[dep].Module; m != nil {
			assert.Contains(t, []string{strings.TrimSuffix(module, "/"), "google.golang.org/protobuf", "github.com/x448/float16"}, m.Path, dep)
		}
		assert.NotEqual(t, "net/http", dep)
	}
}
