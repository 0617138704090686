// Package status defines the errors that every tflow package returns: a
// TensorFlow status code with a message.
package status

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strconv"
)

// Code is a TensorFlow status code. The numbers are those of gRPC. A Code is
// also an error, so that errors.Is(err, code) tests for it.
type Code int

// The status codes.
const (
	OK Code = iota
	Canceled
	Unknown
	InvalidArgument
	DeadlineExceeded
	NotFound
	AlreadyExists
	PermissionDenied
	ResourceExhausted
	FailedPrecondition
	Aborted
	OutOfRange
	Unimplemented
	Internal
	Unavailable
	DataLoss
	Unauthenticated
)

var codeNames = [...]string{
	"OK", "CANCELLED", "UNKNOWN", "INVALID_ARGUMENT", "DEADLINE_EXCEEDED", "NOT_FOUND",
	"ALREADY_EXISTS", "PERMISSION_DENIED", "RESOURCE_EXHAUSTED", "FAILED_PRECONDITION",
	"ABORTED", "OUT_OF_RANGE", "UNIMPLEMENTED", "INTERNAL", "UNAVAILABLE", "DATA_LOSS",
	"UNAUTHENTICATED",
}

// String returns TensorFlow's name for the code, such as "INVALID_ARGUMENT".
func (c Code) String() string {
	if c < 0 || int(c) >= len(codeNames) {
		return "CODE_" + strconv.Itoa(int(c))
	}
	return codeNames[c]
}

// Error returns the code's name.
func (c Code) Error() string { return c.String() }

// standardErrors pairs codes with the standard library's errors of the same meaning.
var standardErrors = []struct {
	code Code
	err  error
}{
	{Canceled, context.Canceled},
	{DeadlineExceeded, context.DeadlineExceeded},
	{Unimplemented, errors.ErrUnsupported},
	{PermissionDenied, fs.ErrPermission},
}

// Error is a failure with a TensorFlow status code.
type Error struct {
	// Code classifies the failure.
	Code Code
	// Message says what was wrong.
	Message string

	cause error
}

// Error returns the message.
func (e *Error) Error() string { return e.Message }

// Unwrap returns the error that caused this one, if any. A cause with another
// code comes in a wrapper that hides that code, so that errors.Is matches an
// Error with its own code alone, and still finds the rest of the cause.
func (e *Error) Unwrap() error {
	if matchesOtherCode(e.cause, e.Code) {
		return withoutCodes{e.cause}
	}
	return e.cause
}

// Is reports whether target is the error's code, or the standard error of the
// same meaning, such as [context.DeadlineExceeded] or [errors.ErrUnsupported].
func (e *Error) Is(target error) bool {
	if code, ok := target.(Code); ok {
		return code == e.Code
	}
	for _, s := range standardErrors {
		if s.code == e.Code {
			return s.err == target
		}
	}
	return false
}

// Errorf returns an [Error] with a formatted message. The %w verb keeps a cause.
func Errorf(code Code, format string, args ...any) error {
	err := fmt.Errorf(format, args...)
	return &Error{Code: code, Message: err.Error(), cause: err}
}

// Wrapf puts a formatted prefix before err's message and keeps its code. It
// returns nil for a nil err.
func Wrapf(err error, format string, args ...any) error {
	if err == nil {
		return nil
	}
	return &Error{Code: CodeOf(err), Message: fmt.Sprintf(format, args...) + ": " + err.Error(), cause: err}
}

// OfContext returns why ctx has ended, with the matching code, or nil if it has not.
func OfContext(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return Errorf(CodeOf(err), "%w", context.Cause(ctx))
	}
	return nil
}

// CodeOf returns the code that err carries: OK for nil, and Unknown for an
// error that has none.
func CodeOf(err error) Code {
	if err == nil {
		return OK
	}
	if e := (*Error)(nil); errors.As(err, &e) {
		return e.Code
	}
	if code := OK; errors.As(err, &code) {
		return code
	}
	for _, s := range standardErrors {
		if errors.Is(err, s.err) {
			return s.code
		}
	}
	if errors.Is(err, fs.ErrNotExist) {
		return NotFound
	}
	return Unknown
}

// ErrClosed is the cause of every error about an object used after Close.
var ErrClosed error = &Error{Code: FailedPrecondition, Message: "use after Close"}
