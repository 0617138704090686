package main

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
)

// An identity is a self-signed certificate for 127.0.0.1 and its key, as PEM texts.
type identity struct{ cert, key string }

func newIdentity(t *testing.T) identity {
	public, private, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	cert, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	require.NoError(t, err)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	require.NoError(t, err)
	encode := func(kind string, der []byte) string {
		return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
	}
	return identity{encode("CERTIFICATE", cert), encode("PRIVATE KEY", key)}
}

// clientOf returns the settings of a client that trusts server, and shows the identity unless that is empty.
func (i identity) clientOf(t *testing.T, server identity) *tls.Config {
	config := &tls.Config{RootCAs: x509.NewCertPool()}
	require.True(t, config.RootCAs.AppendCertsFromPEM([]byte(server.cert)))
	if i.cert != "" {
		pair, err := tls.X509KeyPair([]byte(i.cert), []byte(i.key))
		require.NoError(t, err)
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &pair, nil }
	}
	return config
}

func TestServeTLSWithClientCertificates(t *testing.T) {
	server, restClient, grpcClient := newIdentity(t), newIdentity(t), newIdentity(t)
	p := startServe(t, func() []string {
		base := t.TempDir()
		addVersion(t, base, "1", "affine")
		ssl := fmt.Sprintf("server_key: %q server_cert: %q custom_ca: %q client_verify: true", server.key, server.cert, grpcClient.cert)
		return []string{
			"--model_base_path", base, "--grpc-listen", "127.0.0.1:0", "--ssl_config_file", tempFile(t, ssl),
			"--tls-cert", tempFile(t, server.cert), "--tls-key", tempFile(t, server.key), "--tls-client-ca", tempFile(t, restClient.cert),
		}
	})
	for _, client := range []identity{restClient, grpcClient, {}} {
		web := &http.Client{Transport: &http.Transport{TLSClientConfig: client.clientOf(t, server), DisableKeepAlives: true}}
		response, err := web.Get(strings.Replace(p.url, "http", "https", 1) + "/v1/models/default")
		if err == nil {
			response.Body.Close()
			assert.Equal(t, http.StatusOK, response.StatusCode)
		}
		assert.Equal(t, client == restClient, err == nil, "REST: %v", err)

		_, _, err = predictTwos(t, dialGRPC(t, p.grpcAddress(), credentials.NewTLS(client.clientOf(t, server))), "default", 1)
		assert.Equal(t, client == grpcClient, err == nil, "gRPC: %v", err)
	}
	assert.NotContains(t, p.ask("/v1/models/default", ""), "200 ")
	_, _, err := predictTwos(t, dialGRPC(t, p.grpcAddress(), insecure.NewCredentials()), "default", 1)
	assert.Error(t, err)
}

func TestTLSFiles(t *testing.T) {
	server, other := newIdentity(t), newIdentity(t)
	const flags = "--model_base_path=x --port=1"
	f, _ := mustResolveServe(t, flags, "--tls-cert", tempFile(t, server.cert), "--tls-key", tempFile(t, server.key))
	assert.NotNil(t, f.tls.grpc, "gRPC is not left open beside REST")

	pair := fmt.Sprintf("server_key: %q server_cert: %q ", server.key, server.cert)
	f, log := mustResolveServe(t, flags, "--ssl_config_file", tempFile(t, pair+`custom_ca: "x"`))
	assert.Nil(t, f.tls.rest)
	assert.Equal(t, tls.NoClientCert, f.tls.grpc.ClientAuth)
	assert.Contains(t, log, "custom_ca has no effect")

	for text, want := range map[string]string{
		pair + "client_verify: true":                                          "needs the PEM certificate",
		fmt.Sprintf("server_key: %q server_cert: %q", other.key, server.cert): "matching pair",
		"server_key: SECRET":                                                  "not an SSLConfig in protobuf's text format (line 1:13)",
	} {
		_, _, err := resolveServe(append(strings.Fields(flags), "--ssl_config_file", tempFile(t, text))...)
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "SECRET")
	}
}
