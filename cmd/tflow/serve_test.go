package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tflow-go/tflow/internal/dev/harness"
	"github.com/tflow-go/tflow/internal/dev/tftest"
)

const serveArgsVariable = "TFLOW_TEST_SERVE_ARGS"

// A serveProcess is tflow serve in a process of its own, on a free loopback port.
type serveProcess struct {
	*exec.Cmd
	t            *testing.T
	logFile, url string
}

// startServe starts tflow serve, and waits until it listens.
func startServe(t *testing.T, args func() []string, env ...string) *serveProcess {
	p := startCommand(t, func() []string { return append([]string{"tflow", "serve", "--listen", "127.0.0.1:0"}, args()...) }, env...)
	p.url = "http://" + p.awaitLog(`msg=listening address=(\S+)`)[1]
	return p
}

// startCommand runs the calling test again, in which this call becomes the command, with argv as its os.Args.
func startCommand(t *testing.T, argv func() []string, env ...string) *serveProcess {
	if given := os.Getenv(serveArgsVariable); given != "" {
		os.Args = strings.Split(given, "\n")
		main()
	}
	t.Parallel()
	line := argv()
	ctx, kill := context.WithTimeout(t.Context(), 2*time.Minute)
	p := &serveProcess{t: t, logFile: filepath.Join(t.TempDir(), "log")}
	// The OTEL_* variables of whoever runs the tests must not send their spans anywhere.
	env = append([]string{serveArgsVariable + "=" + strings.Join(line, "\n"), "OTEL_SDK_DISABLED=true"}, env...)
	p.Cmd = harness.Self(ctx, env, "-test.run=^"+t.Name()+"$")
	log, err := os.Create(p.logFile)
	require.NoError(t, err)
	defer log.Close()
	p.Stderr = log
	require.NoError(t, p.Start())
	t.Cleanup(func() {
		kill()
		_ = p.Wait()
	})
	return p
}

func (p *serveProcess) await(what string, condition func() bool) {
	p.t.Helper()
	if !assert.Eventually(p.t, condition, time.Minute, 10*time.Millisecond, what) {
		log, _ := os.ReadFile(p.logFile)
		p.t.Fatalf("%s", log)
	}
}

func (p *serveProcess) awaitLog(pattern string) (match []string) {
	p.t.Helper()
	p.await(pattern, func() bool {
		log, _ := os.ReadFile(p.logFile)
		match = regexp.MustCompile(pattern).FindStringSubmatch(string(log))
		return match != nil
	})
	return match
}

// ask posts the body, or gets the path if there is none, and returns the status and the reply.
func (p *serveProcess) ask(path, body string) string {
	method := http.MethodPost
	if body == "" {
		method = http.MethodGet
	}
	request, _ := http.NewRequest(method, p.url+path, strings.NewReader(body))
	response, err := (&http.Client{Transport: &http.Transport{DisableKeepAlives: true}}).Do(request)
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close()
	reply, _ := io.ReadAll(response.Body)
	return fmt.Sprint(response.StatusCode, " ", strings.TrimSpace(string(reply)))
}

// begin sends a predict request up to its body, which the server is then waiting for.
func (p *serveProcess) begin(length int) (net.Conn, *bufio.Reader) {
	conn, err := net.Dial("tcp", strings.TrimPrefix(p.url, "http://"))
	require.NoError(p.t, err)
	p.t.Cleanup(func() { _ = conn.Close() })
	fmt.Fprintf(conn, "POST /v1/models/m:predict HTTP/1.1\r\nHost: test\r\nExpect: 100-continue\r\nContent-Length: %d\r\n\r\n", length)
	reader := bufio.NewReader(conn)
	_, err = reader.Peek(len("HTTP/1.1 100"))
	require.NoError(p.t, err)
	return conn, reader
}

func addVersion(t *testing.T, base, version, fixture string) {
	require.NoError(t, os.CopyFS(filepath.Join(base, version), os.DirFS(tftest.Fixture(fixture))))
}

func TestServeDrainsOnSIGTERM(t *testing.T) {
	var base string
	p := startServe(t, func() []string {
		base = t.TempDir()
		return []string{"--model", "m=" + base, "--poll", "10ms"}
	})
	assert.Equal(t, "200 ok", p.ask("/healthz", ""))
	assert.Contains(t, p.ask("/readyz", ""), "503 ")
	addVersion(t, base, "1", "affine")
	p.await("ready", func() bool { return p.ask("/readyz", "") == "200 ok" })
	assert.Contains(t, p.ask("/debug/model", ""), "404 ")
	assert.Contains(t, p.ask("/monitoring/prometheus/metrics", ""), `tflow_serve_version_available{model_name="m",version="1"} 1`)

	const body = `{"instances": [1, 2]}`
	conn, reader := p.begin(len(body))
	require.NoError(t, p.Process.Signal(syscall.SIGTERM))
	p.awaitLog("msg=draining")
	fmt.Fprint(conn, body)
	reply, err := io.ReadAll(reader)
	require.NoError(t, err)
	assert.Contains(t, string(reply), `{"predictions": [2.5, 3.0]}`)
	require.NoError(t, p.Wait())
	p.awaitLog("msg=unloaded")
}

func TestServeFollowsItsConfigFiles(t *testing.T) {
	var base, file string
	configure := func(stable int) {
		text := fmt.Sprintf(`model_config_list { config { name: "m" base_path: %q model_platform: "tensorflow" logging_config {}
			model_version_policy { all {} } version_labels { key: "stable" value: %d } } }`, base, stable)
		require.NoError(t, os.WriteFile(file, []byte(text), 0o600))
	}
	p := startServe(t, func() []string {
		base, file = t.TempDir(), filepath.Join(t.TempDir(), "models.config")
		addVersion(t, base, "1", "affine")
		addVersion(t, base, "2", "defaults") // y = 3x
		configure(1)
		batching := filepath.Join(base, "batching.config")
		require.NoError(t, os.WriteFile(batching, []byte("max_batch_size { value: 8 }\r\npad_variable_length_inputs: true\r\n"), 0o600))
		return []string{
			"--model_config_file", file, "--model_config_file_poll_wait_seconds=1", "--enable_batching=true", "--batching_parameters_file", batching,
			"--profiler", "--settle", "1ms", "--drain-timeout", "50ms",
		}
	})
	stable := func() string { return p.ask("/v1/models/m/labels/stable:predict", `{"inputs": [2]}`) }
	p.await("version 1", func() bool { return stable() == `200 {"outputs": [3.0]}` })
	p.awaitLog("logging_config has no effect")
	assert.Contains(t, p.ask("/monitoring/prometheus/metrics", ""), `input_batch_size_sum{model_name="m"} 1`)
	assert.Contains(t, p.ask("/debug/model", ""), `["m/1" "m/2"]`)

	require.NoError(t, os.WriteFile(file, []byte("model_config_list {"), 0o600))
	p.awaitLog("keeping the last good config")
	assert.Equal(t, `200 {"outputs": [3.0]}`, stable())
	configure(2)
	p.await("version 2", func() bool { return stable() == `200 {"outputs": [6.0]}` })

	p.begin(1)
	require.NoError(t, p.Process.Signal(syscall.SIGTERM))
	exit := new(exec.ExitError)
	require.True(t, errors.As(p.Wait(), &exit))
	assert.Equal(t, exitFailure, exit.ExitCode())
	p.awaitLog("still in flight after --drain-timeout")
}

func TestServeRefusesMistakes(t *testing.T) {
	assert.Equal(t, "127.0.0.1:8501", newServeCommand().Flag("listen").DefValue)
	missing := filepath.Join(t.TempDir(), "missing")
	for _, c := range []struct {
		args string
		code int
		want string
	}{
		{"", exitUsage, "no model given"},
		{"--model m", exitUsage, "NAME=BASE"},
		{"--model m=x --listen 8501", exitUsage, "HOST:PORT"},
		{"--model m=x --poll 0", exitUsage, "must be positive"},
		{"--model m=x --prot 8500", exitUsage, "unknown flag"},
		{"--model m=x --max-body-bytes 9999999999", exitUsage, "1 GiB"},
		{"--model m=x --model m=y", exitFailure, "given twice"},
		{"--model-config-file " + missing, exitFailure, "no such file"},
		{"--model m=x --batching-parameters-file " + missing, exitFailure, "no such file"},
	} {
		got := tflow(t, strings.Fields("serve --listen 127.0.0.1:0 "+c.args)...)
		assert.Equal(t, c.code, got.code, c.args)
		assert.Contains(t, got.stderr, c.want)
	}
}
