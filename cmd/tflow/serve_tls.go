package main

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"log/slog"
	"os"

	"github.com/spf13/cobra"

	"github.com/tflow-go/tflow/internal/codec/servingconfig"
)

// tlsFlags name the certificates of the REST and gRPC ports.
type tlsFlags struct {
	certFile, keyFile, clientCAFile, sslConfigFile string
	// rest and grpc are nil for a port without TLS.
	rest, grpc *tls.Config
}

func (f *tlsFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.certFile, "tls-cert", "", "use TLS for REST and gRPC, with the PEM certificate chain in this `file`")
	flags.StringVar(&f.keyFile, "tls-key", "", "the PEM `file` with that certificate's private key")
	flags.StringVar(&f.clientCAFile, "tls-client-ca", "", "admit only clients with a certificate from an authority in this PEM `file`")
	flags.StringVar(&f.sslConfigFile, "ssl-config-file", "", "use TLS for gRPC, by this TensorFlow Serving `file`")
}

func (f *tlsFlags) load(log *slog.Logger) (err error) {
	if f.rest, err = f.loadPEMFiles(); err != nil {
		return err
	}
	f.grpc = f.rest
	if f.sslConfigFile == "" {
		return nil
	}
	var warnings []string
	if f.grpc, warnings, err = servingconfig.ReadSSL(f.sslConfigFile); err != nil {
		return fmt.Errorf("--ssl-config-file: %w", err)
	}
	for _, warning := range warnings {
		log.Warn(warning, "path", f.sslConfigFile)
	}
	return nil
}

func (f *tlsFlags) loadPEMFiles() (*tls.Config, error) {
	switch {
	case f.certFile == "" && f.keyFile == "" && f.clientCAFile == "":
		return nil, nil
	case f.certFile == "" || f.keyFile == "":
		return nil, usageErrorf("TLS needs both --tls-cert and --tls-key")
	}
	certificate, err := tls.LoadX509KeyPair(f.certFile, f.keyFile)
	if err != nil {
		return nil, fmt.Errorf("--tls-cert and --tls-key: %w", err)
	}
	config := &tls.Config{Certificates: []tls.Certificate{certificate}}
	if f.clientCAFile == "" {
		return config, nil
	}
	authorities, err := os.ReadFile(f.clientCAFile)
	if err != nil {
		return nil, fmt.Errorf("--tls-client-ca: %w", err)
	}
	config.ClientAuth, config.ClientCAs = tls.RequireAndVerifyClientCert, x509.NewCertPool()
	if !config.ClientCAs.AppendCertsFromPEM(authorities) {
		return nil, fmt.Errorf("--tls-client-ca: %s holds no PEM certificate", f.clientCAFile)
	}
	return config, nil
}
