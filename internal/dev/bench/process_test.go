package bench

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tflow-go/tflow/internal/dev/tftest"
)

// processRunner starts a baseline that stays loaded until the test ends, and sleeps between rounds.
// It is asked for "CALLS THREADS", and answers with nanoseconds.
func processRunner(t testing.TB, name string, cmd *exec.Cmd, threads int) runner {
	t.Helper()
	cmd.Stderr = os.Stderr
	requests, err := cmd.StdinPipe()
	require.NoError(t, err)
	stdout, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	answers := bufio.NewReader(stdout)
	r := runner{name: name, run: func(calls int) (took time.Duration, err error) {
		if _, err = fmt.Fprintln(requests, calls, threads); err == nil {
			_, err = fmt.Fscanln(answers, &took)
		}
		return took, err
	}}
	timeCalls(t, r, 0) // It answers once it has loaded the model.
	return r
}

// pythonRunner makes whole requests in Python: arrays in, arrays out.
func (w *workload) pythonRunner(t testing.TB) runner {
	cmd := tftest.Python(t, "testdata/python_loop.py", filepath.Dir(w.dir))
	cmd.Env = append(cmd.Environ(), "TF_CPP_MIN_LOG_LEVEL=2")
	return processRunner(t, "python", cmd, 1)
}
