//go:build !unix

package atomicfile

import "os"

// Write is [os.WriteFile], since only Unix promises an atomic rename.
func Write(path string, data []byte) error { return os.WriteFile(path, data, 0o666) }

// WriteForAll is [Write], since only Unix has a umask.
func WriteForAll(path string, data []byte) error { return Write(path, data) }
