// Package errs holds the errors that the parts of package serve have in common.
package errs

import (
	"errors"

	"github.com/tflow-go/tflow/internal/status"
)

var (
	// ErrOverloaded is the cause of every refusal for lack of room.
	ErrOverloaded error = &status.Error{Code: status.Unavailable, Message: "overloaded"}
	// ErrTooLarge is the cause of refusing a request for its own size.
	ErrTooLarge = errors.New("the request is too large")
)

// Wrap names the action that err stopped. It returns nil for a nil err.
func Wrap(action string, err error) error {
	if err == nil {
		return nil
	}
	return status.Wrapf(err, "serve: %s", action)
}

// Invalidf returns an error with the code InvalidArgument.
func Invalidf(format string, args ...any) error {
	return status.Errorf(status.InvalidArgument, format, args...)
}

// Overloadedf returns an [ErrOverloaded] that says which limit was met.
func Overloadedf(format string, args ...any) error {
	return status.Errorf(status.Unavailable, "%w: "+format, append([]any{ErrOverloaded}, args...)...)
}

// TooLarge returns an [ErrTooLarge] that names the limit.
func TooLarge(limit int64) error {
	return Invalidf("%w: the limit is %d bytes, as sent and once expanded", ErrTooLarge, limit)
}
