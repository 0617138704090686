package harness

import (
	"context"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
)

const childVariable = "TFLOW_TEST_CHILD"

// bazelVariables would make a child choose other tests, or write its parent's report.
var bazelVariables = []string{"TEST_TOTAL_SHARDS", "TEST_SHARD_INDEX", "TESTBRIDGE_TEST_ONLY", "XML_OUTPUT_FILE"}

// StartDir is the working directory in which the test binary started.
var StartDir, _ = os.Getwd()

// Self returns a command that starts the test binary again, with the given NAME=value settings.
func Self(ctx context.Context, env []string, args ...string) *exec.Cmd {
	path, err := os.Executable()
	if err != nil {
		path = os.Args[0]
	}
	cmd := exec.CommandContext(ctx, path, args...)
	cmd.Dir = StartDir
	inherited := slices.DeleteFunc(cmd.Environ(), func(setting string) bool {
		name, _, _ := strings.Cut(setting, "=")
		return slices.Contains(bazelVariables, name)
	})
	// The race detector would otherwise sleep for a second as each child exits.
	cmd.Env = slices.Concat(inherited, []string{"GORACE=atexit_sleep_ms=0 " + os.Getenv("GORACE")}, env)
	return cmd
}

// IsChild reports whether [Rerun] started this process for the test.
func IsChild(t testing.TB) bool { return os.Getenv(childVariable) == t.Name() }

// Rerun runs the calling test again in a new process, with the given NAME=value
// settings, and returns its output. The test fails or is skipped as the child is.
func Rerun(t *testing.T, env ...string) (output string) {
	t.Helper()
	parts := strings.Split(t.Name(), "/")
	for i, part := range parts {
		parts[i] = "^" + regexp.QuoteMeta(part) + "$"
	}
	args := []string{"-test.run=" + strings.Join(parts, "/"), "-test.v"}
	if deadline, ok := t.Deadline(); ok {
		// The child times out first, so that its stacks are the ones shown.
		args = append(args, "-test.timeout="+max(time.Until(deadline)*9/10, time.Millisecond).String())
	}
	if testing.Short() {
		args = append(args, "-test.short")
	}
	out, err := Self(t.Context(), append([]string{childVariable + "=" + t.Name()}, env...), args...).CombinedOutput()
	output = string(out)
	switch {
	case err != nil:
		t.Fatalf("the test failed in its own process: %v\n%s", err, output)
	case strings.Contains(output, "--- SKIP: "+t.Name()+" "):
		t.Skip(output)
	case !strings.Contains(output, "--- PASS: "+t.Name()+" "):
		t.Fatalf("the test did not run in its own process:\n%s", output)
	}
	return output
}
