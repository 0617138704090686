package grpcserve

import (
	"context"
	"errors"
	"runtime/debug"
	"sync"

	"google.golang.org/grpc"

	"github.com/tflow-go/tflow/internal/status"
	"github.com/tflow-go/tflow/tf/serve"
	"github.com/tflow-go/tflow/tf/serve/internal/errs"
)

const (
	predictionService = "tensorflow.serving.PredictionService"
	modelService      = "tensorflow.serving.ModelService"
)

// services holds what the methods of PredictionService and ModelService share.
type services struct {
	server    *serve.Server
	transport *serve.Transport
	options   Options
	// reloading keeps one reload from undoing another between reading the config and replacing it.
	reloading sync.Mutex
}

// Register adds TensorFlow Serving's PredictionService and ModelService to registrar,
// to answer from server's models. Call it before registrar serves.
//
// It also adds the health and reflection services, unless registrar has them
// already, so register any of your own first. Only this package's reflection can
// describe TensorFlow Serving's messages, and it describes your services too.
func Register(registrar *grpc.Server, server *serve.Server, options Options) error {
	return errs.Wrap("register gRPC services", register(registrar, server, options))
}

func register(registrar *grpc.Server, server *serve.Server, options Options) error {
	if registrar == nil {
		return errs.Invalidf("the grpc.Server is nil")
	}
	if err := server.Ready(); err != nil && !errors.Is(err, status.Unavailable) {
		return err // The server is nil or closed.
	}
	for _, name := range []string{predictionService, modelService} {
		if hasService(registrar, name) { // gRPC would end the process.
			return status.Errorf(status.AlreadyExists, "the grpc.Server already has %s", name)
		}
	}
	s, err := newServices(server, options)
	if err != nil {
		return err
	}
	s.add(registrar, predictionService, "tensorflow_serving/apis/prediction_service.proto",
		unary("Classify", s.classify), unary("Regress", s.regress), unary("Predict", s.predict),
		unary("MultiInference", s.multiInference), unary("GetModelMetadata", s.getModelMetadata))
	s.add(registrar, modelService, "tensorflow_serving/apis/model_service.proto",
		unary("GetModelStatus", s.getModelStatus), unary("HandleReloadConfigRequest", s.reloadConfig))
	registerHealth(registrar, server, options.Stopping)
	registerReflection(registrar)
	return nil
}

func newServices(server *serve.Server, options Options) (*services, error) {
	o, err := options.withDefaults()
	if err != nil {
		return nil, err
	}
	transport, err := serve.NewTransport(serve.TransportOptions{
		Name: "GRPC", MaxInFlight: o.MaxInFlight, MaxRequestBytes: o.MaxRequestBytes, MaxInFlightBytes: o.MaxInFlightBytes,
		Timeout: o.Timeout, LooseShapes: true,
	})
	return &services{server: server, transport: transport, options: o}, err
}

func hasService(registrar *grpc.Server, name string) bool {
	_, has := registrar.GetServiceInfo()[name]
	return has
}

// A method is one RPC of a service, without the types of its messages.
type method struct {
	name       string
	newRequest func() any
	answer     grpc.UnaryHandler
}

func unary[Request, Reply any](name string, answer func(context.Context, *Request) (*Reply, error)) method {
	return method{
		name:       name,
		newRequest: func() any { return new(Request) },
		answer:     func(ctx context.Context, request any) (any, error) { return answer(ctx, request.(*Request)) },
	}
}

// add registers a service under TensorFlow Serving's name. Generated stubs would use
// the name in our copy of its schema, which has a prefix.
func (s *services) add(registrar *grpc.Server, name, file string, methods ...method) {
	service := &grpc.ServiceDesc{ServiceName: name, HandlerType: (*any)(nil), Metadata: file}
	for _, m := range methods {
		fullName, answer := "/"+name+"/"+m.name, s.guarded(m)
		handler := func(_ any, ctx context.Context, decode func(any) error, intercept grpc.UnaryServerInterceptor) (any, error) {
			request := m.newRequest()
			if err := decode(request); err != nil {
				return nil, err
			}
			if intercept == nil {
				return answer(ctx, request)
			}
			return intercept(ctx, request, &grpc.UnaryServerInfo{Server: s, FullMethod: fullName}, answer)
		}
		service.Methods = append(service.Methods, grpc.MethodDesc{MethodName: m.name, Handler: handler})
	}
	registrar.RegisterService(service, s)
}

// guarded gives m's errors gRPC's form. It also keeps a panic, as of an interceptor,
// to its own request: net/http does that for REST, and gRPC does not.
func (s *services) guarded(m method) grpc.UnaryHandler {
	return func(ctx context.Context, request any) (reply any, err error) {
		defer func() {
			if value := recover(); value != nil {
				s.options.Logger.Error("a gRPC request panicked", "method", m.name, "panic", value, "stack", string(debug.Stack()))
				reply, err = nil, grpcError(status.Errorf(status.Internal, "the request failed; the server's log says why"))
			}
		}()
		if reply, err = m.answer(ctx, request); err != nil {
			return nil, grpcError(err)
		}
		return reply, nil
	}
}
