package status

import (
	"errors"
	"slices"
)

// matchesOtherCode reports whether errors.Is would match err with any code but own.
func matchesOtherCode(err error, own Code) bool {
	switch err := err.(type) { //nolint:errorlint // This walks the tree itself, one error at a time.
	case *Error:
		return err != nil && err.Code != own // Its Unwrap already hides every other code below it.
	case Code:
		return err != own
	case interface{ Is(target error) bool }:
		for code := range Code(len(codeNames)) {
			if code != own && err.Is(code) {
				return true
			}
		}
	}
	switch err := err.(type) { //nolint:errorlint // As above.
	case interface{ Unwrap() error }:
		return matchesOtherCode(err.Unwrap(), own)
	case interface{ Unwrap() []error }:
		return slices.ContainsFunc(err.Unwrap(), func(part error) bool { return matchesOtherCode(part, own) })
	}
	return false
}

// withoutCodes matches all that err does, except status codes. It has no
// Unwrap method, since errors.Is would find the codes through that.
type withoutCodes struct{ err error }

func (w withoutCodes) Error() string { return w.err.Error() }

func (w withoutCodes) Is(target error) bool {
	_, isCode := target.(Code)
	return !isCode && errors.Is(w.err, target)
}

func (w withoutCodes) As(target any) bool {
	_, isCode := target.(*Code)
	return !isCode && errors.As(w.err, target)
}
