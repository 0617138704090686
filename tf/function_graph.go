package tf

import (
	"slices"
	"strconv"
	"sync"

	"github.com/tflow-go/tflow/internal/status"
)

// functionBody is what a function's graph knows of the graph that encloses it.
type functionBody struct {
	outer *Graph

	mu sync.Mutex
	// inner maps each captured output of outer to its placeholder, and captures lists the pairs in order.
	inner    map[Output]Output
	captures []capture
}

// A capture is a placeholder that stands for an output of the enclosing graph.
type capture struct{ outer, inner Output }

// NewFunctionGraph returns an empty graph for the body of a function, to finish
// with [Graph.ToFunction] and then close. Its operations may read outputs of g
// and of the graphs that enclose g, which become extra arguments.
func (g *Graph) NewFunctionGraph() *Graph {
	body := NewGraph()
	body.body = &functionBody{outer: g, inner: map[Output]Output{}}
	if seed, ok := g.Seed(); ok {
		body.SetSeed(seed)
	}
	return body
}

// BuildingFunction reports whether the graph came from [Graph.NewFunctionGraph].
func (g *Graph) BuildingFunction() bool { return g != nil && g.body != nil }

// Captures returns the outputs of the enclosing graph that a function's graph reads so far.
func (g *Graph) Captures() []Output {
	return mapSlice(g.captured(), func(c capture) Output { return c.outer })
}

func (g *Graph) captured() []capture {
	if !g.BuildingFunction() {
		return nil
	}
	g.body.mu.Lock()
	defer g.body.mu.Unlock()
	return slices.Clone(g.body.captures)
}

// isInside reports whether g is the body of a function that other encloses, at any depth.
func (g *Graph) isInside(other *Graph) bool {
	for g.BuildingFunction() && other != nil {
		if g = g.body.outer; g == other {
			return true
		}
	}
	return false
}

// capture returns the placeholder in g that stands for an output of an enclosing graph, and adds it if need
// be. It returns any other output unchanged. It adds operations, so it must not be called inside g.use.
func (g *Graph) capture(o Output) (Output, error) {
	if !g.isInside(o.graph()) {
		return o, nil
	}
	b := g.body
	o, err := b.outer.capture(o)
	if err != nil {
		return o, err
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if inner, ok := b.inner[o]; ok {
		return inner, nil
	}
	placeholder, err := g.AddOperation(OpSpec{
		Type: "Placeholder", Name: "captured-" + strconv.Itoa(len(b.captures)),
		Attrs: map[string]any{"dtype": o.DataType().base(), "shape": o.Shape()},
	})
	if err != nil {
		return o, status.Wrapf(err, "capture %v", o)
	}
	b.inner[o] = placeholder.Output(0)
	b.captures = append(b.captures, capture{o, b.inner[o]})
	return b.inner[o], nil
}

// captureInputs applies capture to each input of an operation.
func (g *Graph) captureInputs(inputs []Input) ([]Input, error) {
	if !g.BuildingFunction() {
		return inputs, nil
	}
	return tryMapSlice(inputs, func(input Input) (Input, error) {
		switch input := input.(type) {
		case Output:
			return g.capture(input)
		case OutputList:
			list, err := tryMapSlice(input, g.capture)
			return OutputList(list), err
		}
		return input, nil
	})
}
