package tf

import (
	"sync"

	"github.com/tflow-go/tflow/internal/status"
)

// A GradientFunc adds to g the gradients of op's inputs, given grads, the gradients of op's outputs.
// It returns one for each input, with the zero Output where none flows. The names of the operations
// that it adds should begin with prefix, which ends in "/"; [Graph.UniqueName] keeps them apart.
//
// An output that no gradient reached gets zeros in grads, or the zero Output if its type has no gradients.
type GradientFunc func(g *Graph, prefix string, op *Operation, grads []Output) ([]Output, error)

// registeredGradients holds the gradients that users registered, by name.
var registeredGradients = struct {
	sync.RWMutex
	byName map[string]GradientFunc
}{byName: map[string]GradientFunc{}}

// RegisterGradient names a gradient for [Graph.AddGradients], in the whole process. If name is an op type,
// the gradient serves that type, in place of any built-in one. A name can be registered once.
// RegisterGradient in package op does the same for a function that builds with an op.Scope.
func RegisterGradient(name string, gradient GradientFunc) error {
	if name == "" || gradient == nil {
		return fail("register gradient", invalidf("it needs a name and a function"))
	}
	registeredGradients.Lock()
	defer registeredGradients.Unlock()
	if registeredGradients.byName[name] != nil {
		return fail("register gradient", status.Errorf(AlreadyExists, "a gradient named %q is registered already", name))
	}
	registeredGradients.byName[name] = gradient
	return nil
}

// findCustomGradient returns nil if no gradient is registered under the name.
func findCustomGradient(name string) GradientFunc {
	registeredGradients.RLock()
	defer registeredGradients.RUnlock()
	return registeredGradients.byName[name]
}
