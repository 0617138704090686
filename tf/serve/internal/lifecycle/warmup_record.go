package lifecycle

import (
	"google.golang.org/protobuf/proto"

	"github.com/tflow-go/tflow/internal/codec/servingpb"
	"github.com/tflow-go/tflow/internal/codec/tensorproto"
	"github.com/tflow-go/tflow/internal/model/savedmodel"
	"github.com/tflow-go/tflow/internal/status"
	"github.com/tflow-go/tflow/tf"
	"github.com/tflow-go/tflow/tf/serve/internal/errs"
	"github.com/tflow-go/tflow/third_party/tfpb"
)

// maxWarmUpBytes bounds the tensors of one record, which can be far larger than the record itself.
const maxWarmUpBytes = 1 << 30

// parsePredictionLog returns the runs that a record asks for, and the inputs that they share. A record of no type has none.
func parsePredictionLog(record []byte) (requests []WarmUpRequest, inputs tf.Tensors, err error) {
	var log servingpb.PredictionLog
	if err := (proto.UnmarshalOptions{RecursionLimit: savedmodel.MaxDepth}).Unmarshal(record, &log); err != nil {
		return nil, nil, status.Errorf(status.DataLoss, "not a PredictionLog: %w", err)
	}
	switch log.GetLogType().(type) {
	case nil:
	case *servingpb.PredictionLog_PredictLog:
		request := log.GetPredictLog().GetRequest()
		requests = []WarmUpRequest{{Method: Predict, Signature: request.GetModelSpec().GetSignatureName(), Outputs: request.GetOutputFilter()}}
		inputs, err = tensorsFromProtos(request.GetInputs())
	case *servingpb.PredictionLog_ClassifyLog:
		request := log.GetClassifyLog().GetRequest()
		requests = []WarmUpRequest{{Method: Classify, Signature: request.GetModelSpec().GetSignatureName()}}
		inputs, err = examplesFromProto(request.GetInput())
	case *servingpb.PredictionLog_RegressLog:
		request := log.GetRegressLog().GetRequest()
		requests = []WarmUpRequest{{Method: Regress, Signature: request.GetModelSpec().GetSignatureName()}}
		inputs, err = examplesFromProto(request.GetInput())
	case *servingpb.PredictionLog_MultiInferenceLog:
		request := log.GetMultiInferenceLog().GetRequest()
		if requests, err = requestsOfTasks(request.GetTasks()); err == nil {
			inputs, err = examplesFromProto(request.GetInput())
		}
	default:
		err = status.Errorf(status.Unimplemented, "only predict, classify, regress and multi-inference requests can be replayed")
	}
	if err != nil {
		return nil, nil, err
	}
	return requests, inputs, nil
}

func requestsOfTasks(tasks []*servingpb.InferenceTask) (requests []WarmUpRequest, err error) {
	methods := map[string]Method{"tensorflow/serving/classify": Classify, "tensorflow/serving/regress": Regress}
	for _, task := range tasks {
		method, known := methods[task.GetMethodName()]
		if !known {
			return nil, status.Errorf(status.Unimplemented, "a task's method is %.100q, not classify or regress", task.GetMethodName())
		}
		requests = append(requests, WarmUpRequest{Method: method, Signature: task.GetModelSpec().GetSignatureName()})
	}
	return requests, nil
}

// examplesFromProto returns the input of a classify or regress signature.
func examplesFromProto(input *servingpb.Input) (tf.Tensors, error) {
	context, examples, err := tensorproto.Examples(input)
	if err != nil {
		return nil, err
	}
	return ExamplesInput(context, examples, maxWarmUpBytes)
}

// tensorsFromProtos refuses tensors that would take too much memory, before it allocates for them.
func tensorsFromProtos(protos map[string]*tfpb.TensorProto) (tf.Tensors, error) {
	if tensorproto.Measure(protos).Total > maxWarmUpBytes {
		return nil, errs.Invalidf("the record's tensors take more than the limit of %d bytes", maxWarmUpBytes)
	}
	return tensorproto.Decode(protos)
}
