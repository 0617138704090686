package otelenv

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"
)

// These tests only read settings. They make no exporter, and so connect nowhere.

func settingsOf(variables string) settings {
	values := map[string]string{}
	for _, pair := range strings.Fields(variables) {
		name, value, _ := strings.Cut(pair, "=")
		values["OTEL_"+name] = value
	}
	return readSettings(func(name string) string { return values[name] })
}

func TestNothingIsExportedUnlessAskedFor(t *testing.T) {
	const endpoint = " EXPORTER_OTLP_ENDPOINT=http://collector.invalid:4318"
	for variables, warning := range map[string]string{
		"": "",
		"SERVICE_NAME=ranker TRACES_SAMPLER=always_on EXPORTER_OTLP_PROTOCOL=grpc": "",
		"EXPORTER_OTLP_METRICS_ENDPOINT=http://collector.invalid:4318":             "",
		"TRACES_EXPORTER=none" + endpoint:                                          "",
		"SDK_DISABLED=TRUE TRACES_EXPORTER=console" + endpoint:                     "",
		"TRACES_EXPORTER=zipkin" + endpoint:                                        `names "zipkin"`,
		"EXPORTER_OTLP_PROTOCOL=http/json" + endpoint:                              `the protocol is "http/json"`,
		"EXPORTER_OTLP_ENDPOINT=collector.invalid:4318":                            "must be a URL",
		"EXPORTER_OTLP_ENDPOINT=http://:4318":                                      "must be a URL",
		"EXPORTER_OTLP_TRACES_ENDPOINT=http://%zz" + endpoint:                      "must be a URL",
		"EXPORTER_OTLP_PROTOCOL=grpc EXPORTER_OTLP_ENDPOINT=ftp://x.invalid":       "must be a URL",
	} {
		s := settingsOf(variables)
		assert.False(t, s.exports(), variables)
		assert.Equal(t, warning == "", s.warnings == nil, variables)
		assert.Contains(t, strings.Join(s.warnings, "\n"), warning, variables)
	}
}

func TestExportersAreChosen(t *testing.T) {
	for variables, want := range map[string]settings{
		"EXPORTER_OTLP_ENDPOINT=http://collector.invalid:4318":                                {protocol: "http/protobuf"},
		"EXPORTER_OTLP_TRACES_ENDPOINT=https://collector.invalid/v1/traces":                   {protocol: "http/protobuf"},
		"TRACES_EXPORTER=Console,otlp SDK_DISABLED=false":                                     {protocol: "http/protobuf", console: true},
		"TRACES_EXPORTER=otlp EXPORTER_OTLP_PROTOCOL=none EXPORTER_OTLP_TRACES_PROTOCOL=grpc": {protocol: "grpc"},
		"EXPORTER_OTLP_PROTOCOL=grpc EXPORTER_OTLP_ENDPOINT=collector.invalid:4317":           {protocol: "grpc", hostPort: "collector.invalid:4317"},
	} {
		got := settingsOf(variables)
		assert.Len(t, got.propagators, 2, variables)
		got.propagators = nil
		assert.Equal(t, want, got, variables)
	}
}

func TestPropagatorsAreChosen(t *testing.T) {
	assert.Empty(t, settingsOf("TRACES_EXPORTER=console PROPAGATORS=none").propagators)
	s := settingsOf("TRACES_EXPORTER=console PROPAGATORS=xray,b3multi")
	if assert.Len(t, s.propagators, 1) {
		ctx := s.propagators[0].Extract(t.Context(), propagation.MapCarrier{"x-b3-traceid": "00000000000000aa", "x-b3-spanid": "00000000000000bb"})
		assert.Equal(t, "00000000000000bb", trace.SpanContextFromContext(ctx).SpanID().String())
	}
	assert.Contains(t, strings.Join(s.warnings, "\n"), `names "xray"`)
}
