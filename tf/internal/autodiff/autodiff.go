// Package autodiff holds the gradient of each op type, apart from any graph.
// Package tf walks the graph and asks for one node's gradients at a time.
//
// Complex gradients follow Python's convention: the incoming gradient is
// multiplied by the conjugate of the derivative.
package autodiff

import (
	"maps"
	"slices"

	"github.com/tflow-go/tflow/third_party/tfpb"
)

// SparseAttr marks an UnsortedSegmentSum that scatters the gradient of gathered
// rows. Its first input holds the rows, and its second their indices as a vector.
const SparseAttr = "_sparse_gradient"

// Tensor is an output in a graph. Only a Node's inputs and outputs have DType
// and Dims set, so a rule chooses alike whether or not it adds operations.
type Tensor struct {
	Handle any // the graph's own name for the tensor
	DType  tfpb.DataType
	Dims   []int64 // nil for unknown rank; -1 for an unknown size
}

// Attrs holds an operation's attributes, as tf.OpSpec takes them.
type Attrs = map[string]any

// Node is an operation to differentiate.
type Node struct {
	Inputs, Outputs []*Tensor
	// Grads holds the gradient that reaches each output, or nil.
	Grads []*Tensor
	// Attr reads one of the node's attributes.
	Attr func(name string) (any, error)
	// Add adds an operation, whose inputs are each a *Tensor or a []*Tensor,
	// and returns its outputs. If Add is nil, nothing is built.
	Add func(opType string, attrs Attrs, inputs []any) ([]*Tensor, error)
}

// A rule returns the gradient of the input b.x, or nil if none flows there.
type rule func(b *builder) *Tensor

var rules = func() map[string]rule {
	all := map[string]rule{}
	for _, table := range []map[string]rule{unaryRules, binaryRules, specialRules, reductionRules, matrixRules, arrayRules, indexRules, networkRules, imageRules} {
		maps.Copy(all, table)
	}
	return all
}()

// Types returns the op types that have a gradient, sorted.
func Types() []string { return slices.Sorted(maps.Keys(rules)) }

// Has reports whether an op type has a gradient.
func Has(opType string) bool { return rules[opType] != nil }

// Stops reports whether an op type lets no gradient through, by design.
func Stops(opType string) bool {
	return opType == "StopGradient" || opType == "ZerosLike" || opType == "OnesLike"
}

// Gradients applies an op type's rule to a node. It returns a gradient for each
// wanted input to which one flows, and nil for the others.
func Gradients(opType string, node Node, wanted []bool) ([]*Tensor, error) {
	b := &builder{Node: node, built: map[string][]*Tensor{}}
	grads := make([]*Tensor, len(node.Inputs))
	b.y, b.g = b.out(0), b.grad(0)
	for i, x := range node.Inputs {
		if wanted[i] {
			b.i, b.x = i, x
			grads[i] = rules[opType](b)
		}
	}
	return grads, b.err
}
