package main

import (
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/credentials/insecure"
	reflectionpb "google.golang.org/grpc/reflection/grpc_reflection_v1"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/dynamicpb"
)

func TestServeSpeaksTheOpenInferenceProtocol(t *testing.T) {
	p := startServe(t, func() []string {
		base := t.TempDir()
		addVersion(t, base, "1", "affine")
		return []string{"--model", "m=" + base, "--grpc-listen", "127.0.0.1:0", "--shutdown-delay", "1h", "--max-body-bytes", "1000"}
	})
	conn := dialGRPC(t, p.grpcAddress(), insecure.NewCredentials())
	p.await("ready", func() bool { return p.ask("/v2/health/ready", "") == `200 {"live":true,"ready":true}` })
	assert.Contains(t, p.ask("/v2", ""), `200 {"name":"tflow"`)
	assert.Contains(t, p.ask("/v2/models/m/infer", `{"inputs": [{"name": "x", "datatype": "FP32", "shape": [1], "data": [2]}]}`), `"data":[3.0]`)
	assert.Contains(t, p.ask("/v2/models/m/infer", `{"inputs": [{"name": "x", "datatype": "FP32", "shape": [251], "data": []}]}`), "413 ")

	// Like grpcurl, this client knows only what reflection tells it.
	const name = "inference.GRPCInferenceService"
	stream, err := reflectionpb.NewServerReflectionClient(conn).ServerReflectionInfo(t.Context())
	require.NoError(t, err)
	require.NoError(t, stream.Send(&reflectionpb.ServerReflectionRequest{MessageRequest: &reflectionpb.ServerReflectionRequest_FileContainingSymbol{FileContainingSymbol: name}}))
	described, err := stream.Recv()
	require.NoError(t, err)
	files := described.GetFileDescriptorResponse().GetFileDescriptorProto()
	require.Len(t, files, 1)
	var source descriptorpb.FileDescriptorProto
	require.NoError(t, proto.Unmarshal(files[0], &source))
	file, err := protodesc.NewFile(&source, nil)
	require.NoError(t, err)
	service := file.Services().Get(0)
	require.EqualValues(t, name, service.FullName())
	call := func(methodName, text string, field protoreflect.Name) protoreflect.Value {
		method := service.Methods().ByName(protoreflect.Name(methodName))
		request, reply := dynamicpb.NewMessage(method.Input()), dynamicpb.NewMessage(method.Output())
		require.NoError(t, prototext.Unmarshal([]byte(text), request))
		require.NoError(t, conn.Invoke(t.Context(), "/"+name+"/"+methodName, request, reply))
		return reply.Get(method.Output().Fields().ByName(field))
	}
	outputs := call("ModelInfer", `model_name: "m" inputs { name: "x" datatype: "FP32" shape: 1 contents { fp32_contents: 2 } }`, "raw_output_contents")
	assert.Equal(t, []byte{0, 0, 0x40, 0x40}, outputs.List().Get(0).Bytes(), "3 as a float32")
	assert.True(t, call("ServerReady", "", "ready").Bool())

	require.NoError(t, p.Process.Signal(syscall.SIGTERM))
	p.awaitLog("stopping after a delay")
	assert.Contains(t, p.ask("/v2/health/ready", ""), "503 ")
	assert.False(t, call("ServerReady", "", "ready").Bool())
}
