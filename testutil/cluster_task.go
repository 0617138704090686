package testutil

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"

	"google.golang.org/protobuf/encoding/protojson"

	"github.com/tflow-go/tflow/internal/dev/harness"
	"github.com/tflow-go/tflow/tf"
	"github.com/tflow-go/tflow/third_party/tfpb"
)

const (
	// taskVariable holds the ServerDef of a test binary that is to be a task.
	taskVariable = "TFLOW_TEST_TASK"
	readyLine    = "testutil: the task is serving"
)

var errPortTaken = errors.New("its port was taken")

// Task is one server of a [LocalCluster].
type Task struct {
	name, address string
	cmd           *exec.Cmd
	ready, gone   chan struct{}

	// These may be read once gone is closed.
	log          bytes.Buffer
	stopRefusing func()
}

// Target returns the address for [tf.SessionOptions].Target.
func (t *Task) Target() string { return "grpc://" + t.address }

// Device returns the task's name for placing operations, such as "/job:ps/task:0".
func (t *Task) Device() string { return t.name }

// Kill ends the task's process without warning, and waits until it is gone. It may be repeated.
// For the rest of the test, the task's port refuses calls with [tf.Aborted].
func (t *Task) Kill() {
	_ = t.cmd.Process.Kill() // It fails if the process has ended.
	<-t.gone
}

// end kills the task and frees its port.
func (t *Task) end() {
	t.Kill()
	if t.stopRefusing != nil {
		t.stopRefusing()
	}
}

func startTask(def *tfpb.ServerDef, address string) (*Task, error) {
	encoded, err := protojson.Marshal(def)
	if err != nil {
		return nil, err
	}
	t := &Task{
		name: fmt.Sprintf("/job:%s/task:%d", def.GetJobName(), def.GetTaskIndex()), address: address,
		ready: make(chan struct{}), gone: make(chan struct{}),
	}
	env := []string{taskVariable + "=" + string(encoded), "no_grpc_proxy=127.0.0.1,localhost"}
	t.cmd = harness.Self(context.Background(), env, "-test.run=^$")
	t.cmd.Stderr = &t.log
	// Nothing is written to this pipe. It closes when this process ends, however that happens.
	if _, err := t.cmd.StdinPipe(); err != nil {
		return nil, err
	}
	stdout, err := t.cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := t.cmd.Start(); err != nil {
		return nil, err
	}
	go t.watch(stdout)
	return t, nil
}

// watch follows the process to its end, which may be a crash.
func (t *Task) watch(stdout io.Reader) {
	defer close(t.gone)
	served := false
	for lines := bufio.NewScanner(stdout); !served && lines.Scan(); {
		served = strings.HasSuffix(lines.Text(), readyLine)
	}
	if served {
		close(t.ready)
	}
	_, _ = io.Copy(io.Discard, stdout)
	err := t.cmd.Wait()
	if served {
		if t.stopRefusing, err = refuseCalls(t.address, fmt.Sprintf("testutil: %s is gone (%v)", t.name, err)); err != nil {
			fmt.Fprintln(&t.log, "testutil: calls to the task may hang:", err)
		}
	}
}

func (t *Task) awaitReady(ctx context.Context) error {
	select {
	case <-t.ready:
		return nil
	case <-t.gone:
	case <-ctx.Done():
		t.Kill()
	}
	log := strings.TrimSpace(t.log.String())
	switch {
	case ctx.Err() != nil:
		return fmt.Errorf("%w: %s", ctx.Err(), log)
	case strings.Contains(log, "Could not start gRPC server"):
		return fmt.Errorf("%w: %s", errPortTaken, log)
	}
	return fmt.Errorf("its process ended: %s", log)
}

// serveTask is the life of a task's process. It returns only if the server cannot start.
func serveTask(encoded string) error {
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		os.Exit(0)
	}()
	def := &tfpb.ServerDef{}
	if err := protojson.Unmarshal([]byte(encoded), def); err != nil {
		return fmt.Errorf("%s: %w", taskVariable, err)
	}
	if _, err := tf.StartServer(def); err != nil {
		return err
	}
	fmt.Println(readyLine)
	select {}
}
