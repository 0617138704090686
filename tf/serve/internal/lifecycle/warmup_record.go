package lifecycle

import (
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/tflow-go/tflow/internal/codec/servingpb"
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
		inputs, err = tensorsFromProtos(request.GetInputs(), maxWarmUpBytes)
	case *servingpb.PredictionLog_ClassifyLog:
		request := log.GetClassifyLog().GetRequest()
		requests = []WarmUpRequest{{Method: Classify, Signature: request.GetModelSpec().GetSignatureName()}}
		inputs, err = examplesFromProto(request.GetInput(), maxWarmUpBytes)
	case *servingpb.PredictionLog_RegressLog:
		request := log.GetRegressLog().GetRequest()
		requests = []WarmUpRequest{{Method: Regress, Signature: request.GetModelSpec().GetSignatureName()}}
		inputs, err = examplesFromProto(request.GetInput(), maxWarmUpBytes)
	case *servingpb.PredictionLog_MultiInferenceLog:
		request := log.GetMultiInferenceLog().GetRequest()
		if requests, err = requestsOfTasks(request.GetTasks()); err == nil {
			inputs, err = examplesFromProto(request.GetInput(), maxWarmUpBytes)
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

// examplesFromProto returns the input of a classify or regress signature, which takes at most limit bytes.
func examplesFromProto(input *servingpb.Input, limit int64) (tf.Tensors, error) {
	withContext := input.GetExampleListWithContext()
	examples := input.GetExampleList().GetExamples()
	if withContext != nil {
		examples = withContext.GetExamples()
	}
	marshal := proto.MarshalOptions{Deterministic: true}.Marshal
	context, err := marshal(withContext.GetContext())
	if err != nil {
		return nil, err
	}
	serialized := make([][]byte, len(examples))
	for i, example := range examples {
		if serialized[i], err = marshal(example); err != nil {
			return nil, err
		}
	}
	return ExamplesInput(context, serialized, limit)
}

// tensorsFromProtos refuses tensors that would take more than limit bytes together, before it allocates for them.
func tensorsFromProtos(protos map[string]*tfpb.TensorProto, limit float64) (tf.Tensors, error) {
	tensors, total := tf.Tensors{}, 0.0
	for _, name := range slices.Sorted(maps.Keys(protos)) {
		if total += expandedSize(protos[name]); total > limit {
			tensors.Close()
			return nil, errs.Invalidf("input %.100q: the record's tensors take more than the limit of %.0f bytes", name, limit)
		}
		t, err := tf.TensorFromProto(protos[name])
		if err != nil {
			tensors.Close()
			return nil, status.Wrapf(err, "input %.100q", name)
		}
		tensors[name] = t
	}
	return tensors, nil
}

// expandedSize is the memory that p takes as a tensor. A TensorProto's last value repeats to fill its shape.
func expandedSize(p *tfpb.TensorProto) float64 {
	const stringSize = 24
	size := float64(tf.DataType(p.GetDtype()).Size())
	if size == 0 {
		size = stringSize
	}
	if values := p.GetStringVal(); len(values) > 0 {
		size += float64(len(values[len(values)-1]))
	}
	for _, dim := range p.GetTensorShape().GetDim() {
		if dim.GetSize() <= 0 {
			return 0
		}
		size *= float64(dim.GetSize())
	}
	return size
}
