package rest

import (
	"compress/gzip"
	"compress/zlib"
	"errors"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"

	"github.com/tflow-go/tflow/internal/status"
	"github.com/tflow-go/tflow/tf/serve/internal/errs"
)

// errEncoding has an HTTP status of its own.
var errEncoding = errors.New("the body can be plain, gzip or deflate")

// readBody takes memory as bytes arrive, not as the headers promise them.
func (x *exchange) readBody(in Reserver) ([]byte, error) {
	w, r := x.writer, x.request
	const firstSize = 16 << 10
	if r.ContentLength > x.options.MaxBodyBytes {
		return nil, errs.TooLarge(x.options.MaxBodyBytes)
	}
	if r.Body == nil {
		return nil, nil
	}
	var source io.Reader = http.MaxBytesReader(w, r.Body, x.options.MaxBodyBytes)
	most := int(x.options.MaxBodyBytes)
	switch encoding := strings.ToLower(r.Header.Get("Content-Encoding")); encoding {
	case "", "identity":
		if r.ContentLength > 0 {
			most = int(r.ContentLength)
		}
	case "gzip", "x-gzip":
		var err error
		if source, err = gzip.NewReader(source); err != nil {
			return nil, x.readError(err)
		}
	case "deflate":
		var err error
		if source, err = zlib.NewReader(source); err != nil {
			return nil, x.readError(err)
		}
	default:
		return nil, errs.Invalidf("%w, not %.100q", errEncoding, encoding)
	}
	body := x.body[:0]
	for {
		if len(body) == cap(body) {
			// One byte past the most tells the end from an excess.
			body = slices.Grow(body, max(min(max(len(body), firstSize), most+1-len(body)), 1))
		}
		n, err := source.Read(body[len(body):cap(body)])
		body = body[:len(body)+n]
		if err := in.Reserve(int64(len(body))); err != nil {
			return nil, err
		}
		if err == io.EOF {
			x.body = body
			return body, nil
		} else if err != nil {
			return nil, x.readError(err)
		}
	}
}

func (x *exchange) readError(err error) error {
	switch {
	case errors.As(err, new(*http.MaxBytesError)):
		return errs.TooLarge(x.options.MaxBodyBytes)
	case errors.Is(err, os.ErrDeadlineExceeded):
		return status.Errorf(status.DeadlineExceeded, "the body did not arrive within %v", x.options.Timeout)
	}
	return errs.Invalidf("cannot read the body: %w", err)
}

// discardBody sends the reply on its way, and reads the rest of a refused body until the read deadline.
func discardBody(controller *http.ResponseController, body io.Reader, limit int64) {
	_ = controller.Flush()
	if _, err := io.CopyN(io.Discard, body, limit); !errors.Is(err, io.EOF) {
		// In full duplex the server would take what is left for the next request.
		if conn, _, err := controller.Hijack(); err == nil {
			conn.Close()
		}
	}
}
