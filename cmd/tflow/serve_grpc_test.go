package main

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"

	"github.com/tflow-go/tflow/internal/codec/servingpb"
)

func dialGRPC(t *testing.T, target string, with credentials.TransportCredentials) *grpc.ClientConn {
	conn, err := grpc.NewClient(target, grpc.WithTransportCredentials(with), grpc.WithNoProxy())
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

func (p *serveProcess) grpcAddress() string { return p.awaitLog(`for gRPC" address=(127\S+)`)[1] }

func callGRPC(t *testing.T, conn *grpc.ClientConn, method, text string, request, reply proto.Message) error {
	require.NoError(t, prototext.Unmarshal([]byte(text), request))
	return conn.Invoke(t.Context(), "/tensorflow.serving."+method, request, reply)
}

// predictTwos gives a model count times the value 2, and returns the output y.
func predictTwos(t *testing.T, conn *grpc.ClientConn, model string, count int) (values []float32, content []byte, err error) {
	text := fmt.Sprintf(`model_spec { name: %q } inputs { key: "x" value { dtype: DT_FLOAT tensor_shape { dim { size: %d } } %s } }`,
		model, count, strings.Repeat("float_val: 2 ", count))
	var reply servingpb.PredictResponse
	err = callGRPC(t, conn, "PredictionService/Predict", text, new(servingpb.PredictRequest), &reply)
	return reply.GetOutputs()["y"].GetFloatVal(), reply.GetOutputs()["y"].GetTensorContent(), err
}

func reloadConfig(t *testing.T, conn *grpc.ClientConn, model, base string) error {
	text := fmt.Sprintf(`config { model_config_list { config { name: %q base_path: %q model_platform: "tensorflow" } } }`, model, base)
	return callGRPC(t, conn, "ModelService/HandleReloadConfigRequest", text, new(servingpb.ReloadConfigRequest), new(servingpb.ReloadConfigResponse))
}

func TestServeGRPCOnASocket(t *testing.T) {
	var base, socket string
	p := startCommand(t, func() []string {
		// The path of a socket is short, and that of t.TempDir may not be.
		dir, err := os.MkdirTemp("", "")
		require.NoError(t, err)
		t.Cleanup(func() { os.RemoveAll(dir) })
		base, socket = t.TempDir(), filepath.Join(dir, "s")
		addVersion(t, base, "1", "affine")
		stale, err := net.ListenUnix("unix", &net.UnixAddr{Name: socket})
		require.NoError(t, err)
		stale.SetUnlinkOnClose(false)
		require.NoError(t, stale.Close())
		return []string{
			modelServerName, "--port=0", "--grpc_socket_path=" + socket, "--model_base_path=" + base, "--enable_serialization_as_tensor_content",
			"--grpc_channel_arguments=grpc.max_receive_message_length=1000,grpc.unheard_of=x", "--enable-reload-config-request", "--enable_batching",
		}
	})
	p.awaitLog(`no effect.*key=grpc.unheard_of(?s).*for gRPC`)
	conn := dialGRPC(t, "unix:"+socket, insecure.NewCredentials())
	_, content, err := predictTwos(t, conn, "default", 1)
	require.NoError(t, err)
	assert.Equal(t, []byte{0, 0, 0x40, 0x40}, content, "3 as a float32")
	_, _, err = predictTwos(t, conn, "default", 300)
	assert.Equal(t, codes.ResourceExhausted, status.Code(err))
	_, err = address{text: socket, isUnix: true}.listen()
	assert.ErrorIs(t, err, syscall.EADDRINUSE, "a live socket is not taken over")

	require.NoError(t, reloadConfig(t, conn, "added", base))
	p.awaitLog(`model=added .* state=proved`)

	require.NoError(t, p.Process.Signal(syscall.SIGTERM))
	require.NoError(t, p.Wait())
	assert.NoFileExists(t, socket)
}

func TestServeGoesOnDuringTheShutdownDelay(t *testing.T) {
	var base string
	p := startServe(t, func() []string {
		base = t.TempDir()
		addVersion(t, base, "1", "affine")
		return []string{"--model", "m=" + base, "--grpc-listen", "127.0.0.1:0", "--metrics-listen", "127.0.0.1:0", "--profiler", "--shutdown-delay", time.Hour.String()}
	})
	metrics := &serveProcess{url: "http://" + p.awaitLog(`for metrics" address=(\S+)`)[1]}
	conn := dialGRPC(t, p.grpcAddress(), insecure.NewCredentials())
	p.await("ready", func() bool { return p.ask("/readyz", "") == "200 ok" })
	assert.Contains(t, metrics.ask(defaultMetricsPath, ""), "tflow_serve_version_available")
	assert.Contains(t, metrics.ask("/debug/model?target=none", ""), "m/1")
	for _, reply := range []string{p.ask(defaultMetricsPath, ""), p.ask("/debug/model", ""), metrics.ask("/v1/models/m", "")} {
		assert.Contains(t, reply, "404 ")
	}
	assert.ErrorContains(t, reloadConfig(t, conn, "added", base), "--enable-reload-config-request")

	require.NoError(t, p.Process.Signal(syscall.SIGTERM))
	p.awaitLog("stopping after a delay")
	for _, port := range []*serveProcess{p, metrics} {
		assert.Equal(t, "503 the server is stopping", port.ask("/readyz", ""))
		assert.Equal(t, "200 ok", port.ask("/healthz", ""))
	}
	health, err := healthpb.NewHealthClient(conn).Check(t.Context(), &healthpb.HealthCheckRequest{})
	require.NoError(t, err)
	assert.Equal(t, healthpb.HealthCheckResponse_NOT_SERVING, health.GetStatus())
	assert.Equal(t, `200 {"outputs": [3.0]}`, p.ask("/v1/models/m:predict", `{"inputs": [2]}`))
	values, _, err := predictTwos(t, dialGRPC(t, p.grpcAddress(), insecure.NewCredentials()), "m", 1)
	require.NoError(t, err)
	assert.Equal(t, []float32{3}, values)
}
