package tutorial

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func command(t *testing.T, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), os.Getenv("TFLOW_TEST_COMMAND"), args...)
	cmd.Stderr = os.Stderr
	return cmd
}

func TestRun(t *testing.T) {
	for _, args := range [][]string{{"eight.json"}, {"three.npz", "--xla"}} {
		input := exported(t, "cases/"+args[0])
		requests := []request{readRequest(t, strings.TrimSuffix(input, filepath.Ext(input)))}
		compare(t, "tflow run "+strings.Join(args, " "), requests, func(request) ([][]float32, error) {
			text, err := command(t, append([]string{"run", exported(t, "sentiment"), "--input", input}, args[1:]...)...).Output()
			if err != nil {
				return nil, err
			}
			var reply struct{ Outputs struct{ Logits [][]float32 } }
			err = json.Unmarshal(text, &reply)
			return reply.Outputs.Logits, err
		})
	}
}

func post(url string) caller {
	return func(r request) ([][]float32, error) {
		response, err := http.Post(url+":predict", "application/json", bytes.NewReader(r.body))
		if err != nil {
			return nil, err
		}
		defer response.Body.Close()
		text, err := io.ReadAll(response.Body)
		if err != nil {
			return nil, err
		}
		if response.StatusCode != http.StatusOK {
			return nil, fmt.Errorf("%s: %s", response.Status, text)
		}
		var reply struct{ Outputs [][]float32 }
		err = json.Unmarshal(text, &reply)
		return reply.Outputs, err
	}
}

// A serveProcess is tflow serve on a free loopback port, with the model as "sentiment".
type serveProcess struct {
	t                  *testing.T
	logFile, root, url string
}

// startServe returns once version 1 in base is available.
func startServe(t *testing.T, base string, flags ...string) *serveProcess {
	p := &serveProcess{t: t, logFile: filepath.Join(t.TempDir(), "log")}
	log, err := os.Create(p.logFile)
	require.NoError(t, err)
	defer log.Close()
	server := command(t, append([]string{"serve", "--model", "sentiment=" + base, "--listen", "127.0.0.1:0", "--timeout", "5m"}, flags...)...)
	server.Stderr = log
	server.Cancel = func() error { return server.Process.Signal(syscall.SIGTERM) }
	require.NoError(t, server.Start())
	t.Cleanup(func() {
		_ = server.Wait() // Its error is the end of the test's context.
		assert.True(t, server.ProcessState.Success(), server.ProcessState)
		t.Log("\n", p.logged(`(?s).*`)[0])
	})
	p.root = "http://" + p.await(`msg=listening address=(\S+)`)[1]
	p.url = p.root + "/v1/models/sentiment"
	p.await(`msg=available .*version=1`)
	return p
}

func (p *serveProcess) logged(pattern string) []string {
	text, _ := os.ReadFile(p.logFile)
	return regexp.MustCompile(pattern).FindStringSubmatch(string(text))
}

func (p *serveProcess) await(pattern string) []string {
	require.Eventually(p.t, func() bool { return p.logged(pattern) != nil }, 5*time.Minute, 100*time.Millisecond, pattern)
	return p.logged(pattern)
}

// runs returns how often the batcher has run the model.
func (p *serveProcess) runs() int {
	response, err := http.Get(p.root + "/monitoring/prometheus/metrics")
	require.NoError(p.t, err)
	defer response.Body.Close()
	page, err := io.ReadAll(response.Body)
	require.NoError(p.t, err)
	match := regexp.MustCompile(`input_batch_size_count\S* (\d+)`).FindSubmatch(page)
	require.NotNil(p.t, match)
	count, err := strconv.Atoi(string(match[1]))
	require.NoError(p.t, err)
	return count
}

func TestServeBatchedAndOptimized(t *testing.T) {
	p := startServe(t, exported(t, "sentiment"), "--enable-batching", "--optimize")
	require.NotNil(t, p.logged(`msg=optimized`))
	require.NotNil(t, p.logged(`signature=serving_default state=proved`))
	requests := slices.Repeat(readRequests(t), 4)
	compare(t, "tflow serve, batched and optimized", requests, post(p.url))
	t.Logf("%d requests took %d runs", len(requests), p.runs())
	assert.Less(t, p.runs(), len(requests), "requests are merged")
}

func TestServe(t *testing.T) {
	requests, base := readRequests(t), t.TempDir()
	publish(t, base, "1")
	p := startServe(t, base, "--enable-batching")
	compare(t, "tflow serve", requests, post(p.url))

	publish(t, base, "2")
	one, calls, deadline := readRequest(t, exported(t, "cases/one")), 0, time.Now().Add(5*time.Minute)
	for ; p.logged(`msg=unloaded .*version=1`) == nil && !t.Failed(); calls++ {
		require.True(t, time.Now().Before(deadline), "version 2 did not take over")
		one.difference(t, "during the reload", post(p.url))
	}
	t.Logf("%d calls during the reload", calls)
	compare(t, "tflow serve, version 2", requests, post(p.url+"/versions/2"))
}
