// Crosscheck type-checks the module's Go code, without cgo, for other platforms.
// It takes seconds, where go build or go vet would first compile the standard library for each.
//
//	go run ./internal/dev/crosscheck linux/arm64 darwin/arm64
package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

func main() {
	log.SetFlags(0)
	if len(os.Args) < 2 {
		log.Fatal("usage: crosscheck GOOS/GOARCH...")
	}
	for _, platform := range os.Args[1:] {
		if err := check(".", platform); err != nil {
			log.Fatalf("%s: %v", platform, err)
		}
	}
}

// check type-checks the packages under dir.
func check(dir, platform string) error {
	goos, goarch, _ := strings.Cut(platform, "/")
	sizes := types.SizesFor("gc", goarch)
	if goos == "" || sizes == nil {
		return errors.New("not a GOOS/GOARCH pair")
	}
	// Each package is listed after those that it imports.
	list := exec.Command("go", "list", "-deps", "-json=ImportPath,Dir,GoFiles,ImportMap,DepOnly", "./...")
	list.Dir, list.Stderr = dir, os.Stderr
	list.Env = append(list.Environ(), "CGO_ENABLED=0", "GOOS="+goos, "GOARCH="+goarch)
	out, err := list.Output()
	if err != nil {
		return fmt.Errorf("go list: %w", err)
	}
	fset := token.NewFileSet()
	checked := map[string]*types.Package{}
	for decoder := json.NewDecoder(bytes.NewReader(out)); decoder.More(); {
		p := listedPackage{checked: checked}
		if err := decoder.Decode(&p); err != nil {
			return err
		}
		if checked[p.ImportPath], err = p.check(fset, sizes); err != nil {
			return err
		}
	}
	return nil
}

type listedPackage struct {
	ImportPath, Dir string
	GoFiles         []string
	ImportMap       map[string]string
	DepOnly         bool

	checked map[string]*types.Package
}

func (p listedPackage) check(fset *token.FileSet, sizes types.Sizes) (*types.Package, error) {
	if p.ImportPath == "unsafe" {
		return types.Unsafe, nil
	}
	var files []*ast.File
	for _, name := range p.GoFiles {
		file, err := parser.ParseFile(fset, filepath.Join(p.Dir, name), nil, parser.SkipObjectResolution)
		if err != nil {
			return nil, err
		}
		files = append(files, file)
	}
	config := types.Config{Importer: p, Sizes: sizes, IgnoreFuncBodies: p.DepOnly}
	return config.Check(p.ImportPath, fset, files, nil)
}

// Import implements [types.Importer].
func (p listedPackage) Import(path string) (*types.Package, error) {
	if vendored, ok := p.ImportMap[path]; ok {
		path = vendored
	}
	return p.checked[path], nil
}
