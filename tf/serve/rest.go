package serve

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/tflow-go/tflow/internal/codec/tensorjson"
	"github.com/tflow-go/tflow/internal/status"
)

// HandlerOptions limit what requests can cost the service. A zero field takes its default.
type HandlerOptions struct {
	// MaxBodyBytes is the longest body, both as sent and after gzip is undone.
	// A longer one gets status 413. The default is 64 MiB, and the most 1 GiB.
	MaxBodyBytes int64
	// MaxInFlight is the most predict, classify and regress requests at once.
	// One more gets status 503, before its body is read. The default is 256.
	MaxInFlight int
	// MaxInFlightBytes is the most bytes in the bodies of those requests together,
	// and also gives 503. The default is 256 MiB, or MaxBodyBytes if that is more.
	MaxInFlightBytes int64
	// Timeout is how long a request may take to arrive and run, and how long its
	// client may then take to read the reply. The default is 30 seconds.
	Timeout time.Duration
}

// Handler returns TensorFlow Serving's REST API for the server's models: status,
// metadata, predict, classify and regress. Mount it at "/v1/". It checks no credentials.
func (s *Server) Handler(options HandlerOptions) (http.Handler, error) {
	if _, err := s.current(); err != nil {
		return nil, fail("new handler", err)
	}
	o := options
	o.MaxBodyBytes = cmp.Or(o.MaxBodyBytes, 64<<20)
	o.MaxInFlight = cmp.Or(o.MaxInFlight, 256)
	o.MaxInFlightBytes = cmp.Or(o.MaxInFlightBytes, max(256<<20, o.MaxBodyBytes))
	o.Timeout = cmp.Or(o.Timeout, 30*time.Second)
	switch {
	case o.MaxBodyBytes < 0 || o.MaxInFlight < 0 || o.Timeout < 0:
		return nil, fail("new handler", invalidf("options cannot be negative, but are %+v", options))
	case o.MaxBodyBytes > min(o.MaxInFlightBytes, tensorjson.MaxBytes):
		return nil, fail("new handler", invalidf("MaxBodyBytes is %d, and must be at most MaxInFlightBytes, %d, and at most 1 GiB", o.MaxBodyBytes, o.MaxInFlightBytes))
	}
	return &handler{server: s, limits: o}, nil
}

type handler struct {
	server         *Server
	limits         HandlerOptions
	inFlight, held atomic.Int64
}

var restPath = regexp.MustCompile(`^(?i)/v1/models/([^/:]+)(?:/versions/([0-9]+)|/labels/([^/:]+))?(/metadata|:predict|:classify|:regress)?$`)

var restAPIs = map[string]api{":predict": apiPredict, ":classify": apiClassify, ":regress": apiRegress}

// route returns what a request is about, and the end of its path in lower case.
func (h *handler) route(r *http.Request) (e Endpoint, action string, err error) {
	path := r.URL.EscapedPath()
	parts := restPath.FindStringSubmatch(path)
	if parts != nil {
		action = strings.ToLower(parts[4])
	}
	method := http.MethodGet
	if _, runs := restAPIs[action]; runs {
		method = http.MethodPost
	}
	if parts == nil || r.Method != method {
		code := status.InvalidArgument
		if !strings.HasPrefix(strings.ToLower(path), "/v1/") {
			code = status.NotFound
		}
		return e, "", status.Errorf(code, "there is no %.20s %.200s; GET /v1/models/NAME[/versions/N or /labels/L][/metadata], "+
			"or POST there with :predict, :classify or :regress", r.Method, path)
	}
	// EscapedPath is always validly escaped.
	name, _ := url.PathUnescape(parts[1])
	e = h.server.Model(name)
	if label, _ := url.PathUnescape(parts[3]); label != "" {
		e = e.Label(label)
	}
	if parts[2] != "" {
		number, err := strconv.ParseInt(parts[2], 10, 64)
		if err != nil {
			return e, "", invalidf("the version %.100s does not fit int64", parts[2])
		}
		e = e.Version(number)
	}
	return e, action, nil
}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	began := now()
	// Behind some middleware the deadlines cannot be set.
	controller := http.NewResponseController(w)
	_ = controller.SetReadDeadline(time.Now().Add(h.limits.Timeout))
	request := &restRequest{handler: h}
	defer request.leave()
	reply, err := request.answer(w, r, began)
	// Many clients read no reply until they have sent the whole body, and would see only a reset.
	discard := err != nil && r.ContentLength != 0 && r.Header.Get("Expect") == "" && controller.EnableFullDuplex() == nil
	_ = controller.SetWriteDeadline(time.Now().Add(h.limits.Timeout))
	writeReply(w, reply, err)
	// A reply holds memory too, so the request has kept its place until now.
	request.leave()
	if discard {
		discardBody(controller, r.Body, h.limits.MaxInFlightBytes)
	}
}

func (q *restRequest) answer(w http.ResponseWriter, r *http.Request, began time.Duration) ([]byte, error) {
	e, action, err := q.route(r)
	if err == nil {
		q.model, err = q.server.find(e.model)
	}
	switch {
	case err != nil:
		q.server.metrics.countUnknown(err)
		return nil, err
	case action == "":
		return statusReply(e, q.model)
	case action == "/metadata":
		return metadataReply(e, q.model)
	}
	q.endpoint, q.api = e, restAPIs[action]
	reply, err := q.run(w, r)
	q.model.metrics.record(q.api, began, err)
	return reply, err
}

const statusClientClosedRequest = 499

var httpStatuses = map[status.Code]int{
	status.OK:                 http.StatusOK,
	status.Canceled:           statusClientClosedRequest,
	status.InvalidArgument:    http.StatusBadRequest,
	status.FailedPrecondition: http.StatusBadRequest,
	status.OutOfRange:         http.StatusBadRequest,
	status.Unauthenticated:    http.StatusUnauthorized,
	status.PermissionDenied:   http.StatusForbidden,
	status.NotFound:           http.StatusNotFound,
	status.AlreadyExists:      http.StatusConflict,
	status.Aborted:            http.StatusConflict,
	status.ResourceExhausted:  http.StatusTooManyRequests,
	status.Unimplemented:      http.StatusNotImplemented,
	status.Unavailable:        http.StatusServiceUnavailable,
	status.DeadlineExceeded:   http.StatusGatewayTimeout,
}

func httpStatus(err error) int {
	switch {
	case errors.Is(err, errTooLarge):
		return http.StatusRequestEntityTooLarge
	case errors.Is(err, errEncoding):
		return http.StatusUnsupportedMediaType
	case errors.Is(err, status.ErrClosed): // The request is fine, and another replica can serve it.
		return http.StatusServiceUnavailable
	}
	return cmp.Or(httpStatuses[status.CodeOf(err)], http.StatusInternalServerError)
}

func writeReply(w http.ResponseWriter, body []byte, err error) {
	if err != nil {
		body, _ = json.Marshal(map[string]string{"error": err.Error()})
	}
	body = append(body, '\n')
	header := w.Header()
	header.Set("Content-Type", "application/json")
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Content-Length", strconv.Itoa(len(body)))
	w.WriteHeader(httpStatus(err))
	_, _ = w.Write(body) // It fails only if the client has gone.
}

// A restRequest is the handler at work on one request.
type restRequest struct {
	*handler
	endpoint Endpoint
	model    *model
	api      api
	admitted bool
	// holds is the request's share of the handler's held.
	holds int64
}

func (q *restRequest) run(w http.ResponseWriter, r *http.Request) ([]byte, error) {
	if q.admitted = q.inFlight.Add(1) <= int64(q.limits.MaxInFlight); !q.admitted {
		q.inFlight.Add(-1)
		return nil, status.Errorf(status.Unavailable, "%w: %d requests are in flight, which is the limit", ErrOverloaded, q.limits.MaxInFlight)
	}
	// A run goes on after its caller has left, so a client that hangs up must not free its place.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(r.Context()), q.limits.Timeout)
	defer cancel()
	if deadline, ok := r.Context().Deadline(); ok {
		ctx, cancel = context.WithDeadline(ctx, deadline)
		defer cancel()
	}
	body, err := q.readBody(w, r)
	if err = cmp.Or(err, r.Context().Err()); err != nil {
		return nil, err
	}
	v, err := q.endpoint.acquire(q.model)
	if err != nil {
		return nil, err
	}
	defer v.release()
	if q.api == apiPredict {
		return predict(ctx, v, body)
	}
	return q.runExamples(ctx, v, body)
}

func (q *restRequest) leave() {
	if q.admitted {
		q.held.Add(-q.holds)
		q.inFlight.Add(-1)
		q.admitted = false
	}
}
