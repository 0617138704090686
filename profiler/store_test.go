package profiler

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"

	"github.com/tflow-go/tflow/internal/dev/tftest"
	"github.com/tflow-go/tflow/internal/status"
	"github.com/tflow-go/tflow/third_party/tfpb"
)

// classifierTrace returns a trace that Python wrote.
func classifierTrace(t testing.TB) *tfpb.RunMetadata {
	data, err := os.ReadFile(viewsData("classifier.pb"))
	require.NoError(t, err)
	run := &tfpb.RunMetadata{}
	require.NoError(t, proto.Unmarshal(data, run))
	return run
}

func savedBytes(t testing.TB, p *Profile) []byte {
	var out bytes.Buffer
	n, err := p.WriteTo(&out)
	require.NoError(t, err)
	require.EqualValues(t, out.Len(), n)
	return out.Bytes()
}

func requireSameProfile(t testing.TB, want, got *Profile) {
	require.Equal(t, want.Steps(), got.Steps())
	require.Equal(t, want.title(), got.title())
	require.Equal(t, want.timeline(), got.timeline())
	for _, opts := range []Options{{}, {Step: -1}, {AccountTypes: []string{"_trainable_variables"}}} {
		for _, name := range viewNames {
			wantView, wantErr := viewNamed(want, name, opts)
			gotView, gotErr := viewNamed(got, name, opts)
			require.Equal(t, fmt.Sprint(wantErr), fmt.Sprint(gotErr))
			requireSameView(t, wantView, gotView)
		}
	}
}

func TestSavedProfileOpensWithNoLibrary(t *testing.T) {
	if isChild, _ := tftest.InChild(t, "TFLOW_LIBRARY="+filepath.Join(t.TempDir(), "absent.so")); !isChild {
		return
	}
	trace, network := classifierTrace(t), readTfprof(t, "static")
	for _, c := range []struct {
		profile *Profile
		next    *tfpb.RunMetadata
	}{
		{profileOfModel(t, viewsData("classifier"), "serving_default", trace, trace), trace},
		{readTfprof(t, "differences").profile(t), squareOfBatch(2, 3)},
		{network.profile(t), squareOfBatch(2, 3)},
		{&Profile{}, trace},
	} {
		path := filepath.Join(t.TempDir(), "model.profile")
		require.NoError(t, c.profile.Save(path))
		opened, err := Open(path)
		require.NoError(t, err)
		requireSameProfile(t, c.profile, opened)

		require.NoError(t, c.profile.AddStep(c.next))
		require.NoError(t, opened.AddStep(c.next))
		requireSameProfile(t, c.profile, opened)
	}
}

func TestReadRunMetadata(t *testing.T) {
	run := classifierTrace(t)
	want, text := profileOfSteps(t, run), prototext.Format(run)
	assert.Equal(t, denseFlops(4, 8, 16)+denseFlops(4, 16, 3)+5*4*3, mustOpView(t, want, Options{}).GetTotalFloatOps())
	opened, err := Open(viewsData("classifier.pb"))
	require.NoError(t, err)
	requireSameProfile(t, want, opened)
	for _, form := range []string{text, "\ufeff" + text, strings.ReplaceAll(text, "\n", "\r\n"), "# A note\n" + text + "newer_field { a: 1 }"} {
		read, err := Read(strings.NewReader(form))
		require.NoError(t, err)
		requireSameProfile(t, want, read)
	}
}

func TestReadRefusals(t *testing.T) {
	saved := string(savedBytes(t, profileOfSteps(t, squareOfBatch(1, 1))))
	binary, err := proto.Marshal(classifierTrace(t))
	require.NoError(t, err)
	graphsOnly, err := proto.Marshal(&tfpb.RunMetadata{PartitionGraphs: classifierTrace(t).GetPartitionGraphs()})
	require.NoError(t, err)
	for data, want := range map[string]string{
		"":                              "it is empty",
		`{"traceEvents": []}`:           "expected a saved profile, or a RunMetadata",
		"step_stats {\n dev_stats { ]":  "line 2",
		string(binary[:len(binary)/2]):  "invalid wire-format",
		string(graphsOnly):              "no step_stats",
		strings.Repeat("a {", 1000_000): "nesting limit",
		saved[:len(saved)-3]:            "damaged",
		saved[:len(savedMagic)+2]:       "damaged",
		savedMagic + "2\n":              "format version 2, and this tflow reads version 1",
	} {
		p, err := Read(strings.NewReader(data))
		assert.Nil(t, p)
		assert.ErrorContains(t, err, want)
	}
	_, err = Read(nil)
	assert.ErrorIs(t, err, status.InvalidArgument)

	path := filepath.Join(t.TempDir(), "large")
	_, err = Open(path)
	assert.ErrorIs(t, err, fs.ErrNotExist)
	require.NoError(t, os.WriteFile(path, nil, 0o600))
	require.NoError(t, os.Truncate(path, maxFileSize+1))
	_, err = Open(path)
	assert.ErrorContains(t, err, "limit of 512 MiB")
	_, err = Open(t.TempDir())
	assert.ErrorContains(t, err, "it is a folder")
}

func TestFailedSaveLeavesNothing(t *testing.T) {
	dir, p := t.TempDir(), &Profile{}
	require.NoError(t, os.Mkdir(filepath.Join(dir, "taken"), 0o700))
	assert.Error(t, p.Save(filepath.Join(dir, "taken")))
	assert.ErrorIs(t, p.Save(filepath.Join(dir, "absent", "p")), status.NotFound)
	assert.ErrorIs(t, (*Profile)(nil).Save(filepath.Join(dir, "p")), status.InvalidArgument)
	entries, err := os.ReadDir(dir)
	require.NoError(t, err)
	assert.Len(t, entries, 1)
}

// checkUsable requires that a profile which was accepted has views, and can be saved and read again.
func checkUsable(t *testing.T, p *Profile) {
	for _, name := range viewNames[:3] {
		view, err := viewNamed(p, name, Options{Step: -min(p.Steps(), 1)})
		require.NoError(t, err)
		require.GreaterOrEqual(t, view.(interface{ GetTotalFloatOps() int64 }).GetTotalFloatOps(), int64(0))
	}
	again, err := Read(bytes.NewReader(savedBytes(t, p)))
	require.NoError(t, err)
	_, want := p.CodeView(Options{})
	_, got := again.CodeView(Options{})
	require.Equal(t, want == nil, got == nil)
}

func fuzzSeedTrace() *tfpb.RunMetadata {
	return inSequence(labelled("x = _Arg()", 1, 2, 2), labelled("_SOURCE", 1), labelled("a/while/body/_1/m = _FusedMatMul(x, x:1, x/_2, ^x)", 2, 2, 2))
}

func FuzzReadProfile(f *testing.F) {
	binary, err := proto.Marshal(fuzzSeedTrace())
	require.NoError(f, err)
	f.Add(binary)
	f.Add([]byte(prototext.Format(fuzzSeedTrace())))
	f.Add(savedBytes(f, profileOfSteps(f, fuzzSeedTrace())))
	f.Fuzz(func(t *testing.T, data []byte) {
		if p, err := Read(bytes.NewReader(data)); err == nil {
			checkUsable(t, p)
		}
	})
}

// FuzzRestoreProfile starts behind the checksum, which would stop nearly every mutation.
func FuzzRestoreProfile(f *testing.F) {
	graph, run := longChain(2)
	p, err := ForGraph(graph)
	require.NoError(f, err)
	require.NoError(f, p.AddStep(run))
	text, err := json.Marshal(toSaved(p))
	require.NoError(f, err)
	f.Add(text)
	f.Add([]byte(`{"steps": 1, "recent": [{"costs": [5], "events": [-1, 0, 0, 0, 0, 0]}], "traced": [{"stack": 9}]}`))
	f.Fuzz(func(t *testing.T, text []byte) {
		var saved savedProfile
		if json.Unmarshal(text, &saved) != nil {
			return
		}
		if p, err := saved.restore(); err == nil {
			checkUsable(t, p)
			require.NoError(t, p.AddStep(run))
		}
	})
}

func TestSavedListsAreBounded(t *testing.T) {
	list := make(boundedList[int], maxNodes-1)
	assert.ErrorIs(t, list.UnmarshalJSON([]byte("[1, 2]")), status.ResourceExhausted)
	assert.Len(t, list, maxNodes)
}
