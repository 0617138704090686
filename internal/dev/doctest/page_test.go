package doctest

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tflow-go/tflow/internal/dev/tftest"
)

// A page is a Markdown file.
type page struct {
	path   string
	prose  []string // every line, with those of fenced blocks left empty
	blocks []block
}

// A block is a fenced block of Go, which begins at a line of its page.
type block struct {
	line int
	code string
}

var fence = regexp.MustCompile("^\\s*(```+|~~~+)\\s*(\\S*)")

func readPage(t *testing.T, path string) page {
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	p := page{path: path, prose: strings.Split(strings.ReplaceAll(string(data), "\r\n", "\n"), "\n")}
	var opening []string
	var current block
	for i, line := range p.prose {
		switch match := fence.FindStringSubmatch(line); {
		case opening == nil && match == nil:
			continue
		case opening == nil:
			opening, current = match, block{line: i + 2}
		case match != nil && match[2] == "" && strings.HasPrefix(match[1], opening[1]):
			if opening[2] == "go" {
				p.blocks = append(p.blocks, current)
			}
			opening = nil
		default:
			current.code += line + "\n"
		}
		p.prose[i] = ""
	}
	require.Nil(t, opening, "%s:%d: the block is never closed", path, current.line-1)
	return p
}

func projectPages(t *testing.T) []page {
	paths, err := filepath.Glob(filepath.Join(tftest.Root(), "docs", "*.md"))
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	pages := []page{readPage(t, filepath.Join(tftest.Root(), "README.md"))}
	for _, path := range paths {
		pages = append(pages, readPage(t, path))
	}
	return pages
}

// writePage makes a page of the given lines, alone in its folder.
func writePage(t *testing.T, lines ...string) page {
	path := filepath.Join(t.TempDir(), "page.md")
	require.NoError(t, os.WriteFile(path, []byte(strings.Join(lines, "\n")), 0o600))
	return readPage(t, path)
}
