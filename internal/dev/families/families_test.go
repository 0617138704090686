package families_test

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tflow-go/tflow/internal/dev/tftest"
	"github.com/tflow-go/tflow/tf"
	"github.com/tflow-go/tflow/tf/op"
)

func TestMain(m *testing.M) { tftest.Main(m) }

var families = []string{"unary", "binary", "ternary", "nary", "nullary", "segment", "dynamic_slice", "einsum", "variable", "xla"}

// startSweep compiles something, since only then does XLA register its kernels.
func startSweep(t *testing.T) {
	if testing.Short() {
		t.Skip("the sweeps run thousands of kernels")
	}
	r := newTrial(t)
	_, _, err := r.run(r.call(nil, op.CallXLA))
	require.NoError(t, err)
}

func TestFamilies(t *testing.T) {
	startSweep(t)
	for _, family := range families {
		t.Run(family, func(t *testing.T) {
			cases := loadFamily(t, family)
			t.Run("session", func(t *testing.T) { sweep(t, inGraph, cases, runNatively) })
			t.Run("eager", func(t *testing.T) { sweep(t, native, cases, runEagerly) })
			t.Run("xla", func(t *testing.T) { sweep(t, xla, cases, runCompiled) })
		})
	}
}

// inGraph is native, but for the case that TestSplitVRefusesInt8Sizes covers.
var inGraph = backend{devices: native.devices, outcome: func(c *opCase) *outcome {
	if c.Op == "SplitV" && c.Types["Tlen"] == "int8" {
		return &outcome{Refused: "aborts"}
	}
	return c.Native
}}

type runner func(*testing.T, []*opCase) ([]*tf.Tensor, error)

// sweep runs the cases that have a kernel, and fails if a kernel has no case.
func sweep(t *testing.T, b backend, cases []*opCase, run runner) {
	cases, missing := b.choose(t, cases)
	if tftest.RuntimeBefore(t, 2, 18) {
		// There Round leaves integers alone, where later versions give zeros, and XLA's Polygamma is good to 7 digits.
		cases = slices.DeleteFunc(slices.Clone(cases), func(c *opCase) bool {
			return c.Op == "Round" && strings.HasPrefix(c.dtype(), "int") && !b.compiles || c.Op == "Polygamma" && c.dtype() == "float64" && b.compiles
		})
		// The recording's TensorFlow does not list this kernel.
		missing = slices.DeleteFunc(missing, func(s slot) bool { return s == slot{"XlaRngBitGenerator", "Tshape", "int64"} })
	}
	assert.Empty(t, missing, "these kernels have no recorded case")
	var working []*opCase
	refused := 0
	for _, c := range b.affordable(cases) {
		switch b.outcome(c).Refused {
		case "":
			working = append(working, c)
		case "aborts", "garbled", "unbuilt":
		default:
			refused++
			_, err := run(t, []*opCase{c})
			assert.Error(t, err, "%v fails in Python", c)
		}
	}
	for batch := range slices.Chunk(working, 100) {
		checkBatch(t, b, batch, run)
	}
	t.Logf("%d cases have a kernel; checked %d results and %d refusals", len(cases), len(working), refused)
}

// envCompileAll asks for every case to be compiled, which takes minutes.
const envCompileAll = "TFLOW_TEST_COMPILE_ALL"

// standalone lists the Xla* ops that always run on their own too, besides within a compiled function.
var standalone = []string{"XlaDynamicSlice", "XlaDynamicUpdateSlice", "XlaEinsum", "XlaPad", "XlaReduce"}

// affordable thins out the cases that XLA compiles, at tens of milliseconds
// each, to enough for every op and every dtype of the family.
func (b backend) affordable(cases []*opCase) []*opCase {
	if os.Getenv(envCompileAll) != "" {
		return cases
	}
	var kept, costly []*opCase
	uses := map[string]int{}
	keep := func(c *opCase) {
		kept = append(kept, c)
		uses[c.Op]++
		uses[c.dtype()]++
	}
	for _, c := range cases {
		// The CPU kernel of an Xla* op compiles it too.
		if !b.compiles && !strings.HasPrefix(c.Op, "Xla") {
			keep(c)
		} else if b.outcome(c).Refused == "" && (b.compiles || slices.Contains(standalone, c.Op)) {
			costly = append(costly, c)
		}
	}
	for _, c := range costly {
		if uses[c.Op] == 0 {
			ofOp := slices.DeleteFunc(slices.Clone(costly), func(other *opCase) bool { return other.Op != c.Op })
			keep(slices.MinFunc(ofOp, func(a, b *opCase) int { return uses[a.dtype()] - uses[b.dtype()] }))
		}
	}
	for _, c := range costly {
		if uses[c.dtype()] == 0 {
			keep(c)
		}
	}
	return kept
}

// checkBatch runs the cases together, and halves a batch that fails to name the case at fault.
func checkBatch(t *testing.T, b backend, batch []*opCase, run runner) {
	results, err := run(t, batch)
	switch {
	case err == nil:
		for _, c := range batch {
			want := b.outcome(c).Want
			require.GreaterOrEqual(t, len(results), len(want), c)
			c.check(t, want, results[:len(want)])
			results = results[len(want):]
		}
		assert.Empty(t, results)
	case len(batch) == 1:
		t.Errorf("%v: %v", batch[0], err)
	default:
		checkBatch(t, b, batch[:len(batch)/2], run)
		checkBatch(t, b, batch[len(batch)/2:], run)
		if !t.Failed() {
			t.Errorf("the cases from %v on fail only together: %v", batch[0], err)
		}
	}
}
