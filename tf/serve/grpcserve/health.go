package grpcserve

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	grpcstatus "google.golang.org/grpc/status"

	"github.com/tflow-go/tflow/internal/status"
	"github.com/tflow-go/tflow/tf/serve"
	"github.com/tflow-go/tflow/tf/serve/internal/rpc"
)

// watchInterval is the time between a Watch stream's looks at the server.
const watchInterval = 250 * time.Millisecond

// healthService reports SERVING from when every model first has a version until the
// server stops. A model that is added later does not change that, as in
// TensorFlow Serving, whose users also restart a process by this answer.
type healthService struct {
	healthpb.UnimplementedHealthServer
	registrar *grpc.Server
	server    *serve.Server
	stopping  <-chan struct{}
	wasReady  atomic.Bool
}

func registerHealth(registrar *grpc.Server, server *serve.Server, stopping <-chan struct{}) {
	if rpc.HasService(registrar, healthpb.Health_ServiceDesc.ServiceName) {
		return
	}
	h := &healthService{registrar: registrar, server: server, stopping: stopping}
	h.noteReadiness()
	healthpb.RegisterHealthServer(registrar, h)
}

// noteReadiness records whether the models have loaded, and reports whether the server has been closed.
func (h *healthService) noteReadiness() (closed bool) {
	err := h.server.Ready()
	// A server with no models may still be waiting for its first config.
	if err == nil && len(h.server.Config()) > 0 {
		h.wasReady.Store(true)
	}
	return errors.Is(err, status.ErrClosed)
}

// state returns the status of every known service, and whether it is the last one.
func (h *healthService) state() (state healthpb.HealthCheckResponse_ServingStatus, final bool) {
	select {
	case <-h.stopping:
		return healthpb.HealthCheckResponse_NOT_SERVING, true
	default:
	}
	switch {
	case h.noteReadiness():
		return healthpb.HealthCheckResponse_NOT_SERVING, true
	case h.wasReady.Load() || h.server.Ready() == nil:
		return healthpb.HealthCheckResponse_SERVING, false
	}
	return healthpb.HealthCheckResponse_NOT_SERVING, false
}

// names returns the whole server's name, the two short ones that TensorFlow Serving reports, and those of all services.
func (h *healthService) names() map[string]bool {
	names := map[string]bool{"": true, "PredictionService": true, "ModelService": true}
	for name := range h.registrar.GetServiceInfo() {
		names[name] = true
	}
	return names
}

func (h *healthService) Check(_ context.Context, request *healthpb.HealthCheckRequest) (*healthpb.HealthCheckResponse, error) {
	if !h.names()[request.GetService()] {
		return nil, grpcstatus.Errorf(codes.NotFound, "there is no service %.100q", request.GetService())
	}
	state, _ := h.state()
	return &healthpb.HealthCheckResponse{Status: state}, nil
}

func (h *healthService) List(context.Context, *healthpb.HealthListRequest) (*healthpb.HealthListResponse, error) {
	state, _ := h.state()
	statuses := map[string]*healthpb.HealthCheckResponse{}
	for name := range h.names() {
		statuses[name] = &healthpb.HealthCheckResponse{Status: state}
	}
	return &healthpb.HealthListResponse{Statuses: statuses}, nil
}

func (h *healthService) Watch(request *healthpb.HealthCheckRequest, stream healthpb.Health_WatchServer) error {
	known, sent := h.names()[request.GetService()], healthpb.HealthCheckResponse_UNKNOWN
	for {
		state, final := h.state()
		if !known {
			state = healthpb.HealthCheckResponse_SERVICE_UNKNOWN
		}
		if state != sent {
			if err := stream.Send(&healthpb.HealthCheckResponse{Status: state}); err != nil {
				return err
			}
			sent = state
		}
		if final {
			return grpcstatus.Error(codes.Unavailable, "the server is stopping")
		}
		select {
		case <-stream.Context().Done():
			return grpcstatus.FromContextError(stream.Context().Err()).Err()
		case <-h.stopping:
		case <-time.After(watchInterval):
		}
	}
}
