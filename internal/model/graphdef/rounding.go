package graphdef

import "slices"

// Rounding says where in a body the last bit of a float matters.
//
// Plain inputs often land on the very boundary of an op that jumps, as 41 does
// in floor(x / 41). The arithmetic that leads to such an op is called critical,
// and must round as it does in the original. That is only worth asking while
// values are still reproducible, so the critical part ends at a matrix product.
//
// Grappler changes how arithmetic rounds, in the original too. The only way to
// round as it does is to leave it the same nodes, so those nodes are pinned: they must not be compiled.
type Rounding struct {
	*dataflow
	// varying tensors depend on the body's arguments, and hidden ones on a constant that Grappler cannot see.
	varying, hidden map[Port]bool
	// approximations counts, up to mostApproximations, those that a tensor has been through.
	approximations map[Port]int
	critical       map[Port]bool
	pinned         map[*Node]bool
}

// mostApproximations is how many approximations in a row leave a value with no exact boundary to land on.
const mostApproximations = 3

// Rounding analyses b and the functions that it can reach.
func (m *Model) Rounding(b *Body) *Rounding {
	r := &Rounding{dataflow: m.newDataflow(b), pinned: map[*Node]bool{}}
	var args, hidden, jumping []Port
	for _, arg := range b.Args {
		args = append(args, arg.Out())
	}
	for _, n := range r.nodes {
		if n.Is("PlaceholderWithDefault") {
			hidden = append(hidden, n.Out())
		}
		for i, input := range n.Inputs {
			if IsFloat(n.InputType(i)) && m.XLARule(n).Arithmetic == Jumps {
				jumping = append(jumping, input)
			}
		}
	}
	r.varying, r.hidden = r.reach(args, r.users, nil), r.reach(hidden, r.users, nil)
	r.countApproximations()
	r.critical = r.reach(jumping, r.sources, r.isReproducible)
	for _, n := range r.nodes {
		r.pinCritical(n)
		r.pinBeforeArgMax(n)
		r.pinConstantChain(n)
	}
	return r
}

// IsCritical reports that n's result must be the original's, to the last bit.
func (r *Rounding) IsCritical(n *Node) bool { return r.critical[n.Out()] && r.isReproducible(n.Out()) }

// IsLiteral reports that Grappler can work out the tensor's value.
func (r *Rounding) IsLiteral(p Port) bool { return !r.varying[r.tensor(p)] && !r.hidden[r.tensor(p)] }

// Varies reports that the tensor depends on the values of the body's arguments.
func (r *Rounding) Varies(p Port) bool { return r.varying[r.tensor(p)] }

// classOf is Copies for a node that does no floating-point arithmetic.
func (r *Rounding) classOf(n *Node) Arithmetic {
	if !r.computes(n) || !IsFloat(n.Attr("T").GetType()) {
		return Copies
	}
	return r.model.XLARule(n).Arithmetic
}

func (r *Rounding) countApproximations() {
	r.approximations = map[Port]int{}
	own := map[Arithmetic]int{Approximates: 1, Contracts: mostApproximations}
	var queue []Port
	raise := func(p Port, before int) {
		if count := min(before+own[r.classOf(p.Node)], mostApproximations); count > r.approximations[p] && r.carriesRounding(p) {
			r.approximations[p], queue = count, append(queue, p)
		}
	}
	for _, n := range r.nodes {
		raise(n.Out(), 0)
	}
	for ; len(queue) > 0; queue = queue[1:] {
		for _, user := range r.users[queue[0]] {
			raise(user, r.approximations[queue[0]])
		}
	}
}

// carriesRounding is false for the result of an op that jumps, which is exact again.
func (r *Rounding) carriesRounding(p Port) bool {
	return !r.computes(p.Node) || r.model.XLARule(p.Node).Arithmetic != Jumps
}

func (r *Rounding) isReproducible(p Port) bool {
	class := r.classOf(p.Node)
	return class != Contracts && (class != Approximates || r.approximations[p] < mostApproximations)
}

// pinCritical pins the critical nodes that XLA would round otherwise, and those that Grappler may merge with a neighbour.
// XLA can be made to round any other sum or product as its kernel does.
func (r *Rounding) pinCritical(n *Node) {
	class := r.classOf(n)
	if !r.IsCritical(n) || class == Copies || class == Jumps {
		return
	}
	isRewritten := class == Approximates || n.Is("Div", "RealDiv", "DivNoNan")
	operands := r.operandsOf(n)
	// Grappler takes a common factor out of a sum of products.
	sumsProducts := class == Adds && len(operands) > 1 &&
		!slices.ContainsFunc(operands, func(operand *Node) bool { return r.classOf(operand) != Multiplies })
	r.pinned[n] = r.pinned[n] || isRewritten
	for _, operand := range operands {
		switch other := r.classOf(operand); {
		case other == Copies, other == Jumps, !r.IsCritical(operand):
		case other == class, other == Approximates, isRewritten, sumsProducts:
			r.pinned[n], r.pinned[operand] = true, true
		}
	}
}

// pinConstantChain pins two steps in a row that each add, or each multiply by, a constant. Grappler and
// XLA combine the constants in different cases, and with 1e9 and -1e9 that is more than a matter of last bits.
// The bias of a layer does not count as a step, or many a recurrent cell would be pinned.
func (r *Rounding) pinConstantChain(n *Node) {
	takesConstant := func(n *Node) bool {
		return r.Varies(n.Out()) && slices.ContainsFunc(n.Inputs, func(p Port) bool { return !r.Varies(p) })
	}
	if class := r.classOf(n); (class == Adds || class == Multiplies) && takesConstant(n) {
		for _, operand := range r.operandsOf(n) {
			if r.classOf(operand) == class && takesConstant(operand) && !r.isBiasOfProduct(operand) {
				r.pinned[n], r.pinned[operand] = true, true
			}
		}
	}
}

func (r *Rounding) isBiasOfProduct(n *Node) bool {
	return n.Is("BiasAdd") && r.approximations[r.tensor(n.Inputs[0])] == mostApproximations
}

// pinBeforeArgMax pins the monotonic functions before an ArgMax or ArgMin. Grappler removes
// them, so the original tells apart elements that Relu, or a saturated Sigmoid, would make equal.
func (r *Rounding) pinBeforeArgMax(n *Node) {
	if !n.Is("ArgMax", "ArgMin") {
		return
	}
	seen := map[*Node]bool{}
	for queue := r.operandsOf(n); len(queue) > 0; queue = queue[1:] {
		if f := queue[0]; !seen[f] && len(f.Inputs) == 1 && !f.Is("Abs", "Cast", "LogSoftmax", "Softmax", "Square", "PlaceholderWithDefault") {
			seen[f], r.pinned[n], r.pinned[f] = true, true, true
			queue = append(queue, r.operandsOf(f)...)
		}
	}
}

// operandsOf returns the nodes that compute n's inputs, once Grappler has removed those that change no value.
// It also moves a negation into a sum, and removes two in a row.
func (r *Rounding) operandsOf(n *Node) (operands []*Node) {
	type path struct {
		Port
		negated bool
	}
	seen := map[path]bool{}
	var visit func(path)
	visit = func(p path) {
		if p.Port = r.tensor(p.Port); seen[p] {
			return
		}
		seen[p] = true
		switch from := p.Node; {
		case !r.computes(from):
			for _, source := range r.inlined[p.Port] {
				visit(path{source, p.negated})
			}
		case len(from.Inputs) > 0 && from.Is("Identity", "Snapshot", "StopGradient", "PreventGradient", "Reshape", "Squeeze", "ExpandDims", "Neg"):
			visit(path{from.Inputs[0], p.negated != from.Is("Neg")})
		case !p.negated || r.classOf(n) != Multiplies:
			operands = append(operands, from)
		}
	}
	for _, input := range n.Inputs {
		visit(path{Port: input})
	}
	return operands
}
