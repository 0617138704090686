package status_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tflow-go/tflow/internal/status"
)

func matchingCodes(err error) (codes []status.Code) {
	for code := status.OK; code <= status.Unauthenticated; code++ {
		if errors.Is(err, code) {
			codes = append(codes, code)
		}
	}
	return codes
}

// claimsAborted is a caller's error that matches a code through its own Is method.
type claimsAborted struct{}

func (claimsAborted) Error() string        { return "aborted" }
func (claimsAborted) Is(target error) bool { return target == status.Aborted }

var missingFile = &fs.PathError{Op: "open", Path: "model", Err: fs.ErrNotExist}

// randomError returns a tree of wrapped and joined errors, and the sentinels at its leaves.
func randomError(random *rand.Rand, depth int) (sentinels []error, err error) {
	code := status.Code(1 + random.IntN(int(status.Unauthenticated)))
	if depth == 0 {
		all := []error{status.ErrClosed, context.Canceled, context.DeadlineExceeded, missingFile, claimsAborted{}}
		if i := random.IntN(len(all) + 1); i < len(all) {
			return all[i : i+1 : i+1], all[i]
		}
		return nil, code
	}
	sentinels, err = randomError(random, depth-1)
	switch random.IntN(4) {
	case 0:
		return sentinels, status.Errorf(code, "recoded: %w", err)
	case 1:
		return sentinels, status.Wrapf(err, "prefixed")
	case 2:
		return sentinels, fmt.Errorf("plain: %w", err)
	}
	more, other := randomError(random, depth-1)
	return append(sentinels, more...), errors.Join(err, other)
}

func TestAnErrorMatchesOneCodeAndAllItsSentinels(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		sentinels, cause := randomError(random, random.IntN(6))
		for _, err := range []error{status.Wrapf(cause, "action"), status.Errorf(status.Unavailable, "%w", cause)} {
			require.Equal(t, []status.Code{status.CodeOf(err)}, matchingCodes(err), "%q", err.Error())
			var code status.Code
			if errors.As(err, &code) {
				require.Equal(t, status.CodeOf(err), code)
			}
			for _, sentinel := range sentinels {
				require.ErrorIs(t, err, sentinel)
			}
		}
	}
}

func TestACauseWithAnotherCodeKeepsItsType(t *testing.T) {
	err := status.Errorf(status.Unavailable, "not ready: %w", status.Wrapf(missingFile, "load"))
	var found *fs.PathError
	require.ErrorAs(t, err, &found)
	assert.Same(t, missingFile, found)
	require.ErrorIs(t, err, fs.ErrNotExist)
	assert.Same(t, missingFile, errors.Unwrap(status.Wrapf(missingFile, "load")))
}

func TestAContextsCauseDoesNotAddACode(t *testing.T) {
	ctx, cancel := context.WithCancelCause(t.Context())
	cancel(status.ErrClosed)
	err := status.OfContext(ctx)
	assert.Equal(t, []status.Code{status.Canceled}, matchingCodes(err))
	require.ErrorIs(t, err, status.ErrClosed)
	require.ErrorIs(t, err, context.Canceled)
}
