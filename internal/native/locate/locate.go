// Package locate decides where to look for the TensorFlow library.
package locate

import (
	"os"
	"path/filepath"
	"runtime"
)

// EnvLibrary names the variable that holds a library's file or folder.
const EnvLibrary = "TFLOW_LIBRARY"

// A Place is one step of the search.
type Place struct {
	// Source says why the place is searched, such as "TFLOW_LIBRARY".
	Source string
	// Path is the file or folder searched, or a bare name for the system's loader.
	Path string
	// Library is what to give to dlopen. It is empty when Path holds no library.
	Library string
}

// Places returns the search order. When TFLOW_LIBRARY is set it is the only
// place: a mistyped path must not silently select another runtime.
func Places() []Place {
	if path := os.Getenv(EnvLibrary); path != "" {
		library, ok := realFile(path)
		if !ok {
			library, _ = InFolder(path)
		}
		return []Place{{EnvLibrary, path, library}}
	}
	var places []Place
	addFolder := func(source, dir string) {
		library, _ := InFolder(dir)
		places = append(places, Place{source, dir, library})
	}
	if root, err := InstallRoot(); err == nil {
		addFolder("tflow install", filepath.Join(root, "current"))
	}
	for _, variable := range []string{"CONDA_PREFIX", "VIRTUAL_ENV"} {
		if dir := os.Getenv(variable); dir != "" {
			addFolder(variable, dir)
		}
	}
	for _, name := range libraryNames() {
		places = append(places, Place{"system loader", name, name})
	}
	return places
}

// InstallRoot returns the folder in which `tflow install` keeps runtimes.
func InstallRoot() (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	return filepath.Join(cache, "tflow", "runtime"), nil
}

// InFolder finds the library in a plain folder, an installation prefix, an
// unpacked wheel or a Python environment.
func InFolder(dir string) (path string, ok bool) {
	folders := []string{dir, filepath.Join(dir, "lib"), filepath.Join(dir, "tensorflow")}
	entries, _ := os.ReadDir(filepath.Join(dir, "lib"))
	for _, entry := range entries {
		if matched, _ := filepath.Match("python3*", entry.Name()); matched {
			folders = append(folders, filepath.Join(dir, "lib", entry.Name(), "site-packages", "tensorflow"))
		}
	}
	for _, folder := range folders {
		for _, name := range libraryNames() {
			if path, ok := realFile(filepath.Join(folder, name)); ok {
				return path, true
			}
		}
	}
	return "", false
}

// IncludeDir returns the folder of C headers that came with a library.
func IncludeDir(library string) (dir string, ok bool) {
	for _, relative := range []string{"include", "../include"} {
		dir := filepath.Join(filepath.Dir(library), relative)
		if _, ok := realFile(filepath.Join(dir, "tensorflow", "c", "c_api.h")); ok {
			return dir, true
		}
	}
	return "", false
}

func libraryNames() []string {
	if runtime.GOOS == "darwin" {
		return []string{"libtensorflow.2.dylib", "libtensorflow_cc.2.dylib", "libtensorflow.dylib"}
	}
	return []string{"libtensorflow.so.2", "libtensorflow_cc.so.2", "libtensorflow.so"}
}

// realFile resolves links, since a library finds its dependencies relative to
// the path that it was opened by.
func realFile(path string) (string, bool) {
	path, err := filepath.EvalSymlinks(path)
	if err == nil {
		path, err = filepath.Abs(path)
	}
	if err != nil {
		return "", false
	}
	if info, err := os.Stat(path); err != nil || info.IsDir() {
		return "", false
	}
	return path, true
}
