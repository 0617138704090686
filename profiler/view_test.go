package profiler

import (
	"runtime"
	"runtime/debug"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tflow-go/tflow/internal/dev/tftest"
	"github.com/tflow-go/tflow/internal/status"
	"github.com/tflow-go/tflow/third_party/tfpb"
)

func TestBadOptions(t *testing.T) {
	for want, opts := range map[string]Options{
		`cannot order by "device": choose from [name micros`: {OrderBy: Device},
		`cannot select "time"`:                               {Select: []Column{"time"}},
		"minimum is -1":                                      {MinBytes: -1},
		"HideNames: error parsing regexp":                    {HideNames: []string{"a)|(b"}},
	} {
		for _, name := range viewNames {
			_, err := viewNamed(&Profile{}, name, opts)
			assert.ErrorIs(t, err, status.InvalidArgument)
			assert.ErrorContains(t, err, "profiler: "+name+" view: ")
			assert.ErrorContains(t, err, want)
		}
	}
	for _, name := range viewNames {
		_, err := viewNamed(nil, name, Options{})
		assert.ErrorIs(t, err, status.InvalidArgument)
	}
}

func TestPatternsMatchWholeNames(t *testing.T) {
	p := profileOfSteps(t, inSequence(labelled("a = Add()", 1), labelled("b = AddV2()", 10), labelled("c = BiasAdd()", 100)))
	for pattern, want := range map[string]int64{"Add": 1, "Add|AddV2": 11, "Add.*?": 11, "/device:CPU:0": 111, ".*cpu:0": 111, "dd": 0} {
		assert.Equal(t, want, mustOpView(t, p, Options{AccountTypes: []string{pattern}}).GetTotalExecMicros(), pattern)
	}
}

func TestScopeThatIsAnUncountedNodeAddsNothing(t *testing.T) {
	p := profileOfSteps(t, inSequence(labelled("m/read = ReadVariableOp()", 1), labelled("m = MatMul(m/read)", 50)))
	view, err := p.ScopeView(Options{AccountTypes: []string{"ReadVariableOp"}})
	require.NoError(t, err)
	assert.EqualValues(t, 1, view.GetTotalExecMicros())
}

func TestGraphViewKeepsCyclesThatNothingReads(t *testing.T) {
	view, err := profileOfSteps(t, inSequence(labelled("a = Merge(b)", 1), labelled("b = NextIteration(a)", 2))).GraphView(Options{})
	require.NoError(t, err)
	assert.EqualValues(t, 3, view.GetTotalExecMicros())
}

func TestOccurrenceOrdersNodesByRuns(t *testing.T) {
	p := profileOfSteps(t, inSequence(labelled("a = Add()", 50), labelled("b = Add()", 1), labelled("b = Add()", 1)))
	view, err := p.ScopeView(Options{OrderBy: Occurrence})
	require.NoError(t, err)
	assert.Equal(t, "b", view.GetChildren()[0].GetName())
}

func TestCodeViewTakesOptionsThatTfprofIgnores(t *testing.T) {
	graph, run := longChain(25)
	p, err := ForGraph(graph)
	require.NoError(t, err)
	require.NoError(t, p.AddStep(run))
	view, err := p.CodeView(Options{MinOccurrence: 6, AccountDisplayedOnly: true})
	require.NoError(t, err)
	assert.Len(t, view.GetChildren()[0].GetChildren(), 2)
	assert.EqualValues(t, 20, view.GetTotalExecMicros())
}

// longChain makes n nodes, each the input of the next, with ten to a scope and to a source line.
func longChain(n int) (*tfpb.GraphDef, *tfpb.RunMetadata) {
	graph := &tfpb.GraphDef{DebugInfo: &tfpb.GraphDebugInfo{Files: []string{"net.py"}, Traces: map[string]*tfpb.GraphDebugInfo_StackTrace{}}}
	records, previous := make([]*tfpb.NodeExecStats, n), "x"
	for i := range records {
		name, line := "layer"+strconv.Itoa(i/10)+"/n"+strconv.Itoa(i), int32(i/10)
		graph.Node = append(graph.Node, &tfpb.NodeDef{Name: name, Op: "Square", Input: []string{previous}})
		graph.DebugInfo.Traces[name] = &tfpb.GraphDebugInfo_StackTrace{FileLineCols: []*tfpb.GraphDebugInfo_FileLineCol{{}, {Line: &line}}}
		records[i], previous = labelled(name+" = Square("+previous+")", 1, 2, 3), name
	}
	run := inSequence(records...)
	run.PartitionGraphs = []*tfpb.GraphDef{graph}
	return graph, run
}

// analyze does all that a profile can with one trace.
func analyze(t testing.TB, graph *tfpb.GraphDef, run *tfpb.RunMetadata) {
	p, err := ForGraph(graph)
	require.NoError(t, err)
	require.NoError(t, p.AddStep(run))
	for _, name := range viewNames {
		view, err := viewNamed(p, name, Options{})
		require.NoError(t, err)
		require.EqualValues(t, 6*len(graph.GetNode()), view.(interface{ GetTotalFloatOps() int64 }).GetTotalFloatOps())
	}
}

func TestDeepChainNeedsNoDeepStack(t *testing.T) {
	if isChild, _ := tftest.InChild(t); isChild {
		debug.SetMaxStack(1 << 17)
		graph, run := longChain(4000)
		analyze(t, graph, run)
	}
}

// BenchmarkAnalysis reports the time for each node of a chain, and how much that grows from 1,000 nodes to 100,000.
func BenchmarkAnalysis(b *testing.B) {
	const most = 100_000
	sizes, elapsed := []int{1000, 10_000, most}, map[int]time.Duration{}
	for b.Loop() {
		for _, n := range sizes {
			graph, run := longChain(n)
			runtime.GC()
			start := time.Now()
			for range most / n {
				analyze(b, graph, run)
			}
			elapsed[n] += time.Since(start)
		}
	}
	for _, n := range sizes {
		b.ReportMetric(float64(elapsed[n].Nanoseconds())/float64(b.N*most), "ns/node@"+strconv.Itoa(n))
	}
	b.ReportMetric(float64(elapsed[most])/float64(elapsed[sizes[0]]), "growth")
}

func BenchmarkAddStep(b *testing.B) {
	p, run := traceReference(b, "mlp", nil)
	run.PartitionGraphs = nil
	b.ReportAllocs()
	for b.Loop() {
		if err := p.AddStep(run); err != nil {
			b.Fatal(err)
		}
	}
}
