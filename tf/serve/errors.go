package serve

import "github.com/tflow-go/tflow/tf/serve/internal/errs"

// ErrOverloaded matches, under errors.Is, the error of a call that was refused
// because too many are waiting. Its code is tf.Unavailable, and a retry is safe.
var ErrOverloaded error = errs.ErrOverloaded
