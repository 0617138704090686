package grpcserve

import (
	"context"

	"github.com/tflow-go/tflow/internal/codec/servingpb"
	"github.com/tflow-go/tflow/internal/codec/tensorproto"
	"github.com/tflow-go/tflow/internal/status"
	"github.com/tflow-go/tflow/tf"
	"github.com/tflow-go/tflow/tf/serve"
	"github.com/tflow-go/tflow/third_party/tfpb"
)

func (s *services) predict(ctx context.Context, request *servingpb.PredictRequest) (*servingpb.PredictResponse, error) {
	return invoke(ctx, s, serve.KindPredict, request.GetModelSpec(), func(in *serve.Invocation) (*servingpb.PredictResponse, error) {
		if _, err := in.Signature(""); err != nil {
			return nil, err
		}
		if err := s.reserve(in, tensorproto.Measure(request.GetInputs())); err != nil {
			return nil, err
		}
		inputs, err := tensorproto.Decode(request.GetInputs())
		if err != nil {
			return nil, err
		}
		defer inputs.Close()
		outputs, err := in.Predict(inputs, request.GetOutputFilter()...)
		if err != nil {
			return nil, err
		}
		defer outputs.Close()
		encoded, err := s.encodeOutputs(outputs)
		return &servingpb.PredictResponse{ModelSpec: replySpec(in), Outputs: encoded}, err
	})
}

func (s *services) encodeOutputs(outputs tf.Tensors) (map[string]*tfpb.TensorProto, error) {
	encode := tensorproto.AsFields
	if s.options.ReplyWithTensorContent {
		encode = tensorproto.AsContent
	}
	encoded := make(map[string]*tfpb.TensorProto, len(outputs))
	for name, output := range outputs {
		p, err := encode(output)
		if err != nil {
			return nil, status.Wrapf(err, "output %q, which output_filter can leave out", name)
		}
		encoded[name] = p
	}
	return encoded, nil
}
