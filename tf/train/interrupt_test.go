package train_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tflow-go/tflow/tf"
	"github.com/tflow-go/tflow/tf/op"
	"github.com/tflow-go/tflow/tf/train"
)

const writerFolder = "TFLOW_TEST_WRITER_FOLDER"

// A writer saves a large variable, all of whose elements are the number of the write.
type writer struct {
	trainer
	large *train.Variable
	// extremes is the least element, and the greatest.
	extremes tf.Output
}

func newWriter(t *testing.T) writer {
	s := newScope(t)
	v := train.NewVariable(s, "large", train.Zeros(), tf.Int32, 4<<20)
	all, axis := v.Read(s), op.Const(s, int32(0))
	extremes := op.Pack(s, []tf.Output{op.Min(s, all, axis), op.Max(s, all, axis)})
	return writer{start(t, s), v, extremes}
}

// killMidWrite runs the test again as a child that writes to a folder over and
// over. It kills the child while a write, and not the first, has files in progress.
func killMidWrite(t *testing.T, firstDone string, write func(w writer, dir string)) (dir string) {
	if dir := os.Getenv(writerFolder); dir != "" {
		w := newWriter(t)
		increment := w.large.AssignAdd(w.Scope, train.Ones().Build(w.Scope, tf.Int32, 4<<20))
		for range 20 {
			w.run(increment)
			write(w, dir)
		}
		t.Fatal("the child was not killed")
	}
	if testing.Short() {
		t.Skip("starts a child that writes large files")
	}
	found := func(pattern string) bool {
		paths, _ := filepath.Glob(filepath.Join(dir, pattern))
		return len(paths) > 0
	}
	midWrite := func() bool {
		return found(firstDone) && (found(".tflow-partial-*/*.data-*") || found(".tflow-partial-*/*/variables/*.data-*"))
	}
	// The write may end between the look and the kill.
	for range 5 {
		dir = t.TempDir()
		child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
		child.Env = append(os.Environ(), writerFolder+"="+dir)
		require.NoError(t, child.Start())
		for deadline := time.Now().Add(time.Minute); !midWrite() && time.Now().Before(deadline); {
			time.Sleep(200 * time.Microsecond)
		}
		require.NoError(t, child.Process.Kill())
		require.ErrorContains(t, child.Wait(), "killed")
		if midWrite() {
			return dir
		}
	}
	require.Fail(t, "no kill came in the middle of a write")
	return ""
}

func assertNoLeftovers(t *testing.T, dir string) {
	assert.NotContains(t, strings.Join(list(t, dir), " "), "partial")
}

func TestKilledSaveLeavesTheEarlierCheckpoint(t *testing.T) {
	save := func(w writer, dir string) {
		c := w.checkpoint()
		c.Keep = 1
		w.save(c, dir)
	}
	dir := killMidWrite(t, "checkpoint", save)
	indexes, err := filepath.Glob(filepath.Join(dir, "ckpt-*.index"))
	require.NoError(t, err)
	require.Len(t, indexes, 1)
	number, err := strconv.Atoi(strings.TrimSuffix(strings.TrimPrefix(filepath.Base(indexes[0]), "ckpt-"), ".index"))
	require.NoError(t, err)

	w := newWriter(t)
	require.NoError(t, w.restore(dir))
	assert.Equal(t, []int32{int32(number), int32(number)}, w.fetch(w.extremes).Value())
	save(w, dir)
	assertNoLeftovers(t, dir)
}

func TestASaveKilledBetweenItsMovesIsCleared(t *testing.T) {
	w, dir := newWriter(t), t.TempDir()
	staging := filepath.Join(dir, ".tflow-partial-1")
	require.NoError(t, os.Mkdir(staging, 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(staging, "ckpt-1.index"), nil, 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "ckpt-1.data-00000-of-00001"), nil, 0o600))
	w.save(w.checkpoint(), dir)
	assert.ElementsMatch(t, []string{"checkpoint", "ckpt-1.index", "ckpt-1.data-00000-of-00001"}, list(t, dir))
}

func TestConcurrentSavesKeepEachOthersFiles(t *testing.T) {
	w, dir := newWriter(t), t.TempDir()
	var writers sync.WaitGroup
	for range 3 {
		checkpoint := w.checkpoint()
		writers.Go(func() { w.save(checkpoint, dir) })
	}
	writers.Wait()
	assert.Len(t, list(t, dir), 1+3*2)
	assertNoLeftovers(t, dir)
}

func TestKilledExportLeavesTheEarlierModel(t *testing.T) {
	export := func(w writer, base string) { w.export(base, serving(nil, ends{"y": w.extremes})) }
	base := killMidWrite(t, "1", export)
	versions := int32(len(list(t, base)) - 1) // The other entry is the unfinished write.
	assert.Equal(t, []int32{versions, versions}, call(t, load(t, base), "serving_default", nil))
	export(newWriter(t), base)
	assertNoLeftovers(t, base)
}
