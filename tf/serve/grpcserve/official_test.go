package grpcserve

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	reflectionpb "google.golang.org/grpc/reflection/grpc_reflection_v1"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/tflow-go/tflow/internal/dev/tftest"
)

// reflected returns the schemas that the reflection service gives for the symbols, by path.
func (c client) reflected(service string, symbols ...string) map[string]*descriptorpb.FileDescriptorProto {
	stream, err := c.NewStream(c.ctx, &reflectionpb.ServerReflection_ServiceDesc.Streams[0], "/"+service+"/ServerReflectionInfo")
	require.NoError(c.t, err)
	files := map[string]*descriptorpb.FileDescriptorProto{}
	for _, symbol := range symbols {
		require.NoError(c.t, stream.SendMsg(&reflectionpb.ServerReflectionRequest{
			MessageRequest: &reflectionpb.ServerReflectionRequest_FileContainingSymbol{FileContainingSymbol: symbol},
		}))
		var reply reflectionpb.ServerReflectionResponse
		require.NoError(c.t, stream.RecvMsg(&reply))
		require.Nil(c.t, reply.GetErrorResponse(), symbol)
		for _, data := range reply.GetFileDescriptorResponse().GetFileDescriptorProto() {
			assert.NotContains(c.t, string(data), "tflow")
			file := &descriptorpb.FileDescriptorProto{}
			require.NoError(c.t, proto.Unmarshal(data, file))
			files[file.GetName()] = file
		}
	}
	require.NoError(c.t, stream.CloseSend())
	return files
}

func TestReflectionShowsTheOriginalNames(t *testing.T) {
	c := start(t, loadServer(t, nil), Options{})
	for _, version := range []string{"v1", "v1alpha"} {
		files := c.reflected("grpc.reflection."+version+".ServerReflection",
			"tensorflow.serving.PredictionService.Predict", "tensorflow.serving.ModelService", "grpc.health.v1.Health")
		for _, path := range []string{"tensorflow_serving/apis/predict.proto", "tensorflow/core/framework/tensor.proto", "grpc/health/v1/health.proto"} {
			assert.Contains(t, files, path)
		}
	}
}

// TestOfficialClient runs the checks of testdata/official_client.py, and then uses the schemas of that client's package.
func TestOfficialClient(t *testing.T) {
	if testing.Short() {
		t.Skip("it starts Python")
	}
	if tftest.Python(t, "-c", "import tensorflow_serving").Run() != nil {
		require.NotEqual(t, "true", os.Getenv("CI"), "CI must have tensorflow-serving-api")
		t.Skip("tensorflow-serving-api is not on PYTHONPATH; scripts/test puts it there")
	}
	affine := fixtureModel(t, "affine", 1)
	server := loadServer(t, nil, fixtureModel(t, "dtypes", 1), builtModel(t))
	c, content := start(t, server, Options{EnableReloadConfigRequest: true}), start(t, server, Options{ReplyWithTensorContent: true})
	python, stderr := tftest.Python(t, filepath.Join("testdata", "official_client.py"), c.address, content.address, affine.BasePath), new(bytes.Buffer)
	python.Stderr = stderr
	out, err := python.Output()
	require.NoError(t, err, "%s", stderr)
	var official descriptorpb.FileDescriptorSet
	require.NoError(t, proto.Unmarshal(out, &official))

	t.Run("reflection gives its schemas", func(t *testing.T) {
		ours := c.reflected("grpc.reflection.v1.ServerReflection", predictionService, modelService)
		assert.Len(t, ours, len(official.GetFile()))
		for _, want := range official.GetFile() {
			if !strings.HasPrefix(want.GetName(), "google/") {
				want.Options = nil // They only name the packages of generated code.
				assert.True(t, proto.Equal(want, ours[want.GetName()]), "got %v\nwant %v", ours[want.GetName()], want)
			}
		}
	})

	t.Run("a program can link its messages", func(t *testing.T) {
		// Generated code does just this when a program starts, and panics if a path or a name is taken.
		for _, file := range official.GetFile() {
			if strings.HasPrefix(file.GetName(), "google/") || linkedOfficial {
				continue
			}
			descriptor, err := protodesc.NewFile(file, protoregistry.GlobalFiles)
			require.NoError(t, err)
			require.NoError(t, protoregistry.GlobalFiles.RegisterFile(descriptor))
		}
		linkedOfficial = true
		found, err := protoregistry.GlobalFiles.FindDescriptorByName("tensorflow.serving.PredictionService.Predict")
		require.NoError(t, err)
		method := found.(protoreflect.MethodDescriptor)
		request, reply := dynamicpb.NewMessage(method.Input()), dynamicpb.NewMessage(method.Output())
		require.NoError(t, prototext.Unmarshal([]byte(`model_spec {name: "affine"}`+oneAndTwo), request))
		require.NoError(t, start(t, server, Options{}).Invoke(t.Context(), predictMethod, request, reply))
		want := parse(t, reply, `model_spec {name: "affine" version {value: 1} signature_name: "serving_default"}`+halfPlusTwo)
		assert.True(t, proto.Equal(want, reply), "%v", reply)
	})
}

// linkedOfficial lets the test run twice in one process.
var linkedOfficial bool
