package otelenv

import (
	"cmp"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strings"

	"go.opentelemetry.io/contrib/propagators/b3"
	"go.opentelemetry.io/otel/propagation"
)

// The protocols of OTLP that can be spoken.
const (
	protocolGRPC = "grpc"
	protocolHTTP = "http/protobuf"
)

// settings are what the variables ask for, of the things that the SDK and its exporters do not read themselves.
type settings struct {
	// protocol is "" if nothing is exported by OTLP.
	protocol string
	// hostPort is set for a gRPC endpoint without a scheme, which the exporter would misread.
	hostPort    string
	console     bool
	propagators []propagation.TextMapPropagator
	// warnings name the values that cannot be honoured. The specification wants those logged and passed over.
	warnings []string
}

func (s *settings) exports() bool { return s.protocol != "" || s.console }

func (s *settings) warnf(format string, args ...any) {
	s.warnings = append(s.warnings, fmt.Sprintf(format, args...))
}

func readSettings(getenv func(string) string) (s settings) {
	get := func(name string) string { return strings.TrimSpace(getenv(name)) }
	if strings.EqualFold(get("OTEL_SDK_DISABLED"), "true") {
		return s
	}
	endpoint := cmp.Or(get("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"), get("OTEL_EXPORTER_OTLP_ENDPOINT"))
	exporters := splitList(get("OTEL_TRACES_EXPORTER"))
	// The specification's default is OTLP to localhost. A server that nobody told to trace should connect nowhere.
	if len(exporters) == 0 && endpoint != "" {
		exporters = []string{"otlp"}
	}
	for _, exporter := range exporters {
		switch exporter {
		case "none":
		case "console":
			s.console = true
		case "otlp":
			s.chooseOTLP(cmp.Or(get("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL"), get("OTEL_EXPORTER_OTLP_PROTOCOL"), protocolHTTP), endpoint)
		default:
			s.warnf("OTEL_TRACES_EXPORTER names %q, which has no effect; the exporters are otlp, console and none", exporter)
		}
	}
	if s.exports() {
		s.choosePropagators(cmp.Or(get("OTEL_PROPAGATORS"), "tracecontext,baggage"))
	}
	return s
}

// splitList returns the distinct names of a comma-separated list, in lower case.
func splitList(list string) (names []string) {
	for name := range strings.SplitSeq(strings.ToLower(list), ",") {
		if name = strings.TrimSpace(name); name != "" && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

// chooseOTLP checks the endpoint, since an exporter that cannot read it sends to its default instead.
func (s *settings) chooseOTLP(protocol, endpoint string) {
	protocol = strings.ToLower(protocol)
	address, err := url.Parse(endpoint)
	isURL := err == nil && (address.Scheme == "http" || address.Scheme == "https") && address.Hostname() != ""
	host, port, _ := net.SplitHostPort(endpoint)
	switch {
	case protocol != protocolGRPC && protocol != protocolHTTP:
		s.warnf("no traces are sent by OTLP: the protocol is %q, and must be %s or %s", protocol, protocolHTTP, protocolGRPC)
	case endpoint == "" || isURL:
		s.protocol = protocol
	case protocol == protocolGRPC && host != "" && port != "" && !strings.Contains(endpoint, "/"):
		s.protocol, s.hostPort = protocol, endpoint
	default: // The value is not quoted, since it may hold a password.
		s.warnf("no traces are sent by OTLP: the endpoint must be a URL, as in http://collector:4318")
	}
}

func (s *settings) choosePropagators(list string) {
	known := map[string]propagation.TextMapPropagator{
		"tracecontext": propagation.TraceContext{},
		"baggage":      propagation.Baggage{},
		"b3":           b3.New(), // It reads the single header and the several.
		"b3multi":      b3.New(),
	}
	for _, name := range splitList(list) {
		if propagator := known[name]; propagator != nil {
			s.propagators = append(s.propagators, propagator)
		} else if name != "none" {
			s.warnf("OTEL_PROPAGATORS names %q, which has no effect; the propagators are tracecontext, baggage, b3, b3multi and none", name)
		}
	}
}
