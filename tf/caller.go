package tf

import "context"

// A Caller runs one signature of a model. [*Func] is one, and so are the
// Batcher and the Endpoint of package serve, so code that takes a Caller works
// with a model that is called directly, in batches or through a server.
type Caller interface {
	// Call returns the outputs for inputs. The inputs stay the caller's, and the
	// outputs are the caller's to close.
	Call(ctx context.Context, inputs Tensors) (Tensors, error)
}

var _ Caller = (*Func)(nil)
