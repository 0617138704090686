package op

import (
	"cmp"

	"github.com/tflow-go/tflow/internal/status"
	"github.com/tflow-go/tflow/tf"
	"github.com/tflow-go/tflow/tf/internal/autodiff"
)

// Gradients adds the derivatives of the sum of y by each of x, as
// [tf.Graph.AddGradients] does, under the name "Gradients" in the scope. It
// refuses a scope with a device, colocations or control dependencies.
func Gradients(scope *Scope, y, x []tf.Output, dx ...tf.Output) []tf.Output {
	if scope.Err() != nil {
		return nil
	}
	if len(scope.devices)+len(scope.colocations)+len(scope.controls) > 0 {
		scope.UpdateErr("Gradients", invalidf("the scope has a device, colocations or control dependencies, which gradients do not take"))
		return nil
	}
	gradients, err := scope.graph.AddGradients(scope.claim(cmp.Or(scope.opName, "Gradients")), y, x, dx)
	scope.UpdateErr("Gradients", err)
	return gradients
}

// GradientFunc builds the gradients of an operation's inputs from grads, those
// of its outputs. It returns one for each input, with the zero Output where
// none flows, and reports a failure with [Scope.UpdateErr].
//
// An output that no gradient reached gets zeros in grads, or the zero Output if
// its type has no gradients.
type GradientFunc func(scope *Scope, operation *tf.Operation, grads []tf.Output) []tf.Output

// RegisterGradient names a gradient for the whole process. If name is an op
// type, the gradient serves that type, in place of any built-in one. Any name
// also serves in [Scope.WithGradientOverrides]. A name can be registered once.
func RegisterGradient(name string, gradient GradientFunc) error {
	if name == "" || gradient == nil {
		return invalidf("op: register gradient %q: it needs a name and a function", name)
	}
	err := tf.RegisterGradient(name, func(g *tf.Graph, prefix string, operation *tf.Operation, grads []tf.Output) ([]tf.Output, error) {
		scope := NewScopeWithGraph(g).SubScope(prefix)
		results := gradient(scope, operation, grads)
		return results, scope.Err()
	})
	if tf.CodeOf(err) == tf.AlreadyExists {
		return status.Errorf(tf.AlreadyExists, "op: a gradient named %q is registered already", name)
	}
	return err
}

// SparseGradient returns a gradient as a vector of int64 row indices and one
// row of values for each. An index may repeat, and then its rows add up.
// Running the two does not compute the dense gradient.
//
// It succeeds for a gradient from [Gradients] whose x was only read by
// ResourceGather without batch dimensions, or by Gather.
func SparseGradient(scope *Scope, gradient tf.Output) (indices, values tf.Output, ok bool) {
	var indexParts, valueParts []tf.Output
	summed := map[*tf.Operation]bool{} // A sum that is met twice could double the parts at each level.
	for pending := []tf.Output{gradient}; len(pending) > 0; {
		term := pending[0].Op
		pending = pending[1:]
		inputs := term.Inputs()
		if term.Type() == "AddN" && !summed[term] {
			summed[term], pending = true, append(pending, inputs...)
			continue
		}
		if _, err := term.Attr(autodiff.SparseAttr); err != nil || len(inputs) < 2 {
			return tf.Output{}, tf.Output{}, false
		}
		valueParts, indexParts = append(valueParts, inputs[0]), append(indexParts, inputs[1])
	}
	for i, part := range indexParts {
		indexParts[i] = Cast(scope, part, tf.Int64)
	}
	indices, values = joinRows(scope, indexParts), joinRows(scope, valueParts)
	return indices, values, scope.Err() == nil
}

func joinRows(scope *Scope, parts []tf.Output) tf.Output {
	if len(parts) == 1 {
		return parts[0]
	}
	return ConcatV2(scope, parts, Const(scope, int32(0)))
}
