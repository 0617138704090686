package serve

import (
	"context"
	"encoding/base64"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tflow-go/tflow/tf"
	"github.com/tflow-go/tflow/tf/op"
	"github.com/tflow-go/tflow/third_party/tfpb"
)

// A recorder is an Interceptor that notes what it sees, and refuses as its fields say.
type recorder struct {
	events             []string
	atBegin, beforeRun error
}

type tokenKey struct{}

func (r *recorder) note(stage string, q Request, detail any) {
	r.events = append(r.events, fmt.Sprintf("%s %s %s %s/%d/%s %v", stage, q.Transport, q.Kind, q.Model, q.Version, q.Signature, detail))
}

func (r *recorder) Begin(ctx context.Context, q Request) (context.Context, error) {
	r.note("begin", q, q.Label)
	return context.WithValue(ctx, tokenKey{}, q.Header.Get("x-token")), r.atBegin
}

func (r *recorder) BeforeRun(ctx context.Context, q Request) error {
	r.note("run", q, ctx.Value(tokenKey{}))
	return r.beforeRun
}

func (r *recorder) End(_ context.Context, q Request, err error) { r.note("end", q, tf.CodeOf(err)) }

func (r *recorder) take() (events []string) {
	events, r.events = r.events, nil
	return events
}

func TestAnInterceptorSeesEveryRequest(t *testing.T) {
	seen := new(recorder)
	s := newTestServer(t, func(o *ServerOptions) { o.Interceptor = seen })
	s.publish(1, 2)
	s.write(2, warmUpFile, pythonWarmUp(t))
	s.serve(ModelConfig{Labels: map[string]int64{"old": 1}})
	assert.Empty(t, seen.take(), "but no warm-up")

	h := s.handler(HandlerOptions{})
	r := httptest.NewRequest(http.MethodPost, "/v1/models/m/labels/old:regress", strings.NewReader(`{"signature_name": "regress", "examples": [{"x": 1.0}]}`))
	r.Header.Set("X-Token", "t")
	send(h, r)
	s.answerer(s.Model("m"))
	get(h, "m/versions/1/metadata")
	get(h, "absent")
	assert.Equal(t, []string{
		"begin REST regress m/-1/ old", "run REST regress m/1/regress t", "end REST regress m/1/regress OK",
		"begin Go predict m/-1/ ", "run Go predict m/2/serving_default ", "end Go predict m/2/serving_default OK",
		"begin REST metadata m/1/ ", "end REST metadata m/1/ OK",
		"begin REST status absent/-1/ ", "end REST status absent/-1/ NOT_FOUND",
	}, seen.take())

	seen.beforeRun = fmt.Errorf("%w: not yours", tf.PermissionDenied)
	code, reply := post(h, "m:predict", `{"inputs": [1]}`)
	assert.Equal(t, http.StatusForbidden, code, reply)
	assert.Equal(t, "end REST predict m/2/serving_default PERMISSION_DENIED", seen.take()[2])
	seen.atBegin = tf.Unauthenticated
	for _, path := range []string{"m:predict", "absent:predict"} {
		code, _ = post(h, path, `{`)
		assert.Equal(t, http.StatusUnauthorized, code)
	}
	_, err := s.Model("m").Metadata(t.Context())
	require.ErrorIs(t, err, tf.Unauthenticated)
	assert.Len(t, seen.take(), 6)
	assert.Contains(t, scrape(t, s.Server), `request_count{model_name="m",status="UNAUTHENTICATED"} 1`)
	assert.Zero(t, s.inFlight())
}

func TestATransportHoldsOneVersionForARequest(t *testing.T) {
	s := newTestServer(t)
	s.publish(1)
	s.serve(ModelConfig{})
	transport, err := NewTransport(TransportOptions{Name: "GRPC", MaxInFlight: 1, MaxInFlightBytes: 1000})
	require.NoError(t, err)
	invoke := func(kind RequestKind, answer func(*Invocation) error) error {
		in, err := transport.Invoke(t.Context(), s.Model("m"), kind, nil)
		if err == nil {
			defer in.Close()
			err = answer(in)
			in.Finish(err)
		}
		return err
	}
	example, err := base64.StdEncoding.DecodeString("Cg8KDQoBeBIIEgYKBAAAgD8=") // Its x is 1.0.
	require.NoError(t, err)
	var ended *Invocation
	require.NoError(t, invoke(KindMultiInference, func(in *Invocation) error {
		ended = in
		signature, err := in.Signature("regress")
		require.NoError(t, err)
		assert.Equal(t, tf.String, signature.Inputs["inputs"].DType)
		s.publish(2)
		s.expect(2)
		values, err := in.Regress(nil, [][]byte{example})
		require.NoError(t, err)
		assert.Equal(t, []float32{101}, values)
		_, err = in.Signature("classify")
		require.NoError(t, err)
		labels, scores, err := in.Classify(example, [][]byte{nil})
		assert.Equal(t, []any{[]string{"low", "high"}, []float32{1, 101}, int64(1)}, []any{labels, scores, in.Request().Version})

		require.ErrorIs(t, invoke(KindPredict, func(*Invocation) error { return nil }), ErrOverloaded)
		require.NoError(t, invoke(KindStatus, func(probe *Invocation) error {
			_, err := probe.Predict(nil)
			require.ErrorContains(t, err, "cannot run")
			statuses, err := probe.Status()
			assert.Equal(t, []VersionStatus{{2, Available, nil}, {1, Unloading, nil}}, statuses)
			return err
		}))
		return err
	}))
	eventually(t, func() bool { return s.status(1).State == Ended })
	_, err = ended.Predict(nil)
	require.ErrorIs(t, err, tf.FailedPrecondition)
	assert.Contains(t, scrape(t, s.Server), `request_latency_count{API="MultiInference",entrypoint="GRPC",model_name="m"} 1`)

	assert.Panics(t, func() {
		_ = invoke(KindPredict, func(in *Invocation) error {
			_, _ = in.Signature("")
			panic(in.Reserve(1000))
		})
	})
	assert.Zero(t, s.inFlight())
	require.NoError(t, invoke(KindPredict, func(in *Invocation) error { return in.Reserve(1000) }), "a panic gives everything back")
	require.ErrorIs(t, invoke("other", func(*Invocation) error { return nil }), tf.InvalidArgument)
	_, err = NewTransport(TransportOptions{})
	require.ErrorIs(t, err, tf.InvalidArgument)
}

func TestAnEndpointChoosesOutputs(t *testing.T) {
	scope := op.NewScope()
	x := op.Placeholder(scope, tf.Int64, op.PlaceholderShape(tf.MakeShape(-1)))
	outputs := infos{"tens": info(op.Gather(scope, op.Const(scope, []int64{0, 10}), x), -1)}
	const sums = 6 // Their sets are more than a signature runs apart.
	for i := range sums {
		outputs[fmt.Sprint(`"`, i)] = info(op.Add(scope, x, op.Const(scope, int64(i))), -1)
	}
	s := newTestServer(t)
	s.write(1, "saved_model.pb", savedModelOf(t, scope, map[string]*tfpb.SignatureDef{"f": {Inputs: infos{"x": info(x, -1)}, Outputs: outputs}}))
	e := s.Model("m")
	for _, batching := range []*BatchOptions{nil, {}} {
		s.serve(ModelConfig{Batching: batching})
		if batching == nil {
			assert.Equal(t, answer{values: map[string]any{`"1`: []int64{6}}}, ask(t.Context(), e.Outputs(`"1`), withX([]int64{5})), "the lookup that would fail is skipped")
		}
		for set := 1; set < 1<<sums; set++ {
			want := map[string]any{}
			for i := range sums {
				if set>>i&1 == 1 {
					want[fmt.Sprint(`"`, i)] = []int64{int64(1 + i)}
				}
			}
			require.Equal(t, answer{values: want}, ask(t.Context(), e.Outputs(slices.Collect(maps.Keys(want))...), withX([]int64{1})))
		}
		require.ErrorContains(t, ask(t.Context(), e.Outputs("z"), withX([]int64{1})).err, `no output "z"`)
		require.ErrorContains(t, ask(t.Context(), e.Outputs("tens", "tens"), withX([]int64{1})).err, "named twice")
	}
	assert.True(t, e == e.Outputs("tens").Outputs())
}

func TestAnEndpointDescribesItsVersion(t *testing.T) {
	s := newTestServer(t)
	s.publish(1, 2)
	s.serve(ModelConfig{Labels: map[string]int64{"old": 1}})
	x, err := tf.FromSlice([]float32{0}, 1)
	require.NoError(t, err)
	defer x.Close()
	for want, e := range map[int64]Endpoint{1: s.Model("m").Label("old"), 2: s.Model("m")} {
		outputs, version, err := e.CallWithVersion(t.Context(), tf.Tensors{"x": x})
		require.NoError(t, err)
		assert.Equal(t, []any{want, []float32{float32(100 * want)}}, []any{version, outputs["y"].Value()})
		outputs.Close()
		metadata, err := e.Metadata(t.Context())
		require.NoError(t, err)
		assert.Equal(t, []any{want, "serving_default", 4}, []any{metadata.Version, metadata.DefaultSignature, len(metadata.SignatureDefs)})
		assert.Equal(t, tf.MakeShape(-1, 1), metadata.Signatures["column"].Inputs["x"].Shape)
	}
	_, err = s.Model("m").Version(3).Metadata(t.Context())
	require.ErrorIs(t, err, tf.NotFound)

	s.Config()[0].Labels["old"] = 2
	assert.Equal(t, []ModelConfig{{Name: "m", BasePath: s.base, Labels: map[string]int64{"old": 1}}}, s.Config())
}
