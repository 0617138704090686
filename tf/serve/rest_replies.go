package serve

import (
	"context"
	"encoding/json"

	"google.golang.org/protobuf/encoding/protojson"

	"github.com/tflow-go/tflow/internal/codec/tensorjson"
	"github.com/tflow-go/tflow/internal/status"
	"github.com/tflow-go/tflow/tf"
)

// asInvalid blames the request for an error that has no code.
func asInvalid(err error) error {
	if status.CodeOf(err) == status.Unknown {
		return invalidf("%w", err)
	}
	return err
}

func predict(ctx context.Context, v *version, body []byte) ([]byte, error) {
	var s *signature
	request, err := tensorjson.DecodeLenient(body, func(name string) (_ tf.Signature, err error) {
		if s, err = v.signature(name); err != nil {
			return tf.Signature{}, err
		}
		return s.info, nil
	})
	if err != nil {
		return nil, asInvalid(err)
	}
	defer request.Inputs.Close()
	outputs, err := callAsServing(ctx, s, request.Inputs)
	if err != nil {
		return nil, err
	}
	defer outputs.Close()
	reply, err := tensorjson.AppendPredictReply(nil, outputs, request.Rows)
	return reply, asInvalid(err)
}

func (q *restRequest) runExamples(ctx context.Context, v *version, body []byte) ([]byte, error) {
	request, err := tensorjson.DecodeExamples(body)
	if err != nil {
		return nil, asInvalid(err)
	}
	s, err := v.signature(request.SignatureName)
	if err != nil {
		return nil, err
	}
	if err := checkTakesExamples(s, q.api); err != nil {
		return nil, err
	}
	// Each example gets a copy of the context, so a short body can stand for a huge tensor.
	if err := q.hold(examplesSize(request.Context, request.Examples)); err != nil {
		return nil, err
	}
	inputs, err := examplesInput(request.Context, request.Examples, q.limits.MaxBodyBytes)
	if err != nil {
		return nil, err
	}
	defer inputs.Close()
	outputs, err := callAsServing(ctx, s, inputs)
	if err != nil {
		return nil, err
	}
	defer outputs.Close()
	if q.api == apiClassify {
		return classifyReply(outputs, len(request.Examples))
	}
	return regressReply(outputs, len(request.Examples))
}

func callAsServing(ctx context.Context, s *signature, inputs tf.Tensors) (tf.Tensors, error) {
	if s.needsLeeway(inputs) {
		return s.unchecked.Call(ctx, inputs)
	}
	return s.call(ctx, inputs)
}

func statusReply(e Endpoint, m *model) ([]byte, error) {
	if e.choice == byLabel {
		v, err := e.pick(m, m.routes.Load())
		if err != nil {
			return nil, err
		}
		e = e.Version(v.number)
	}
	type entry struct {
		Version int64             `json:"version,string"`
		State   State             `json:"state"`
		Status  map[string]string `json:"status"`
	}
	var entries []entry
	for _, s := range m.ledger.list() {
		health := map[string]string{"error_code": status.CodeOf(s.Err).String(), "error_message": ""}
		if s.Err != nil {
			health["error_message"] = s.Err.Error()
		}
		if e.choice == byLatest || s.Version == e.version {
			entries = append(entries, entry{s.Version, s.State, health})
		}
	}
	switch {
	case entries != nil:
		return json.MarshalIndent(map[string]any{"model_version_status": entries}, "", " ")
	case e.choice == byLatest:
		return nil, status.Errorf(status.NotFound, "the model has no versions: %s", m.ledger.whyNoVersion().Error())
	}
	return nil, status.Errorf(status.NotFound, "the model has no version %d", e.version)
}

func metadataReply(e Endpoint, m *model) ([]byte, error) {
	v, err := e.pick(m, m.routes.Load())
	if err != nil {
		return nil, err
	}
	definitions := map[string]json.RawMessage{}
	for name, definition := range v.definitions {
		if definitions[name], err = (protojson.MarshalOptions{UseProtoNames: true, EmitDefaultValues: true}).Marshal(definition); err != nil {
			return nil, status.Errorf(status.Internal, "signature %q: %w", name, err)
		}
	}
	type spec struct {
		Name      string `json:"name"`
		Signature string `json:"signature_name"`
		Version   int64  `json:"version,string"`
	}
	return json.MarshalIndent(map[string]any{
		"model_spec": spec{Name: m.name, Version: v.number},
		"metadata":   map[string]any{"signature_def": map[string]any{"signature_def": definitions}},
	}, "", " ")
}
