// Package tuning lets package optimize load rewritten models through package
// tf, which exports nothing for that.
package tuning

// Declined is in the error of a shortcut's run that met values it cannot serve. Such a run has had no effect.
const Declined = "tflow: the compiled signature declines these inputs"

// A Shortcut is a faster way to compute a signature. A call takes the first
// that suits its shapes, and only if all its inputs are ordinary: see [IsOrdinary].
type Shortcut struct {
	Signature string
	// Outputs maps each of the signature's output tensors to the shortcut's.
	Outputs map[string]string
	// Shapes has, for each kind of call that takes it, the shape of every input. It is nil if any shapes will do.
	Shapes []map[string][]int64
	// Bounded says that the shapes fix how long a call takes.
	Bounded bool
}

// Load is tf.LoadSavedModel, with a *tf.SessionOptions and a *tf.SavedModel.
// If it succeeds, cleanUp runs when the model is freed. Package tf sets it.
var Load func(dir string, tags []string, options any, shortcuts []Shortcut, cleanUp func()) (model any, err error)
