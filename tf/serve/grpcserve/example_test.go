package grpcserve_test

import (
	"context"
	"fmt"
	"log"
	"net"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health/grpc_health_v1"

	"github.com/tflow-go/tflow/tf/serve"
	"github.com/tflow-go/tflow/tf/serve/grpcserve"
)

func ExampleRegister() {
	server, err := serve.NewServer(serve.ServerOptions{}) // Give it a serve.ModelConfig for each model.
	if err != nil {
		log.Panic(err)
	}
	defer server.Close()

	options := grpcserve.Options{MaxRequestBytes: 64 << 20}
	registrar := grpc.NewServer(options.ServerOptions()...)
	if err := grpcserve.Register(registrar, server, options); err != nil {
		log.Panic(err)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		log.Panic(err)
	}
	go func() { _ = registrar.Serve(listener) }()
	defer registrar.GracefulStop()

	// TensorFlow Serving's clients can now connect, and so can a health probe.
	conn, err := grpc.NewClient(listener.Addr().String(), grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		log.Panic(err)
	}
	defer conn.Close()
	reply, err := grpc_health_v1.NewHealthClient(conn).Check(context.Background(), &grpc_health_v1.HealthCheckRequest{Service: "PredictionService"})
	fmt.Println(reply.GetStatus(), err)
	// Output: SERVING <nil>
}
