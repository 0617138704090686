package serve

import (
	"cmp"
	"context"
	"log/slog"
	"time"

	"github.com/tflow-go/tflow/tf"
	"github.com/tflow-go/tflow/tf/serve/internal/errs"
)

// LogRequests returns an [Interceptor] that logs each request when it ends: its
// transport, kind, model, version, signature, status code and duration. A failure
// is a warning, and has the error's text, which may quote a bad input. No header
// or tensor is logged. A nil logger means [slog.Default].
//
// The logger is called on the request's goroutine, with the request's context.
func LogRequests(logger *slog.Logger) Interceptor {
	return &requestLogger{cmp.Or(logger, slog.Default())}
}

// A requestLogger is also the context key of the time at which a request began.
type requestLogger struct{ logger *slog.Logger }

func (l *requestLogger) Begin(ctx context.Context, _ Request) (context.Context, error) {
	return context.WithValue(ctx, l, now()), nil
}

func (*requestLogger) BeforeRun(context.Context, Request) error { return nil }

func (l *requestLogger) End(ctx context.Context, request Request, err error) {
	level := slog.LevelInfo
	if err != nil {
		level = slog.LevelWarn
	}
	if !l.logger.Enabled(ctx, level) {
		return
	}
	attrs := append(make([]slog.Attr, 0, 9),
		slog.String("transport", request.Transport), slog.String("kind", string(request.Kind)), slog.String("model", errs.ClipName(request.Model)))
	if request.Label != "" {
		attrs = append(attrs, slog.String("label", errs.ClipName(request.Label)))
	}
	if request.Version >= 0 {
		attrs = append(attrs, slog.Int64("version", request.Version))
	}
	if request.Signature != "" {
		attrs = append(attrs, slog.String("signature", errs.ClipName(request.Signature)))
	}
	began, _ := ctx.Value(l).(time.Duration)
	attrs = append(attrs, slog.String("code", tf.CodeOf(err).String()), slog.Duration("duration", now()-began))
	if err != nil {
		attrs = append(attrs, slog.String("error", errs.ClipMessage(err)))
	}
	l.logger.LogAttrs(ctx, level, "request", attrs...)
}
