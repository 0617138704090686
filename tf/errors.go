package tf

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tflow-go/tflow/internal/status"
)

// Error is the type of tflow's errors. Its Code field classifies the failure
// and its Message field says what was wrong.
//
// Under errors.Is, an Error matches exactly one [Code], the one that [CodeOf]
// returns, whatever the codes of its causes. It also matches those causes, such
// as [ErrClosed] or fs.ErrNotExist, and the standard error of the same meaning:
// context.Canceled, context.DeadlineExceeded or errors.ErrUnsupported.
type Error = status.Error

// Code is a TensorFlow status code, numbered as in gRPC. Test for one with
// errors.Is(err, tf.NotFound), or read it with [CodeOf].
type Code = status.Code

// The status codes.
const (
	OK                 = status.OK
	Canceled           = status.Canceled
	Unknown            = status.Unknown
	InvalidArgument    = status.InvalidArgument
	DeadlineExceeded   = status.DeadlineExceeded
	NotFound           = status.NotFound
	AlreadyExists      = status.AlreadyExists
	PermissionDenied   = status.PermissionDenied
	ResourceExhausted  = status.ResourceExhausted
	FailedPrecondition = status.FailedPrecondition
	Aborted            = status.Aborted
	OutOfRange         = status.OutOfRange
	Unimplemented      = status.Unimplemented
	Internal           = status.Internal
	Unavailable        = status.Unavailable
	DataLoss           = status.DataLoss
	Unauthenticated    = status.Unauthenticated
)

// ErrClosed matches, under errors.Is, the error from using anything after its Close.
var ErrClosed = status.ErrClosed

// CodeOf returns the code that err carries: OK for nil, and Unknown for an error with none.
func CodeOf(err error) Code { return status.CodeOf(err) }

// fail names the action that err stopped. It returns nil for a nil err.
func fail(action string, err error) error {
	if err == nil {
		return nil
	}
	return status.Wrapf(err, "tf: %s", action)
}

func invalidf(format string, args ...any) error {
	return status.Errorf(InvalidArgument, format, args...)
}

func closedError(what string) error { return status.Wrapf(ErrClosed, "%s", what) }

// checkText refuses text that C would cut short.
func checkText(what string, texts ...string) error {
	for _, text := range texts {
		if strings.ContainsRune(text, 0) {
			return invalidf("%s %q holds a NUL byte", what, text)
		}
	}
	return nil
}

// quotedKeys lists the names that an error offers in place of a wrong one.
func quotedKeys[V any](m map[string]V) string {
	return fmt.Sprintf("%q", slices.Sorted(maps.Keys(m)))
}
