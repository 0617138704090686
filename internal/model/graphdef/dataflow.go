package graphdef

// A dataflow says which tensors each tensor is computed from, in a body and in
// all the functions that it can reach. It does not tell one call of a function from another.
type dataflow struct {
	model *Model
	// nodes are those that compute: all but calls, loops, branches and IdentityN, which only pass tensors on.
	nodes []*Node
	// sources and users link the tensors. All outputs of a node that computes count as its first.
	sources, users map[Port][]Port
	// inlined has the links that TensorFlow removes as it inlines a call.
	inlined map[Port][]Port
}

func (m *Model) newDataflow(b *Body) *dataflow {
	d := &dataflow{model: m, sources: map[Port][]Port{}, users: map[Port][]Port{}, inlined: map[Port][]Port{}}
	m.Walk(b, func(_ *Body, n *Node) {
		switch {
		case m.CallKindOf(n) != NotACall:
			d.linkCallees(n)
		case n.Is("IdentityN"):
			for i, input := range n.Inputs {
				d.link(input, n.Output(i), true)
			}
		default:
			d.nodes = append(d.nodes, n)
			if !OpNamed(n.Type()).readsOnlyShapes {
				for _, input := range n.Inputs {
					d.link(input, n.Out(), false)
				}
			}
		}
	})
	return d
}

func (d *dataflow) linkCallees(n *Node) {
	kind, inputs := d.model.CallKindOf(n), n.Inputs
	if kind == Branch && len(inputs) > 0 {
		for i := range n.NumOutputs() {
			d.link(inputs[0], n.Output(i), false)
		}
		inputs = inputs[1:]
	}
	if kind == Loop {
		// An output of a loop stands for the variable at every step.
		inputs = nil
		for i, input := range n.Inputs {
			d.link(input, n.Output(i), false)
			inputs = append(inputs, n.Output(i))
		}
	}
	for _, name := range d.model.Callees(n) {
		callee := d.model.Function(name)
		if callee == nil {
			continue
		}
		for i, arg := range callee.Args[:min(len(callee.Args), len(inputs))] {
			d.link(inputs[i], arg.Out(), kind == Call)
		}
		if kind != Loop || name == n.FuncName("body") {
			for i, result := range callee.Results {
				d.link(result, n.Output(i), kind == Call)
			}
		}
	}
}

func (d *dataflow) link(from, to Port, isInlined bool) {
	from = d.tensor(from)
	d.sources[to], d.users[from] = append(d.sources[to], from), append(d.users[from], to)
	if isInlined {
		d.inlined[to] = append(d.inlined[to], from)
	}
}

// computes reports that n is an op of its own, and does not only pass tensors on.
func (d *dataflow) computes(n *Node) bool {
	return n.Def != nil && !n.Is("IdentityN") && d.model.CallKindOf(n) == NotACall
}

// tensor returns the port that stands for p in the links.
func (d *dataflow) tensor(p Port) Port {
	if d.computes(p.Node) {
		return p.Node.Out()
	}
	return p
}

// reach returns the starts, and the tensors that links lead to from those which pass accepts. A nil pass accepts all.
func (d *dataflow) reach(starts []Port, links map[Port][]Port, pass func(Port) bool) map[Port]bool {
	reached := map[Port]bool{}
	for queue := starts; len(queue) > 0; queue = queue[1:] {
		if p := d.tensor(queue[0]); !reached[p] {
			if reached[p] = true; pass == nil || pass(p) {
				queue = append(queue, links[p]...)
			}
		}
	}
	return reached
}
