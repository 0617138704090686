package openinference

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/tflow-go/tflow/internal/dev/tftest"
	"github.com/tflow-go/tflow/tf"
	"github.com/tflow-go/tflow/tf/serve"
)

func TestMain(m *testing.M) { tftest.Main(m) }

// modelAt copies a model to each of the versions.
func modelAt(t testing.TB, name, folder string, versions ...string) serve.ModelConfig {
	base := t.TempDir()
	for _, version := range versions {
		require.NoError(t, os.CopyFS(filepath.Join(base, version), os.DirFS(folder)))
	}
	return serve.ModelConfig{Name: name, BasePath: base}
}

func fixture(t testing.TB, name string) serve.ModelConfig {
	return modelAt(t, name, tftest.Fixture(name), "1")
}

// affine is y = 0.5x + 2, at the versions 1, which has the label "stable", and 3.
func affine(t testing.TB) serve.ModelConfig {
	config := modelAt(t, "affine", tftest.Fixture("affine"), "1", "3")
	config.Versions.All, config.Labels = true, map[string]int64{"stable": 1}
	return config
}

func newServer(t testing.TB, interceptor serve.Interceptor, models ...serve.ModelConfig) *serve.Server {
	server, err := serve.NewServer(serve.ServerOptions{
		PollInterval: time.Hour, SettleTime: time.Nanosecond, Logger: slog.New(slog.DiscardHandler), Interceptor: interceptor,
	}, models...)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, server.Close()) })
	require.NoError(t, server.Sync(t.Context()))
	return server
}

// listenGRPC serves on loopback, and returns the address.
func listenGRPC(t testing.TB, registrar *grpc.Server) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	go func() { _ = registrar.Serve(listener) }()
	t.Cleanup(registrar.GracefulStop)
	return listener.Addr().String()
}

func dial(t testing.TB, registrar *grpc.Server) *grpc.ClientConn {
	conn, err := grpc.NewClient(listenGRPC(t, registrar), grpc.WithTransportCredentials(insecure.NewCredentials()))
	require.NoError(t, err)
	t.Cleanup(func() { conn.Close() })
	return conn
}

// A doorman refuses requests without a token, panics at the token "panic", and keeps those that have ended.
type doorman struct{ ended chan serve.Request }

func newDoorman() doorman { return doorman{make(chan serve.Request, 16)} }

func (doorman) Begin(ctx context.Context, request serve.Request) (context.Context, error) {
	switch request.Header.Get("token") {
	case "":
		return nil, fmt.Errorf("%w: no token", tf.Unauthenticated)
	case "panic":
		panic("a bug in the interceptor")
	}
	return ctx, nil
}

func (doorman) BeforeRun(context.Context, serve.Request) error { return nil }

func (d doorman) End(_ context.Context, request serve.Request, _ error) {
	request.Header = nil
	d.ended <- request
}
