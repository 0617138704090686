package rpc

import (
	"errors"
	"strings"

	"google.golang.org/grpc/codes"
	grpcstatus "google.golang.org/grpc/status"

	"github.com/tflow-go/tflow/internal/status"
)

// maxErrorBytes is where TensorFlow Serving cuts a message. It travels in a header, and clients drop long headers.
const maxErrorBytes = 1024

// Error returns err as a gRPC status. TensorFlow's codes have gRPC's numbers.
func Error(err error) error {
	code, message := codes.Code(status.CodeOf(err)), err.Error()
	if _, isStatus := grpcstatus.FromError(err); isStatus && code == codes.Unknown {
		return err // An interceptor has chosen it.
	}
	if errors.Is(err, status.ErrClosed) { // The request is fine, and another replica can serve it.
		code = codes.Unavailable
	}
	if len(message) > maxErrorBytes {
		message = strings.ToValidUTF8(message[:maxErrorBytes], "") + "...TRUNCATED"
	}
	return grpcstatus.Error(code, message)
}
