package profiler

import "github.com/tflow-go/tflow/profiler/internal/flops"

// cost is what executions of a node took. The fields are tfprof's.
type cost struct {
	runs                         int64
	cpuMicros, acceleratorMicros int64
	requestedBytes, peakBytes    int64
	residualBytes, outputBytes   int64
	floatOps                     int64
}

func (c cost) micros() int64 { return flops.Add(c.cpuMicros, c.acceleratorMicros) }

// fields returns the fields in the order in which they are saved.
func (c *cost) fields() [8]*int64 {
	return [...]*int64{
		&c.runs, &c.cpuMicros, &c.acceleratorMicros,
		&c.requestedBytes, &c.peakBytes, &c.residualBytes, &c.outputBytes, &c.floatOps,
	}
}

func (c *cost) add(more cost) {
	from := more.fields()
	for i, field := range c.fields() {
		grow(field, *from[i])
	}
}

// grow adds to a sum. Whatever a trace holds, the sum neither falls nor overflows.
func grow(sum *int64, n int64) { *sum = flops.Add(*sum, max(n, 0)) }

// frame is a line of the source that built a node.
type frame struct {
	file, function string
	line           int
}

// node is what a profile knows about one graph node. Its slices are shared.
type node struct {
	name   string
	op     string
	fused  []string // the ops that a fused op has absorbed, such as BiasAdd and Relu
	device string
	// layers is the name split at its slashes, less the parts that calls and
	// loops add. The last element is the node's own.
	layers []string
	frames []frame // outermost first
	// inputShapes has -1 for a size that is unknown or varies, and nil for an unknown rank.
	inputShapes [][]int64
	parameters  int64
	trainable   bool
	// inputs are its edges in the graph view.
	inputs []edge

	steps int64 // those in which it ran; a variable may have none
	sum   cost  // over those steps
}

// event is one execution of a node.
type event struct {
	name, op, device string
	thread           uint32
	// startNanos counts from the Unix epoch.
	startNanos, durationNanos int64
	requestedBytes            int64
}

// stepEvents is the timeline of one step.
type stepEvents struct {
	step   int     // as in Options.Step: the first is 1
	events []event // by start
	// dropped counts the later events of a very long step, which only the sums hold.
	dropped int
}
