package doctest

import (
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tflow-go/tflow/internal/dev/tftest"
)

// An apiRow is a table row that pairs Python names with Go ones.
type apiRow struct{ python, golang []string }

// apiSections returns the rows under each heading that has a name in backticks, by that name.
func (p page) apiSections() map[string][]apiRow {
	sections, section := map[string][]apiRow{}, ""
	for _, line := range p.prose {
		if names := codeSpans(line); heading.MatchString(line) && len(names) > 0 {
			section = names[0]
		}
		if cells := strings.Split(line, "|"); strings.HasPrefix(line, "| `") && len(cells) > 2 {
			sections[section] = append(sections[section], apiRow{codeSpans(cells[1]), codeSpans(cells[2])})
		}
	}
	return sections
}

func codeSpans(text string) []string {
	spans := codeSpan.FindAllString(text, -1)
	for i, span := range spans {
		spans[i] = strings.Trim(span, "`")
	}
	return spans
}

// goNames holds the exported names of tflow's public packages, as "tf.Graph" and
// "tf.Graph.Finalize", and reads each package when it is first asked about.
type goNames map[string]bool

func (names goNames) has(t *testing.T, name string) bool {
	pkg, _, _ := strings.Cut(name, ".")
	if !names[pkg] {
		names[pkg] = true
		files, err := filepath.Glob(filepath.Join(packageDir(t, importPaths(t)[pkg]), "*.go"))
		require.NoError(t, err)
		for _, path := range slices.DeleteFunc(files, func(path string) bool { return strings.HasSuffix(path, "_test.go") }) {
			file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
			require.NoError(t, err)
			ast.FileExports(file)
			ast.Inspect(file, func(node ast.Node) bool { return names.declare(pkg, node) })
		}
	}
	return name != pkg && names[name]
}

// packageDir finds a package of tflow's, or of a module that it requires.
func packageDir(t *testing.T, importPath string) string {
	if dir, own := strings.CutPrefix(importPath, module); own || importPath == "" {
		return filepath.Join(tftest.Root(), dir)
	}
	dir, err := exec.CommandContext(t.Context(), "go", "list", "-find", "-f", "{{.Dir}}", importPath).Output()
	require.NoError(t, err)
	return strings.TrimSpace(string(dir))
}

// declare notes what a node declares, and reports whether to look inside it.
func (names goNames) declare(pkg string, node ast.Node) bool {
	add := func(owner string, idents ...*ast.Ident) {
		for _, ident := range idents {
			names[owner+"."+ident.Name] = true
		}
	}
	switch node := node.(type) {
	case *ast.FuncDecl:
		if node.Recv != nil {
			pkg += "." + firstIdent(node.Recv.List[0].Type)
		}
		add(pkg, node.Name)
	case *ast.ValueSpec:
		add(pkg, node.Names...)
	case *ast.TypeSpec:
		add(pkg, node.Name)
		for inner := range ast.Preorder(node.Type) {
			if field, ok := inner.(*ast.Field); ok {
				add(pkg+"."+node.Name.Name, field.Names...)
			}
		}
	default:
		return true
	}
	return false
}

func firstIdent(expr ast.Expr) string {
	for node := range ast.Preorder(expr) {
		if ident, ok := node.(*ast.Ident); ok {
			return ident.Name
		}
	}
	return ""
}

// apiFaults holds a page against the members of each Python class or module.
func (p page) apiFaults(t *testing.T, members map[string][]string) (faults []string) {
	names, listed := goNames{}, map[string]bool{}
	for section, rows := range p.apiSections() {
		for _, row := range rows {
			for _, name := range row.python {
				name = strings.TrimPrefix(name, section+".")
				listed[section+"."+name] = true
				if !slices.Contains(members[section], name) {
					faults = append(faults, "not in testdata/python: "+section+"."+name)
				}
			}
			if len(row.golang) == 0 {
				faults = append(faults, "no counterpart: "+row.python[0])
			}
			for _, name := range row.golang {
				if !names.has(t, name) {
					faults = append(faults, "not in Go: "+name)
				}
			}
		}
	}
	for section, list := range members {
		for _, name := range list {
			if !listed[section+"."+name] {
				faults = append(faults, "no row: "+section+"."+name)
			}
		}
	}
	return faults
}

func TestPythonAPIIsCovered(t *testing.T) {
	lists, err := filepath.Glob("testdata/python/*.txt")
	require.NoError(t, err)
	require.NotEmpty(t, lists)
	members := map[string][]string{}
	for _, path := range lists {
		data, err := os.ReadFile(path)
		require.NoError(t, err)
		members[strings.TrimSuffix(filepath.Base(path), ".txt")] = strings.Fields(string(data))
	}
	assert.Empty(t, readPage(t, filepath.Join(tftest.Root(), "docs", "python-api.md")).apiFaults(t, members))
}

func TestPythonAPIFaultsAreFound(t *testing.T) {
	p := writePage(t,
		"## `tf.Thing`",
		"| `a`, `tf.Thing.b` | `tf.NewGraph`, `tf.Graph.Close`, `tf.OpSpec.Name`, `tf.Float` | `prose` |",
		"| `c` | `tf.Graph.use`, `tf.Close`, `absent.Name` |",
		"| `extra` | none |",
	)
	assert.ElementsMatch(t, []string{
		"not in Go: tf.Graph.use", "not in Go: tf.Close", "not in Go: absent.Name",
		"not in testdata/python: tf.Thing.extra", "no counterpart: extra", "no row: tf.Thing.d",
	}, p.apiFaults(t, map[string][]string{"tf.Thing": {"a", "b", "c", "d"}}))
}
