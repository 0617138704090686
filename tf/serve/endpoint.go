package serve

import (
	"context"
	"maps"
	"slices"

	"github.com/tflow-go/tflow/internal/status"
	"github.com/tflow-go/tflow/tf"
)

// An Endpoint is an address in a [Server]: a model, and optionally a version or
// label and a signature. It is looked up at each call, so it follows reloads.
// It is a plain value, safe for concurrent use.
type Endpoint struct {
	server           *Server
	model, signature string
	choice           choice
	version          int64
	label            string
}

// A choice is how an Endpoint picks its version.
type choice int8

const (
	byLatest choice = iota
	byVersion
	byLabel
)

// Model returns the endpoint of a model's highest available version and its default signature.
func (s *Server) Model(name string) Endpoint { return Endpoint{server: s, model: name} }

// Version returns the endpoint at that version, in place of any label.
func (e Endpoint) Version(version int64) Endpoint {
	e.choice, e.version = byVersion, version
	return e
}

// Label returns the endpoint at the version that has the label at the time of each call.
func (e Endpoint) Label(label string) Endpoint {
	e.choice, e.label = byLabel, label
	return e
}

// Signature returns the endpoint of the signature that [tf.SavedModel.Func] gives for name.
func (e Endpoint) Signature(name string) Endpoint {
	e.signature = name
	return e
}

// Call is [tf.Func.Call], or [Batcher.Call] if the model is batched. A call that
// has begun ends on its version, even if that is being unloaded.
//
// As in TensorFlow Serving, the code is tf.NotFound for a model or version that
// is not available, tf.InvalidArgument for an unknown label, and
// tf.FailedPrecondition for an unknown signature.
func (e Endpoint) Call(ctx context.Context, inputs tf.Tensors) (outputs tf.Tensors, err error) {
	began := now()
	m, err := e.server.find(e.model)
	if err != nil {
		if e.server != nil && e.server.metrics != nil {
			e.server.metrics.countUnknown(err)
		}
		return nil, fail("call", err)
	}
	outputs, err = e.call(ctx, m, inputs)
	m.metrics.record(apiCall, began, err)
	if err != nil {
		return nil, status.Wrapf(err, "serve: model %q", e.model)
	}
	return outputs, nil
}

func (e *Endpoint) call(ctx context.Context, m *model, inputs tf.Tensors) (tf.Tensors, error) {
	v, err := e.acquire(m)
	if err != nil {
		return nil, err
	}
	defer v.release()
	s, err := v.signature(e.signature)
	if err != nil {
		return nil, err
	}
	return s.call(ctx, inputs)
}

// BatchStatus is [Batcher.Status] for the signature that a call would now reach.
// It fails as [Endpoint.Call] does if there is none.
func (e Endpoint) BatchStatus() (BatchStatus, error) {
	s, err := e.findSignature()
	if err != nil {
		return BatchStatus{}, fail("batch status", err)
	}
	if s.batcher == nil {
		return BatchStatus{State: BatchNotMerged, Analysis: s.fn.AnalyzeRows(), Err: s.whyNoBatcher}, nil
	}
	return s.batcher.Status(), nil
}

// findSignature does not count as a call in flight, so it works under overload too.
func (e *Endpoint) findSignature() (*signature, error) {
	m, err := e.server.find(e.model)
	if err != nil {
		return nil, err
	}
	v, err := e.pick(m, m.routes.Load())
	if err != nil {
		return nil, err
	}
	return v.signature(e.signature)
}

// routes are what a model serves at one moment. They never change.
type routes struct {
	latest   *version
	versions map[int64]*version
	// labels has a nil for a label whose version is not available.
	labels      map[string]*version
	maxInFlight int64
}

// acquire returns the endpoint's version, which stays open until its release.
func (e *Endpoint) acquire(m *model) (*version, error) {
	for {
		r := m.routes.Load()
		v, err := e.pick(m, r)
		if err != nil {
			return nil, err
		}
		users := v.users.Add(1)
		if users <= r.maxInFlight {
			return v, nil
		}
		v.release()
		// A version is retired only after newer routes are out, so the next round finds its successor.
		if users < retired {
			return nil, status.Errorf(status.Unavailable, "%w: version %d has %d calls in flight, which is its limit", ErrOverloaded, v.number, r.maxInFlight)
		}
	}
}

func (e *Endpoint) pick(m *model, r *routes) (*version, error) {
	if r.latest == nil {
		if _, err := e.server.current(); err != nil {
			return nil, err
		}
		return nil, status.Errorf(status.NotFound, "no version is available: %s", m.ledger.whyNoVersion().Error())
	}
	switch e.choice {
	case byVersion:
		if v := r.versions[e.version]; v != nil {
			return v, nil
		}
		return nil, status.Errorf(status.NotFound, "version %d is not available; %v are", e.version, slices.Sorted(maps.Keys(r.versions)))
	case byLabel:
		v, known := r.labels[e.label]
		switch {
		case !known:
			return nil, invalidf("there is no label %.100q; the labels are %q", e.label, slices.Sorted(maps.Keys(r.labels)))
		case v == nil:
			return nil, status.Errorf(status.NotFound, "the version of the label %q is not available", e.label)
		}
		return v, nil
	}
	return r.latest, nil
}
