package tf

import (
	"cmp"
	"slices"

	"github.com/tflow-go/tflow/internal/status"
	"github.com/tflow-go/tflow/tf/internal/autodiff"
	"github.com/tflow-go/tflow/third_party/tfpb"
)

// gradientWriter adds the operations of one backward pass. With no graph it
// only rehearses, and each tensor stands in for its own gradient.
type gradientWriter struct {
	graph  *Graph
	prefix string
	terms  map[Output][]Output // what has reached each output so far
	err    error               // the first from one

	libraries map[*Graph]*tfpb.FunctionDefLibrary // read when a call is first met
	// skippedCustom is set when a rehearsal cannot tell what flows past a registered gradient.
	skippedCustom bool
}

func (w *gradientWriter) add(prefix string, spec OpSpec) (*Operation, error) {
	spec.Name = w.graph.UniqueName(prefix + spec.Type)
	return w.graph.AddOperation(spec)
}

// one adds an operation with one input and one output.
func (w *gradientWriter) one(opType string, input Input) Output {
	if w.graph == nil {
		if list, ok := input.(OutputList); ok {
			return list[0]
		}
		return input.(Output)
	}
	op, err := w.add(w.prefix, OpSpec{Type: opType, Input: []Input{input}})
	w.err = cmp.Or(w.err, err)
	return op.Output(0)
}

// sum returns the whole gradient of o, or the zero Output if none reached it.
func (w *gradientWriter) sum(o Output) Output {
	switch terms := w.terms[o]; len(terms) {
	case 0:
		return Output{}
	case 1:
	default:
		w.terms[o] = []Output{w.one("AddN", OutputList(terms))}
	}
	return w.terms[o][0]
}

// differentiate passes the gradients of a step's outputs on to its wanted inputs.
func (w *gradientWriter) differentiate(step *gradientStep, wanted []bool) error {
	grads := make([]Output, step.op.NumOutputs())
	for i := range grads {
		grads[i] = w.sum(step.op.Output(i))
	}
	if w.err != nil || !slices.ContainsFunc(grads, Output.exists) {
		return w.err
	}
	var results []Output
	var err error
	prefix := w.prefix + step.op.Name() + "_grad/"
	switch custom := findCustomGradient(step.gradient); {
	case custom != nil:
		results, err = w.applyCustom(custom, prefix, step, grads)
	case isPlainCall(step.op.Type(), step.gradient):
		results, err = w.applyCall(prefix, step, grads, wanted)
	default:
		results, err = w.applyRule(prefix, step, grads, wanted)
	}
	if err != nil {
		return err
	}
	for i, input := range step.inputs {
		if !wanted[i] || results[i].Op == nil {
			continue
		}
		if err := checkGradient(results[i], input); err != nil {
			return status.Wrapf(err, "input %d", i)
		}
		w.terms[input] = append(w.terms[input], results[i])
	}
	return nil
}

func (w *gradientWriter) applyCustom(custom GradientFunc, prefix string, step *gradientStep, grads []Output) ([]Output, error) {
	if w.graph == nil {
		w.skippedCustom = true
		return make([]Output, len(step.inputs)), nil
	}
	for i, grad := range grads {
		if o := step.op.Output(i); grad.Op == nil && carriesGradient(o.DataType()) && o.DataType() != Resource {
			grads[i] = w.one("ZerosLike", o)
		}
	}
	results, err := custom(w.graph, prefix, step.op, grads)
	if err := cmp.Or(w.err, err); err != nil {
		return nil, err
	}
	if len(results) != len(step.inputs) {
		return nil, invalidf("%q returned %d gradients for %d inputs", step.gradient, len(results), len(step.inputs))
	}
	return tryMapSlice(results, func(result Output) (Output, error) {
		if result.Op == nil {
			return result, nil
		}
		result, err := w.graph.capture(result)
		if err == nil {
			_, err = w.graph.port(result)
		}
		return result, err
	})
}

func (w *gradientWriter) applyRule(prefix string, step *gradientStep, grads []Output, wanted []bool) ([]Output, error) {
	if err := step.checkRule(); err != nil {
		return nil, err
	}
	node := autodiff.Node{Inputs: mapSlice(step.inputs, describeTensor), Attr: step.op.Attr, Grads: make([]*autodiff.Tensor, len(grads))}
	for i, grad := range grads {
		node.Outputs = append(node.Outputs, describeTensor(step.op.Output(i)))
		if grad.Op != nil {
			node.Grads[i] = &autodiff.Tensor{Handle: grad}
		}
	}
	if w.graph != nil {
		node.Add = func(opType string, attrs autodiff.Attrs, inputs []any) ([]*autodiff.Tensor, error) {
			op, err := w.add(prefix, OpSpec{Type: opType, Attrs: attrs, Input: mapSlice(inputs, ruleInput)})
			outputs := make([]*autodiff.Tensor, op.NumOutputs())
			for i := range outputs {
				outputs[i] = &autodiff.Tensor{Handle: op.Output(i)}
			}
			return outputs, err
		}
	}
	tensors, err := autodiff.Gradients(step.gradient, node, wanted)
	if err != nil {
		return nil, err
	}
	results := make([]Output, len(tensors))
	for i, t := range tensors {
		switch {
		case t == nil:
		case w.graph == nil:
			results[i] = step.inputs[i]
		default:
			results[i] = ruleOutput(t)
		}
	}
	return results, nil
}

// checkRule checks that the step names a built-in gradient that suits its operation.
func (s *gradientStep) checkRule() error {
	if !autodiff.Has(s.gradient) {
		return status.Errorf(Unimplemented, "%q has no gradient; give it one with op.RegisterGradient", s.gradient)
	}
	if slices.ContainsFunc(s.inputs, func(o Output) bool { return o.DataType() == Variant }) {
		return status.Errorf(Unimplemented, "variants have no gradient")
	}
	if s.gradient == s.op.Type() {
		return nil
	}
	own, ownErr := s.op.graph.OpDef(s.op.Type())
	other, otherErr := s.op.graph.OpDef(s.gradient)
	if err := cmp.Or(ownErr, otherErr); err != nil {
		return err
	}
	if len(own.GetInputArg()) != len(other.GetInputArg()) || len(own.GetOutputArg()) != len(other.GetOutputArg()) {
		return invalidf("the override %q is an op with other inputs or outputs", s.gradient)
	}
	return nil
}

func describeTensor(o Output) *autodiff.Tensor {
	return &autodiff.Tensor{Handle: o, DType: tfpb.DataType(o.DataType().base()), Dims: o.Shape().dims}
}

func ruleOutput(t *autodiff.Tensor) Output {
	o, _ := t.Handle.(Output)
	return o
}

func ruleInput(input any) Input {
	if list, ok := input.([]*autodiff.Tensor); ok {
		return OutputList(mapSlice(list, ruleOutput))
	}
	return ruleOutput(input.(*autodiff.Tensor))
}
