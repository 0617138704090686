package rest

import "net/http"

// ReadBody reads and expands the body of a request, for another protocol that is
// spoken over HTTP. It reserves the bytes as they arrive.
func ReadBody(w http.ResponseWriter, r *http.Request, options Options, in Reserver) ([]byte, error) {
	x := exchange{options: &options, writer: w, request: r}
	return x.readBody(in)
}

// A Reserver counts a request's bytes against the limits, as serve.Invocation does.
type Reserver interface {
	Reserve(bytes int64) error
}

// Refuse answers a request of another protocol with {"error": …} and the HTTP
// status that stands for err, and then skips what is left of its body.
func Refuse(w http.ResponseWriter, r *http.Request, options Options, err error) {
	New(nil, options).refuse(w, r, err)
}
