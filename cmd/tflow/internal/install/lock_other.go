//go:build !linux && !darwin

package install

import (
	"errors"
	"fmt"
	"os"
	"runtime"
)

func tryLock(*os.File) (bool, error) {
	return false, fmt.Errorf("%w on %s", errors.ErrUnsupported, runtime.GOOS)
}
