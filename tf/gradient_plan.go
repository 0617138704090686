package tf

import (
	"slices"

	"github.com/tflow-go/tflow/internal/status"
	"github.com/tflow-go/tflow/tf/internal/autodiff"
)

// backprop is the part of a graph that lies between x and y.
type backprop struct {
	y, x   []Output
	steps  []*gradientStep // each before the producers of its inputs
	varies map[Output]bool // the outputs that depend on an x
}

// A gradientStep is an operation that a y depends on.
type gradientStep struct {
	op       *Operation
	gradient string // an op type, or the name of a registered gradient
	inputs   []Output
	varies   bool // whether an input depends on an x
	waiting  int  // how many reads of its outputs are not yet in the order
}

// gradientAttr holds an operation's override.
const gradientAttr = "_gradient_op_type"

// planBackprop walks back from y, and no further than the outputs in border.
func planBackprop(g *Graph, y, x []Output, border map[Output]bool) (*backprop, error) {
	source := g.captureSources()
	p := &backprop{y: mapSlice(y, source), x: mapSlice(x, source), varies: map[Output]bool{}}

	var found []*gradientStep
	steps := map[*Operation]*gradientStep{}
	visit := func(o Output) {
		if steps[o.Op] == nil {
			steps[o.Op] = newGradientStep(o.Op, source)
			if !border[o] {
				found = append(found, steps[o.Op])
			}
		}
	}
	for _, o := range p.y {
		visit(o)
	}
	readers := map[Output][]*gradientStep{}
	for i := 0; i < len(found); i++ {
		for _, input := range found[i].inputs {
			if carriesGradient(input.DataType()) {
				readers[input] = append(readers[input], found[i])
				visit(input)
			}
		}
	}
	p.markVarying(readers, steps)
	return p, p.order(slices.DeleteFunc(found, func(s *gradientStep) bool { return !s.varies }), steps)
}

func newGradientStep(op *Operation, source func(Output) Output) *gradientStep {
	step := &gradientStep{op: op, gradient: op.Type()}
	if override, err := op.Attr(gradientAttr); err == nil {
		step.gradient, _ = override.(string)
	}
	if findCustomGradient(step.gradient) != nil || !autodiff.Stops(step.gradient) {
		step.inputs = mapSlice(op.Inputs(), source)
	}
	return step
}

// captureSources maps an output to the one in an enclosing graph that it stands
// for, so that gradients cross a function's border. Other outputs map to themselves.
func (g *Graph) captureSources() func(Output) Output {
	outer := map[Output]Output{}
	for ; g.BuildingFunction(); g = g.body.outer {
		for _, c := range g.captured() {
			outer[c.inner] = c.outer
		}
	}
	return func(o Output) Output {
		for o = o.Op.Output(o.Index); outer[o].Op != nil; {
			o = outer[o].Op.Output(outer[o].Index)
		}
		return o
	}
}

func (p *backprop) markVarying(readers map[Output][]*gradientStep, steps map[*Operation]*gradientStep) {
	pending := slices.Clone(p.x)
	for i := 0; i < len(pending); i++ {
		o := pending[i]
		if p.varies[o] || !carriesGradient(o.DataType()) {
			continue
		}
		p.varies[o] = true
		for _, reader := range readers[o] {
			steps[o.Op].waiting++
			if !reader.varies {
				reader.varies = true
				for j := range reader.op.NumOutputs() {
					pending = append(pending, reader.op.Output(j))
				}
			}
		}
	}
}

func (p *backprop) order(varying []*gradientStep, steps map[*Operation]*gradientStep) error {
	isWaiting := func(s *gradientStep) bool { return s.waiting > 0 }
	p.steps = slices.DeleteFunc(slices.Clone(varying), isWaiting)
	for i := 0; i < len(p.steps); i++ {
		for _, input := range p.steps[i].inputs {
			if producer := steps[input.Op]; p.varies[input] && producer.varies {
				if producer.waiting--; producer.waiting == 0 {
					p.steps = append(p.steps, producer)
				}
			}
		}
	}
	if i := slices.IndexFunc(varying, isWaiting); i >= 0 {
		return status.Errorf(Unimplemented, "%q is in or before a TF1 loop, which has no gradient", varying[i].op.Name())
	}
	return nil
}

// propagate sends gradients from y back to x, and leaves them in w.
func (p *backprop) propagate(w *gradientWriter, dy []Output) error {
	w.terms = map[Output][]Output{}
	for i, y := range p.y {
		switch {
		case !p.varies[y]:
		case len(dy) == 0:
			w.terms[y] = append(w.terms[y], w.one("OnesLike", y))
		default:
			w.terms[y] = append(w.terms[y], w.one("Identity", dy[i]))
		}
	}
	for _, step := range p.steps {
		if err := w.differentiate(step, mapSlice(step.inputs, func(o Output) bool { return p.varies[o] })); err != nil {
			return status.Wrapf(err, "gradient of %s operation %q", step.op.Type(), step.op.Name())
		}
	}
	return w.err
}

// run returns the gradient of each x.
func (p *backprop) run(w *gradientWriter, dy []Output) ([]Output, error) {
	if err := p.propagate(w, dy); err != nil {
		return nil, err
	}
	gradients := make([]Output, len(p.x))
	for i, x := range p.x {
		if gradients[i] = w.sum(x); gradients[i].Op == nil && w.err == nil && !w.skippedCustom {
			return nil, invalidf("no gradient flows to x %d, %v: y does not depend on it, or only through integers or ops like StopGradient", i, x)
		}
	}
	if w.err != nil {
		return nil, w.err
	}
	return gradients, nil
}
