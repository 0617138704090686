package graphdef

import "slices"

// A tensor varies if its values may differ between two calls whose inputs have the same shapes.
// varyingRules are what one question allows to vary. An error stops the node, and all that needs it.
type varyingRules interface {
	// op judges a node that is no call, loop or branch, given which of its inputs vary.
	op(in *Body, n *Node, inputs []bool) error
	// control judges a loop or a branch, after the functions that it runs have passed.
	control(n *Node, conditionVaries bool) error
	// isSource reports that n's outputs vary even if its inputs do not.
	isSource(in *Body, n *Node) bool
}

// A varyingWalk finds the tensors that vary, through calls, loops and branches.
type varyingWalk struct {
	model *Model
	rules varyingRules
	calls map[varyingCall]varyingResult
	steps int
}

// mostVaryingSteps bounds the walk when functions are called with many mixes of varying arguments.
const mostVaryingSteps = 1 << 22

// A varyingCall is a function, with one byte for each argument that says whether it varies.
type varyingCall struct{ function, args string }

// A varyingResult describes the outputs of a node or a function.
type varyingResult struct {
	// all says that every output varies. Otherwise those in each do.
	all  bool
	each []bool
	// err is the first objection to the node, or to a node that it needs.
	err error
}

func (r varyingResult) varies(output int) bool {
	return r.all || output < len(r.each) && r.each[output]
}

func (m *Model) newVaryingWalk(rules varyingRules) *varyingWalk {
	return &varyingWalk{model: m, rules: rules, calls: map[varyingCall]varyingResult{}}
}

// nodes judges each node of b, given which of its arguments vary.
func (w *varyingWalk) nodes(b *Body, args []bool) map[*Node]varyingResult {
	results := make(map[*Node]varyingResult, len(b.Args)+len(b.Nodes))
	for i, arg := range b.Args {
		results[arg] = varyingResult{all: args[i]}
	}
	for _, n := range b.Nodes {
		results[n] = w.node(b, n, results)
	}
	return results
}

// body is like nodes, but fails if any node does, and describes only b's results.
func (w *varyingWalk) body(b *Body, args []bool) (result varyingResult) {
	nodes := w.nodes(b, args)
	for _, n := range b.Nodes {
		if nodes[n].err != nil {
			return nodes[n]
		}
	}
	for _, p := range b.Results {
		result.each = append(result.each, nodes[p.Node].varies(p.Index))
	}
	return result
}

func (w *varyingWalk) node(in *Body, n *Node, earlier map[*Node]varyingResult) (result varyingResult) {
	w.steps += 1 + len(n.Inputs) + len(n.Controls)
	inputs := make([]bool, len(n.Inputs))
	for i, input := range n.Inputs {
		from := earlier[input.Node]
		if from.err != nil {
			return from
		}
		inputs[i] = from.varies(input.Index)
	}
	for _, control := range n.Controls {
		if earlier[control].err != nil {
			return earlier[control]
		}
	}
	switch w.model.CallKindOf(n) {
	case Call:
		result = w.call(w.model.Callee(n), inputs)
	case Loop:
		result = w.loop(n, inputs)
	case Branch:
		result = w.branch(n, inputs)
	default:
		result.err = w.rules.op(in, n, inputs)
		if n.Is("IdentityN") {
			result.each = inputs
		} else {
			result.all = slices.Contains(inputs, true) && !OpNamed(n.Type()).readsOnlyShapes
		}
	}
	result.all = result.all || w.rules.isSource(in, n)
	return result
}

func (w *varyingWalk) call(name string, args []bool) varyingResult {
	if w.steps += len(args); w.steps > mostVaryingSteps {
		return varyingResult{err: unsupportedf("its functions are called in too many ways to follow")}
	}
	flags := make([]byte, len(args))
	for i, varies := range args {
		if varies {
			flags[i] = 1
		}
	}
	key := varyingCall{name, string(flags)}
	if result, seen := w.calls[key]; seen {
		return result
	}
	// A recursive call finds this.
	w.calls[key] = varyingResult{err: unsupportedf("function %q is recursive or generic, or has TF1's control flow", name)}
	if b := w.model.functions[name]; b.IsPlain() && !b.HasFrames && len(b.Args) == len(args) {
		w.steps += len(b.Results)
		w.calls[key] = w.body(b, args)
	}
	return w.calls[key]
}

// include sets each of flags that more has set, and reports whether any changed.
func include(flags, more []bool) (changed bool) {
	for i := range min(len(flags), len(more)) {
		changed = changed || more[i] && !flags[i]
		flags[i] = flags[i] || more[i]
	}
	return changed
}

// loop repeats the body until no more of the loop's variables start to vary.
func (w *varyingWalk) loop(n *Node, state []bool) varyingResult {
	for changed := true; changed; {
		next := w.call(n.FuncName("body"), state)
		if next.err != nil {
			return next
		}
		changed = include(state, next.each)
	}
	condition := w.call(n.FuncName("cond"), state)
	if condition.err != nil {
		return condition
	}
	conditionVaries := slices.Contains(condition.each, true)
	return varyingResult{all: conditionVaries, each: state, err: w.rules.control(n, conditionVaries)}
}

func (w *varyingWalk) branch(n *Node, inputs []bool) varyingResult {
	if len(inputs) == 0 {
		return varyingResult{err: unsupportedf("branch %q has no condition", n.Name)}
	}
	var outputs []bool
	for _, name := range w.model.Callees(n) {
		result := w.call(name, inputs[1:])
		if result.err != nil {
			return result
		}
		if outputs == nil {
			outputs = make([]bool, len(result.each))
		}
		include(outputs, result.each)
	}
	return varyingResult{all: inputs[0], each: outputs, err: w.rules.control(n, inputs[0])}
}
