package serve_test

import (
	"context"
	"crypto/subtle"
	"fmt"
	"log"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"

	"github.com/tflow-go/tflow/tf"
	"github.com/tflow-go/tflow/tf/serve"
)

// A doorkeeper asks remote clients for a token, and logs every request.
type doorkeeper struct{ token string }

func (d doorkeeper) Begin(ctx context.Context, request serve.Request) (context.Context, error) {
	given := request.Header.Get("Authorization")
	if request.Transport != "Go" && subtle.ConstantTimeCompare([]byte(given), []byte("Bearer "+d.token)) != 1 {
		return ctx, fmt.Errorf("%w: the token is missing or wrong", tf.Unauthenticated)
	}
	return ctx, nil // A tracer would return a context that holds its span.
}

func (doorkeeper) BeforeRun(_ context.Context, request serve.Request) error {
	if request.Signature == "train" {
		return fmt.Errorf("%w: this server does not train", tf.PermissionDenied)
	}
	return nil
}

func (doorkeeper) End(_ context.Context, request serve.Request, err error) {
	fmt.Printf("%s %s of %q, version %d, signature %q: %v\n", request.Transport, request.Kind, request.Model, request.Version, request.Signature, tf.CodeOf(err))
}

func ExampleInterceptor() {
	base, _ := os.MkdirTemp("", "models")
	defer os.RemoveAll(base)
	_ = os.CopyFS(filepath.Join(base, "1"), os.DirFS("../../testdata/models/affine")) // y = 0.5x + 2

	options := serve.ServerOptions{Interceptor: doorkeeper{token: "sesame"}, Logger: slog.New(slog.DiscardHandler)}
	server, err := serve.NewServer(options, serve.ModelConfig{Name: "affine", BasePath: base})
	if err != nil {
		log.Fatal(err)
	}
	defer server.Close()
	if err := server.Sync(context.Background()); err != nil {
		log.Fatal(err)
	}

	handler, _ := server.Handler(serve.HandlerOptions{})
	for _, token := range []string{"barley", "sesame"} {
		request := httptest.NewRequest(http.MethodPost, "/v1/models/affine:predict", strings.NewReader(`{"instances": [4]}`))
		request.Header.Set("Authorization", "Bearer "+token)
		reply := httptest.NewRecorder()
		handler.ServeHTTP(reply, request)
		fmt.Print(reply.Code, " ", reply.Body)
	}
	// Output:
	// REST predict of "affine", version -1, signature "": UNAUTHENTICATED
	// 401 {"error":"UNAUTHENTICATED: the token is missing or wrong"}
	// REST predict of "affine", version 1, signature "serving_default": OK
	// 200 {"predictions": [4.0]}
}
