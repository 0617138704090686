package servingpb

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
)

// A name that is registered twice stops a program that also links TensorFlow Serving's own messages.
func TestNoNameOfTensorFlowServingIsClaimed(t *testing.T) {
	for file := range protoregistry.GlobalFiles.RangeFiles {
		if !strings.HasPrefix(file.Path(), "google/") {
			assert.Regexp(t, `^tflow/`, file.Path())
			assert.Regexp(t, `^tflow\.`, file.Package())
		}
	}
}

func TestServicesNameTheGeneratedMessages(t *testing.T) {
	prediction := File_tflow_tensorflow_serving_apis_prediction_service_proto.Services().ByName("PredictionService")
	model := File_tflow_tensorflow_serving_apis_model_service_proto.Services().ByName("ModelService")
	for method, request := range map[protoreflect.MethodDescriptor]protoreflect.ProtoMessage{
		prediction.Methods().ByName("Predict"):   new(PredictRequest),
		model.Methods().ByName("GetModelStatus"): new(GetModelStatusRequest),
	} {
		assert.Same(t, request.ProtoReflect().Descriptor(), method.Input())
	}
}
