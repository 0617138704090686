package serve

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tflow-go/tflow/tf"
)

// A chainMember notes its calls, each with the name that it finds in its context. It refuses or panics in one method, if asked.
type chainMember struct {
	name, refusesIn, panicsIn string
	calls                     *[]string
}

type memberKey struct{}

func (m *chainMember) note(ctx context.Context, method string) error {
	*m.calls = append(*m.calls, fmt.Sprint(ctx.Value(memberKey{}), ".", method))
	if method == m.panicsIn {
		panic(m.name)
	}
	if method == m.refusesIn {
		return tf.PermissionDenied
	}
	return nil
}

func (m *chainMember) Begin(ctx context.Context, _ Request) (context.Context, error) {
	outer, _ := ctx.Value(memberKey{}).(string)
	ctx = context.WithValue(ctx, memberKey{}, outer+m.name)
	return ctx, m.note(ctx, "Begin")
}

func (m *chainMember) BeforeRun(ctx context.Context, _ Request) error {
	return m.note(ctx, "BeforeRun")
}

func (m *chainMember) End(ctx context.Context, _ Request, _ error) { _ = m.note(ctx, "End") }

type timingMember struct{ *chainMember }

func (m timingMember) AfterRun(ctx context.Context, _ Request, _ Run) { _ = m.note(ctx, "AfterRun") }

func TestChainedInterceptorsNest(t *testing.T) {
	var calls []string
	a, b, c := &chainMember{name: "a", calls: &calls}, &chainMember{}, &chainMember{name: "c", calls: &calls}
	s := serveFixture(t, "affine", ModelConfig{}, func(o *ServerOptions) {
		o.Interceptor = ChainInterceptors(timingMember{a}, nil, ChainInterceptors(b, timingMember{c}))
	})
	const whole = "a.Begin ab.Begin abc.Begin a.BeforeRun ab.BeforeRun abc.BeforeRun abc.AfterRun a.AfterRun abc.End ab.End a.End"
	for _, test := range []struct{ refusesIn, panicsIn, want string }{
		{"", "", whole},
		{"Begin", "", "a.Begin ab.Begin ab.End a.End"},
		{"BeforeRun", "", "a.Begin ab.Begin abc.Begin a.BeforeRun ab.BeforeRun abc.End ab.End a.End"},
		{"", "Begin", "a.Begin ab.Begin a.End"},
		{"BeforeRun", "End", "a.Begin ab.Begin abc.Begin a.BeforeRun ab.BeforeRun abc.End ab.End a.End"},
	} {
		calls, *b = nil, chainMember{"b", test.refusesIn, test.panicsIn, &calls}
		call := func() {
			_, err := callWith(t.Context(), s.Model("m"), "x", []float32{1})
			assert.Equal(t, test.refusesIn != "", tf.CodeOf(err) == tf.PermissionDenied, test)
		}
		if test.panicsIn != "" {
			assert.Panics(t, call)
		} else {
			call()
		}
		assert.Equal(t, test.want, strings.Join(calls, " "))
	}
	assert.Nil(t, ChainInterceptors(nil, nil))
	assert.NotImplements(t, (*RunInterceptor)(nil), ChainInterceptors(a, b))
	assert.False(t, ServerOptions{Interceptor: ChainInterceptors(a, b)} == ServerOptions{Interceptor: ChainInterceptors(a, b)}, "options stay comparable")
}

func TestLogRequests(t *testing.T) {
	lines := new(logBuffer)
	s := serveFixture(t, "affine", ModelConfig{Labels: map[string]int64{"stable": 1}}, func(o *ServerOptions) {
		o.Interceptor = LogRequests(slog.New(slog.NewTextHandler(lines, nil)))
	})
	require.Equal(t, 200, s.postAs("m/labels/stable:predict", `{"instances": [1]}`, "Authorization", "secret"))
	assert.Regexp(t, `^time=\S+ level=INFO msg=request transport=REST kind=predict model=m label=stable version=1 signature=serving_default code=OK duration=[\d.]+[µm]?s\n$`, lines.String())

	_, err := callWith(t.Context(), s.Model("a\nb"+strings.Repeat("c", 1<<20)), "x", []float32{1})
	require.Error(t, err)
	assert.Regexp(t, `\ntime=\S+ level=WARN msg=request transport=Go kind=predict model="a\\nbc{253}…" code=NOT_FOUND duration=\S+ error="there is no model .*\n$`, lines.String())
}
