// Package threads watches the process's threads, for native code that gives no
// other sign that it has finished.
package threads

import (
	"bytes"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"syscall"
	"time"
)

const (
	taskDir      = "/proc/self/task"
	pollInterval = time.Millisecond
	// enoughTicks of CPU time, at 10 ms each, show that a thread has run for at least one whole tick.
	enoughTicks = 2
)

// AwaitProgress waits until every other thread of the process has had the time
// to finish a short piece of work that it was doing at the call. That is so
// once the thread has gone to sleep, ended, or used 10 ms of CPU.
//
// It returns at the deadline at the latest. Without Linux's /proc, it waits until then.
func AwaitProgress(deadline time.Time) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	// A sleeping thread may have been waiting for a lock in the middle of its
	// work. The holder has run after one round, and the thread itself after two.
	for range 2 {
		if err := awaitRound(deadline); err != nil {
			time.Sleep(time.Until(deadline))
		}
	}
}

func awaitRound(deadline time.Time) error {
	if !time.Now().Before(deadline) {
		return nil
	}
	pending, err := otherThreads()
	for err == nil && len(pending) > 0 && time.Now().Before(deadline) {
		time.Sleep(pollInterval)
		maps.DeleteFunc(pending, func(id string, before state) bool {
			now, readErr := readState(id)
			err = errors.Join(err, readErr)
			return !now.busy || now.ticks-before.ticks >= enoughTicks
		})
	}
	return err
}

// A state is what the kernel says of a thread. The zero state is that of one that has ended.
type state struct {
	busy  bool
	ticks int64
}

// otherThreads returns the busy threads by id, without the calling one.
func otherThreads() (map[string]state, error) {
	self, err := os.Readlink("/proc/thread-self")
	if err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(taskDir)
	if err != nil {
		return nil, err
	}
	busy := map[string]state{}
	for _, entry := range entries {
		s, err := readState(entry.Name())
		if err != nil {
			return nil, err
		}
		if s.busy && entry.Name() != filepath.Base(self) {
			busy[entry.Name()] = s
		}
	}
	return busy, nil
}

func readState(id string) (state, error) {
	line, err := os.ReadFile(filepath.Join(taskDir, id, "stat"))
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ESRCH) {
		return state{}, nil
	}
	if err != nil {
		return state{}, err
	}
	// These count from the end of the thread's name, which may itself hold spaces and parentheses.
	const stateField, userField, systemField = 0, 11, 12
	fields := bytes.Fields(line[bytes.LastIndexByte(line, ')')+1:])
	if len(fields) <= systemField {
		return state{}, errors.New("a thread's stat file is too short")
	}
	user, userErr := strconv.ParseInt(string(fields[userField]), 10, 64)
	system, systemErr := strconv.ParseInt(string(fields[systemField]), 10, 64)
	asleepOrEnded := bytes.ContainsAny(fields[stateField], "SZX")
	return state{busy: !asleepOrEnded, ticks: user + system}, errors.Join(userErr, systemErr)
}
