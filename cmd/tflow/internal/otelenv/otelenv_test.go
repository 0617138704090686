package otelenv

import (
	"context"
	"log/slog"
	"net"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	collector "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	"google.golang.org/grpc"
)

// setOnly replaces the OTEL_* variables, so that those of whoever runs the tests send nothing elsewhere.
func setOnly(t *testing.T, variables map[string]string) {
	for _, pair := range os.Environ() {
		if name, _, _ := strings.Cut(pair, "="); strings.HasPrefix(name, "OTEL_") {
			t.Setenv(name, "")
			require.NoError(t, os.Unsetenv(name))
		}
	}
	for name, value := range variables {
		t.Setenv(name, value)
	}
}

// traceOnce starts tracing, makes a span and stops. It returns what went to the console.
func traceOnce(t *testing.T) string {
	var console strings.Builder
	tracing, err := Start(t.Context(), slog.New(slog.DiscardHandler), &console)
	require.NoError(t, err)
	_, span := tracing.Provider.Tracer("test").Start(t.Context(), "the span")
	span.End()
	require.NoError(t, tracing.Provider.Shutdown(t.Context()))
	return console.String()
}

func TestNothingStartsByDefault(t *testing.T) {
	setOnly(t, map[string]string{"OTEL_SERVICE_NAME": "ranker"})
	tracing, err := Start(t.Context(), slog.New(slog.DiscardHandler), nil)
	require.NoError(t, err)
	assert.Nil(t, tracing)
}

func TestConsoleAndSampler(t *testing.T) {
	setOnly(t, map[string]string{"OTEL_TRACES_EXPORTER": "console"})
	assert.Regexp(t, `"Name":"the span".*"service.name","Value":{"Type":"STRING","Value":"tflow"}`, traceOnce(t))
	t.Setenv("OTEL_TRACES_SAMPLER", "always_off")
	assert.Empty(t, traceOnce(t))
}

type grpcReceiver struct {
	collector.UnimplementedTraceServiceServer
	received chan string
}

func (r grpcReceiver) Export(_ context.Context, request *collector.ExportTraceServiceRequest) (*collector.ExportTraceServiceResponse, error) {
	r.received <- request.String()
	return &collector.ExportTraceServiceResponse{}, nil
}

func TestOTLPOverGRPC(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	server, receiver := grpc.NewServer(), grpcReceiver{received: make(chan string, 8)}
	collector.RegisterTraceServiceServer(server, receiver)
	go func() { _ = server.Serve(listener) }()
	defer server.Stop()

	address := listener.Addr().String()
	for _, variables := range []map[string]string{
		{"OTEL_EXPORTER_OTLP_ENDPOINT": "http://" + address},
		{"OTEL_EXPORTER_OTLP_ENDPOINT": address, "OTEL_EXPORTER_OTLP_INSECURE": "true"},
	} {
		variables["OTEL_EXPORTER_OTLP_PROTOCOL"], variables["OTEL_SERVICE_NAME"] = "grpc", "ranker"
		setOnly(t, variables)
		assert.Empty(t, traceOnce(t))
		require.Len(t, receiver.received, 1)
		assert.Regexp(t, `"ranker".*"the span"`, <-receiver.received)
	}
}
