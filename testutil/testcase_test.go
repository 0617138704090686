package testutil_test

import (
	"flag"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tflow-go/tflow/internal/dev/tftest"
	"github.com/tflow-go/tflow/testutil"
	"github.com/tflow-go/tflow/tf"
	"github.com/tflow-go/tflow/tf/op"
	"github.com/tflow-go/tflow/third_party/tfpb"
)

func TestEvaluateInEachDType(t *testing.T) {
	testutil.CheckLeaks(t)
	var names []string
	testutil.ForEachDType(t, testutil.NumericTypes(), func(t *testing.T, dtype tf.DataType) {
		names = append(names, filepath.Base(t.Name()))
		c := testutil.NewTestCase(t, nil)
		x := op.Placeholder(c.Scope, dtype)
		y := c.Evaluate(op.Mul(c.Scope, x, op.Const(c.Scope, testutil.NewTensor(t, dtype, 3))), testutil.Feeds{x: []int{1, 2}})
		assert.Equal(t, dtype, y.DataType())
		testutil.AssertAllEqual(t, []int{3, 6}, y)
	})
	assert.Equal(t, []string{"int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64",
		"float16", "bfloat16", "float32", "float64", "complex64", "complex128"}, names)
}

func TestNoDTypesIsAFailure(t *testing.T) {
	if playsRole() {
		testutil.ForEachDType(t, nil, func(*testing.T, tf.DataType) {})
		return
	}
	output, err := runRole(t)
	require.Error(t, err)
	assert.Contains(t, output, "at least one dtype")
}

func TestEverythingClosesWithTheTest(t *testing.T) {
	var c *testutil.TestCase
	var result *tf.Tensor
	assert.Empty(t, outcome(t, func(t testing.TB) {
		c = testutil.NewTestCase(t, nil)
		v := op.VarHandleOp(c.Scope, tf.Int64, tf.ScalarShape())
		c.Run(nil, op.AssignVariableOp(c.Scope, v, op.Const(c.Scope, 7)))
		result = c.Evaluate(op.ReadVariableOp(c.Scope, v, tf.Int64), nil)
		assert.Equal(t, int64(7), result.Value())
	}))
	assert.Nil(t, result.Value())
	_, err := c.Session.ListDevices()
	require.ErrorIs(t, err, tf.ErrClosed)
	_, err = c.Scope.Graph().GraphDef(tf.GraphDefOptions{})
	require.ErrorIs(t, err, tf.ErrClosed)
}

func TestFailuresStopTheTest(t *testing.T) {
	for want, test := range map[string]func(testing.TB, *testutil.TestCase, tf.Output){
		"evaluate: .*must feed": func(_ testing.TB, c *testutil.TestCase, x tf.Output) { c.Evaluate(x, nil) },
		"evaluate: .*MatMul": func(_ testing.TB, c *testutil.TestCase, x tf.Output) {
			c.Evaluate(op.MatMul(c.Scope, x, op.Const(c.Scope, "a")), nil)
		},
		`run: feed .*at \[1\]: 300`: func(_ testing.TB, c *testutil.TestCase, x tf.Output) { c.Run(testutil.Feeds{x: []int{1, 300}}, x.Op) },
		"run: feed ":                func(_ testing.TB, c *testutil.TestCase, x tf.Output) { c.Run(testutil.Feeds{{}: 1}, x.Op) },
		"new tensor: .*resource":    func(t testing.TB, _ *testutil.TestCase, _ tf.Output) { testutil.NewTensor(t, tf.Resource, 1) },
		"new session: ":             func(t testing.TB, _ *testutil.TestCase, _ tf.Output) { testutil.NewSession(t, nil, nil) },
		"stub: the target is nil":   func(t testing.TB, _ *testutil.TestCase, _ tf.Output) { testutil.Stub(t, nil, 1) },
		"source path: .* absolute":  func(t testing.TB, _ *testutil.TestCase, _ tf.Output) { testutil.SourcePath(t, "/a") },
	} {
		assert.Regexp(t, "^FATAL testutil: "+want, outcome(t, func(t testing.TB) {
			c := testutil.NewTestCase(t, nil)
			test(t, c, op.Placeholder(c.Scope, tf.Int8))
		}))
	}
}

func TestCheckLeaks(t *testing.T) {
	assert.Equal(t, "testutil: native objects were not closed: 2 in all, of which tensors: 1, holding 400 bytes", outcome(t, func(t testing.TB) {
		must(tf.Zeros(tf.Float, 7)) // Lost before the check, so it counts neither way.
		testutil.CheckLeaks(t)
		must(tf.Zeros(tf.Float, 100))
		tf.NewGraph()
		for range 64 {
			garbage = make([]byte, 1<<20) // This would set off the collector.
		}
	}))
	assert.Empty(t, outcome(t, func(t testing.TB) {
		testutil.CheckLeaks(t)
		must(tf.Zeros(tf.Float, 100)).Close()
		testutil.NewTestCase(t, nil)
	}))
}

var (
	garbage []byte
	kept    *tf.Tensor
)

func TestMainFindsALeak(t *testing.T) {
	if playsRole() {
		kept = must(tf.Zeros(tf.Float))
		return
	}
	t.Parallel()
	output, err := runRole(t)
	require.Error(t, err)
	assert.Contains(t, output, "PASS\nFAIL: 1 native objects are still live")
}

func TestStubsAreUndone(t *testing.T) {
	value := "original"
	outcome(t, func(t testing.TB) {
		testutil.Stub(t, &value, "first")
		testutil.Stub(t, &value, "second")
		assert.Equal(t, "second", value)
		t.Fatal("even after a failure")
	})
	assert.Equal(t, "original", value)
}

func TestDirectories(t *testing.T) {
	root := t.TempDir()
	t.Chdir(root)
	assert.Equal(t, filepath.Join(tftest.Root(), "docs"), testutil.SourcePath(t, "docs"))
	assert.DirExists(t, testutil.TempDir(t))

	t.Setenv("TEST_SRCDIR", "/runfiles")
	t.Setenv("TEST_WORKSPACE", "_main")
	assert.Equal(t, "/runfiles/_main/a/b", testutil.SourcePath(t, "a/b"))

	t.Setenv("TEST_TMPDIR", root)
	var dir string
	assert.Empty(t, outcome(t, func(t testing.TB) {
		dir = testutil.TempDir(t)
		assert.NoError(t, os.WriteFile(filepath.Join(dir, "file"), nil, 0o600))
	}))
	assert.Equal(t, root, filepath.Dir(dir))
	assert.NoDirExists(t, dir)
}

func TestBenchmarkWarmsUpAndKeepsTheWork(t *testing.T) {
	benchtime := flag.Lookup("test.benchtime").Value
	defer func(before string) { require.NoError(t, benchtime.Set(before)) }(benchtime.String())
	require.NoError(t, benchtime.Set("10x"))
	var runs any
	var trace tfpb.RunMetadata
	result := testing.Benchmark(func(b *testing.B) {
		m := testutil.NewBenchmark(b, &tf.SessionOptions{IntraOpThreads: 1})
		m.WarmUp = 3
		v, step := op.VarHandleOp(m.Scope, tf.Int64, tf.ScalarShape()), op.Placeholder(m.Scope, tf.Int64)
		m.Run(nil, op.AssignVariableOp(m.Scope, v, op.Const(m.Scope, 0)))
		matrix := op.Const(m.Scope, [][]float32{{1}})
		product := op.MatMul(m.Scope, matrix, matrix)
		m.Measure(testutil.Feeds{step: 1}, []tf.Output{product}, []*tf.Operation{op.AssignAddVariableOp(m.Scope, v, step)})
		runs = m.Evaluate(op.ReadVariableOp(m.Scope, v, tf.Int64), nil).Value()
		must(m.Session.RunContext(b.Context(), nil, nil, []*tf.Operation{op.Neg(m.Scope, product).Op}, tf.WithTrace(&trace)))
	})
	assert.Equal(t, 10, result.N)
	assert.Equal(t, int64(13), runs)
	assert.Contains(t, trace.GetStepStats().String(), "MatMul(")

	failed := testing.Benchmark(func(b *testing.B) {
		m := testutil.NewBenchmark(b, nil)
		m.WarmUp = 0
		m.Measure(nil, []tf.Output{op.Placeholder(m.Scope, tf.Float)}, nil)
	})
	assert.Zero(t, failed.N)
}

func BenchmarkMatMul(b *testing.B) {
	m := testutil.NewBenchmark(b, nil)
	x := op.Const(m.Scope, testutil.NewTensor(b, tf.Float, [256][256]float32{}))
	m.Measure(nil, []tf.Output{op.MatMul(m.Scope, x, x)}, nil)
}
