// Package otelenv sets up the export of traces from the standard OTEL_* variables.
//
// It chooses the exporters and the propagators. OpenTelemetry's SDK reads the rest: the
// sampler, the resource, the limits, and the exporters' endpoints, headers and certificates.
package otelenv

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/exporters/stdout/stdouttrace"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
)

// Tracing is what the variables ask for. Shut Provider down to send the last spans.
type Tracing struct {
	Provider   *sdktrace.TracerProvider
	Propagator propagation.TextMapPropagator
}

// Start returns nil, and starts nothing, unless the variables name an exporter or an OTLP endpoint.
// The console exporter writes to console. Values that have no effect, and later failures to export, go to log.
func Start(ctx context.Context, log *slog.Logger, console io.Writer) (*Tracing, error) {
	s := readSettings(os.Getenv)
	for _, warning := range s.warnings {
		log.Warn(warning)
	}
	if !s.exports() {
		return nil, nil
	}
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) { log.Warn("tracing", "error", err) }))
	// The variables come last, so that they can rename the service.
	service, err := resource.New(ctx, resource.WithAttributes(attribute.String("service.name", "tflow")), resource.WithTelemetrySDK(), resource.WithFromEnv())
	if err != nil {
		otel.Handle(err) // The attributes that could be read are still there.
	}
	exporters, err := s.newExporters(ctx, console)
	if err != nil {
		return nil, fmt.Errorf("set up tracing from the OTEL_* variables: %w", err)
	}
	options := []sdktrace.TracerProviderOption{sdktrace.WithResource(service)}
	for _, exporter := range exporters {
		options = append(options, sdktrace.WithBatcher(exporter))
	}
	log.Info("tracing", "otlp", s.protocol, "console", s.console)
	return &Tracing{sdktrace.NewTracerProvider(options...), propagation.NewCompositeTextMapPropagator(s.propagators...)}, nil
}

func (s *settings) newExporters(ctx context.Context, console io.Writer) (exporters []sdktrace.SpanExporter, err error) {
	if s.console {
		exporter, err := stdouttrace.New(stdouttrace.WithWriter(console))
		if err != nil {
			return nil, err
		}
		exporters = append(exporters, exporter)
	}
	var otlp sdktrace.SpanExporter
	switch {
	case s.protocol == "":
		return exporters, nil
	case s.protocol == protocolHTTP:
		otlp, err = otlptracehttp.New(ctx)
	case s.hostPort != "":
		otlp, err = otlptracegrpc.New(ctx, otlptracegrpc.WithEndpoint(s.hostPort))
	default:
		otlp, err = otlptracegrpc.New(ctx)
	}
	return append(exporters, otlp), err
}
