package doctest

import (
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

var (
	codeSpan    = regexp.MustCompile("`[^`]*`")
	link        = regexp.MustCompile(`(?:\]\(|^\[[^\]^]+\]:\s+)([^)\s]+)`)
	heading     = regexp.MustCompile(`^#+\s+(.*\S)`)
	punctuation = regexp.MustCompile(`[^\pL\pN _-]`)
)

// anchors returns the fragments that GitHub gives the page's headings.
func (p page) anchors() map[string]bool {
	anchors := map[string]bool{}
	for _, line := range p.prose {
		if match := heading.FindStringSubmatch(line); match != nil {
			base := strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-")
			anchor := base
			for n := 1; anchors[anchor]; n++ {
				anchor = fmt.Sprintf("%s-%d", base, n)
			}
			anchors[anchor] = true
		}
	}
	return anchors
}

func (p page) resolves(t *testing.T, target string) bool {
	address, err := url.Parse(target)
	if err != nil || address.IsAbs() {
		return err == nil
	}
	path := p.path
	if address.Path != "" {
		path = filepath.Join(filepath.Dir(p.path), address.Path)
	}
	if _, err := os.Stat(path); err != nil {
		return false
	}
	return address.Fragment == "" || filepath.Ext(path) != ".md" || readPage(t, path).anchors()[address.Fragment]
}

func (p page) brokenLinks(t *testing.T) (broken []string) {
	for i, line := range p.prose {
		for _, match := range link.FindAllStringSubmatch(codeSpan.ReplaceAllString(line, "code"), -1) {
			if !p.resolves(t, match[1]) {
				broken = append(broken, fmt.Sprintf("%s:%d: %s", filepath.Base(p.path), i+1, match[1]))
			}
		}
	}
	return broken
}

func TestLinksResolve(t *testing.T) {
	for _, p := range projectPages(t) {
		assert.Empty(t, p.brokenLinks(t))
	}
}

func TestBrokenLinksAreFound(t *testing.T) {
	p := writePage(t,
		"# The `tf.Func` type",
		"[a](page.md) [b](#the-tffunc-type) [c](https://example.com/x) `View[T](t)`",
		"[`d`](absent.md) [e](page.md#comment)",
		"[f]: gone.md",
		"```sh", "# comment", "[g](code.md)", "```",
	)
	assert.Equal(t, []string{"page.md:3: absent.md", "page.md:3: page.md#comment", "page.md:4: gone.md"}, p.brokenLinks(t))
}
