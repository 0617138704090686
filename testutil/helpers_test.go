package testutil_test

import (
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/tflow-go/tflow/internal/dev/harness"
	"github.com/tflow-go/tflow/testutil"
)

func TestMain(m *testing.M) { testutil.Main(m) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// A recorder is a test whose failures and skips are kept, and not reported.
type recorder struct {
	testing.TB
	lines    []string
	cleanups []func()
}

func (r *recorder) Errorf(format string, args ...any) {
	r.lines = append(r.lines, fmt.Sprintf(format, args...))
}
func (r *recorder) Fatalf(format string, args ...any) { r.Fatal(fmt.Sprintf(format, args...)) }
func (r *recorder) Fatal(args ...any)                 { r.stop("FATAL ", args) }
func (r *recorder) Skipf(format string, args ...any)  { r.Skip(fmt.Sprintf(format, args...)) }
func (r *recorder) Skip(args ...any)                  { r.stop("SKIP ", args) }
func (r *recorder) Cleanup(f func())                  { r.cleanups = append(r.cleanups, f) }

func (r *recorder) stop(kind string, args []any) {
	r.lines = append(r.lines, kind+fmt.Sprint(args...))
	runtime.Goexit()
}

// outcome runs test and its cleanups, and returns what it reported.
func outcome(t *testing.T, test func(t testing.TB)) string {
	r := &recorder{TB: t}
	var done sync.WaitGroup
	done.Add(1)
	go func() {
		defer done.Done()
		test(r)
	}()
	done.Wait()
	for _, cleanup := range slices.Backward(r.cleanups) {
		cleanup()
	}
	return strings.Join(r.lines, "\n")
}

const roleVariable = "TFLOW_TEST_ROLE"

// playsRole is true in the process that runRole starts.
func playsRole() bool { return os.Getenv(roleVariable) != "" }

// runRole runs the calling test in a process that is expected to fail.
func runRole(t *testing.T, env ...string) (output string, err error) {
	out, err := harness.Self(t.Context(), append(env, roleVariable+"=1"), "-test.run=^"+t.Name()+"$").CombinedOutput()
	return string(out), err
}
