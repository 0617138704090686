package serve

import (
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/tflow-go/tflow/internal/model/savedmodel"
	"github.com/tflow-go/tflow/internal/status"
	"github.com/tflow-go/tflow/tf"
	"github.com/tflow-go/tflow/third_party/tfpb"
)

// The numbers of the fields that are read, in TensorFlow Serving's PredictionLog and the messages within it.
const (
	fieldClassifyLog, fieldRegressLog, fieldMultiInferenceLog = 2, 3, 4
	fieldSessionRunLog, fieldPredictLog, fieldPredictStreamed = 5, 6, 7
	fieldRequest                                              = 1
	fieldModelSpec, fieldInput, fieldOutputFilter             = 1, 2, 3
	fieldSignatureName                                        = 3
	fieldKey, fieldValue                                      = 1, 2
	fieldTasks, fieldMethodName                               = 1, 2
	fieldExampleList, fieldListWithContext                    = 1, 2
	fieldExamples, fieldContext                               = 1, 2
)

// wireFields holds the strings and messages in a serialized message, by field number.
type wireFields map[protowire.Number][][]byte

func (f wireFields) last(number protowire.Number) []byte {
	if values := f[number]; values != nil {
		return values[len(values)-1]
	}
	return nil
}

// A wireReader keeps its first error, after which every message reads as empty.
type wireReader struct{ err error }

func (r *wireReader) fields(data []byte) wireFields {
	fields := wireFields{}
	for len(data) > 0 && r.err == nil {
		number, kind, size := protowire.ConsumeField(data)
		if size < 0 {
			r.err = status.Errorf(status.DataLoss, "not a PredictionLog: %w", protowire.ParseError(size))
			return nil
		}
		if kind == protowire.BytesType {
			_, _, tagSize := protowire.ConsumeTag(data)
			value, _ := protowire.ConsumeBytes(data[tagSize:])
			fields[number] = append(fields[number], value)
		}
		data = data[size:]
	}
	return fields
}

func (r *wireReader) child(parent wireFields, number protowire.Number) wireFields {
	return r.fields(parent.last(number))
}

func (r *wireReader) signatureName(request wireFields) string {
	return string(r.child(request, fieldModelSpec).last(fieldSignatureName))
}

// parsePredictionLog returns the runs that a record asks for, and the inputs that they share. A record of no type has none.
func parsePredictionLog(record []byte) (requests []warmUpRequest, inputs tf.Tensors, err error) {
	var r wireReader
	log := r.fields(record)
	requestOf := func(number protowire.Number) wireFields { return r.child(r.child(log, number), fieldRequest) }
	var request wireFields
	switch {
	case log[fieldPredictLog] != nil:
		return r.predictRequest(requestOf(fieldPredictLog))
	case log[fieldClassifyLog] != nil:
		request = requestOf(fieldClassifyLog)
		requests = append(requests, warmUpRequest{api: apiClassify, signature: r.signatureName(request)})
	case log[fieldRegressLog] != nil:
		request = requestOf(fieldRegressLog)
		requests = append(requests, warmUpRequest{api: apiRegress, signature: r.signatureName(request)})
	case log[fieldMultiInferenceLog] != nil:
		request = requestOf(fieldMultiInferenceLog)
		requests = r.tasks(request)
	case log[fieldSessionRunLog] != nil, log[fieldPredictStreamed] != nil:
		return nil, nil, status.Errorf(status.Unimplemented, "only predict, classify, regress and multi-inference requests can be replayed")
	default:
		return nil, nil, r.err
	}
	input := r.child(request, fieldInput)
	list := r.child(input, fieldExampleList)
	if input[fieldListWithContext] != nil {
		list = r.child(input, fieldListWithContext)
	}
	if r.err != nil {
		return nil, nil, r.err
	}
	inputs, err = examplesInput(list.last(fieldContext), list[fieldExamples], maxWarmUpBytes)
	return requests, inputs, err
}

// maxWarmUpBytes bounds the tensors of one record, which can be far larger than the record itself.
const maxWarmUpBytes = 1 << 30

func (r *wireReader) tasks(request wireFields) (requests []warmUpRequest) {
	methods := map[string]api{"tensorflow/serving/classify": apiClassify, "tensorflow/serving/regress": apiRegress}
	for _, serialized := range request[fieldTasks] {
		task := r.fields(serialized)
		api, known := methods[string(task.last(fieldMethodName))]
		if !known && r.err == nil {
			r.err = status.Errorf(status.Unimplemented, "a task's method is %.100q, not classify or regress", task.last(fieldMethodName))
		}
		requests = append(requests, warmUpRequest{api: api, signature: r.signatureName(task)})
	}
	return requests
}

func (r *wireReader) predictRequest(request wireFields) ([]warmUpRequest, tf.Tensors, error) {
	run := warmUpRequest{api: apiPredict, signature: r.signatureName(request)}
	for _, output := range request[fieldOutputFilter] {
		run.outputs = append(run.outputs, string(output))
	}
	inputs, room := tf.Tensors{}, float64(maxWarmUpBytes)
	for _, serialized := range request[fieldInput] {
		entry := r.fields(serialized)
		if r.err != nil {
			break
		}
		name := string(entry.last(fieldKey))
		inputs[name].Close()
		t, err := parseTensor(entry.last(fieldValue), &room)
		inputs[name], r.err = t, status.Wrapf(err, "input %.100q", name)
	}
	if r.err != nil {
		inputs.Close()
		return nil, nil, r.err
	}
	return []warmUpRequest{run}, inputs, nil
}

// parseTensor takes the tensor's size out of room. A TensorProto's last value repeats to fill its shape.
func parseTensor(serialized []byte, room *float64) (*tf.Tensor, error) {
	const stringSize = 24
	p := new(tfpb.TensorProto)
	if err := (proto.UnmarshalOptions{RecursionLimit: savedmodel.MaxDepth}).Unmarshal(serialized, p); err != nil {
		return nil, status.Errorf(status.DataLoss, "not a TensorProto: %w", err)
	}
	size := float64(tf.DataType(p.GetDtype()).Size())
	if size == 0 {
		size = stringSize
	}
	if values := p.GetStringVal(); len(values) > 0 {
		size += float64(len(values[len(values)-1]))
	}
	for _, dim := range p.GetTensorShape().GetDim() {
		size *= float64(max(dim.GetSize(), 0))
	}
	if *room -= size; *room < 0 {
		return nil, invalidf("the record's tensors take more than the limit of %d bytes", maxWarmUpBytes)
	}
	return tf.TensorFromProto(p)
}
