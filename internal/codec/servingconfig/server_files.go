package servingconfig

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"regexp"

	"google.golang.org/protobuf/encoding/prototext"

	"github.com/tflow-go/tflow/internal/codec/servingpb"
	"github.com/tflow-go/tflow/third_party/tfpb"
)

// Monitoring says whether and where metrics are served. An empty Path means the default.
type Monitoring struct {
	Enable bool
	Path   string
}

// ReadMonitoring reads a MonitoringConfig.
func ReadMonitoring(path string) (Monitoring, error) {
	monitoring, _, err := readFile(path, func(text []byte) (Monitoring, []string, error) {
		var file servingpb.MonitoringConfig
		err := parse(text, &file, prototext.UnmarshalOptions{})
		return Monitoring{file.GetPrometheusConfig().GetEnable(), file.GetPrometheusConfig().GetPath()}, nil, err
	})
	return monitoring, err
}

// ReadSession reads TensorFlow's ConfigProto.
func ReadSession(path string) (*tfpb.ConfigProto, error) {
	config, _, err := readFile(path, func(text []byte) (*tfpb.ConfigProto, []string, error) {
		config := new(tfpb.ConfigProto)
		return config, nil, parse(text, config, prototext.UnmarshalOptions{})
	})
	return config, err
}

// ReadSSL reads an SSLConfig, and returns the TLS settings of a server.
func ReadSSL(path string) (config *tls.Config, warnings []string, err error) {
	return readFile(path, parseSSL)
}

var errorPosition = regexp.MustCompile(`\(line \d+:\d+\)`)

func parseSSL(text []byte) (config *tls.Config, warnings []string, err error) {
	var file servingpb.SSLConfig
	if err := parse(text, &file, prototext.UnmarshalOptions{}); err != nil {
		// The parser quotes what it stopped at, which may be the private key.
		return nil, nil, fmt.Errorf(`not an SSLConfig in protobuf's text format %s; its fields are server_key, server_cert and custom_ca, `+
			`each a quoted PEM text with \n for its line ends, and client_verify`, errorPosition.FindString(err.Error()))
	}
	certificate, err := tls.X509KeyPair([]byte(file.GetServerCert()), []byte(file.GetServerKey()))
	if err != nil {
		return nil, nil, fmt.Errorf("server_cert and server_key must hold a matching pair, as PEM texts and not as paths: %w", err)
	}
	config = &tls.Config{Certificates: []tls.Certificate{certificate}}
	if !file.GetClientVerify() {
		if file.GetCustomCa() != "" {
			warnings = append(warnings, "custom_ca has no effect without client_verify: any client can connect")
		}
		return config, warnings, nil
	}
	config.ClientAuth, config.ClientCAs = tls.RequireAndVerifyClientCert, x509.NewCertPool()
	if !config.ClientCAs.AppendCertsFromPEM([]byte(file.GetCustomCa())) {
		return nil, nil, errors.New("client_verify needs the PEM certificate of the clients' authority in custom_ca")
	}
	return config, nil, nil
}
