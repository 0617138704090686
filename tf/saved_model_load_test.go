package tf_test

import (
	"context"
	"io/fs"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tflow-go/tflow/internal/dev/tftest"
	"github.com/tflow-go/tflow/internal/model/savedmodel"
	"github.com/tflow-go/tflow/internal/native/handle"
	"github.com/tflow-go/tflow/tf"
	"github.com/tflow-go/tflow/third_party/tfpb"
)

func readMetaGraph(t *testing.T, fixture string) *tfpb.MetaGraphDef {
	saved, err := savedmodel.Read(tftest.Fixture(fixture))
	require.NoError(t, err)
	meta, err := savedmodel.SelectMetaGraph(saved, nil)
	require.NoError(t, err)
	return meta
}

// watchTemporaryFiles gives the test an empty temporary folder, and returns a function that reports whether it is empty.
func watchTemporaryFiles(t *testing.T) (isEmpty func() bool) {
	scratch := t.TempDir()
	t.Setenv("TMPDIR", scratch)
	return func() bool {
		entries, err := os.ReadDir(scratch)
		return err == nil && len(entries) == 0
	}
}

func TestLoadAnotherMetaGraph(t *testing.T) {
	isEmpty := watchTemporaryFiles(t)
	meta := readMetaGraph(t, "tf1_text")
	meta.SignatureDef["renamed"] = meta.SignatureDef["lookup"]
	delete(meta.SignatureDef, "lookup")
	for dir, fsys := range map[string]fs.FS{tftest.Fixture("tf1_text"): nil, "tf1_text": os.DirFS(tftest.Fixture(""))} {
		model, err := tf.Load(t.Context(), dir, tf.LoadOptions{FS: fsys, MetaGraph: meta})
		require.NoError(t, err)
		assert.NotContains(t, model.Signatures, "lookup")
		requireAffine(t, model)                        // It needs the folder's variables,
		requireLookup(t, prepare(t, model, "renamed")) // and this its assets.
		require.NoError(t, model.Close())
	}

	_, err := tf.Load(t.Context(), tftest.Fixture("tf1_text"), tf.LoadOptions{MetaGraph: meta, Tags: []string{"train"}})
	requireError(t, err, tf.NotFound, "train", "serve")
	_, err = tf.Load(t.Context(), tftest.Fixture("tf1_text"), tf.LoadOptions{MetaGraph: &tfpb.MetaGraphDef{}})
	requireError(t, err, tf.InvalidArgument, "MetaGraph has no graph")
	_, err = tf.Load(t.Context(), tftest.Fixture("affine"), tf.LoadOptions{MetaGraph: meta})
	require.Error(t, err, "the folder has other variables")
	assert.True(t, isEmpty())
}

// A pausingFS calls pause before it opens the named file.
type pausingFS struct {
	fs.FS
	name  string
	pause func()
}

func (p pausingFS) Open(name string) (fs.File, error) {
	if name == p.name {
		p.pause()
	}
	return p.FS.Open(name)
}

func TestLoadReturnsWhenItsContextEnds(t *testing.T) {
	isEmpty := watchTemporaryFiles(t)
	ctx, cancel := context.WithCancel(t.Context())
	returned := make(chan struct{})
	fsys := pausingFS{os.DirFS(tftest.Fixture("affine")), "variables/variables.data-00000-of-00001", func() {
		cancel()
		<-returned
	}}
	_, err := tf.Load(ctx, ".", tf.LoadOptions{FS: fsys})
	assert.False(t, isEmpty(), "the copy is under way")
	close(returned)
	requireError(t, err, tf.Canceled, "load model")
	require.ErrorIs(t, err, context.Canceled)
	require.Eventually(t, isEmpty, time.Minute, time.Millisecond)

	_, err = tf.Load(ctx, tftest.Fixture("affine"), tf.LoadOptions{})
	require.ErrorIs(t, err, context.Canceled)
	_, err = tf.Load(nil, tftest.Fixture("affine"), tf.LoadOptions{}) //nolint:staticcheck // The nil is the test.
	requireError(t, err, tf.InvalidArgument, "context is nil")
}

func TestAnAbandonedLoadIsFreed(t *testing.T) {
	if isChild, _ := tftest.InChild(t, "GOGC=off"); !isChild { // The collector would free a lost model.
		return
	}
	isEmpty := watchTemporaryFiles(t)
	options := tf.LoadOptions{MetaGraph: readMetaGraph(t, "vocabulary")}
	// The staged folder appears after the last check of the context, just before TensorFlow starts to load.
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		for isEmpty() && ctx.Err() == nil {
		}
		cancel()
	}()
	model, _ := tf.Load(ctx, tftest.Fixture("vocabulary"), options)
	cancel()
	require.NoError(t, model.Close()) // On a busy machine the load may have won.
	require.Eventually(t, func() bool { return isEmpty() && handle.LiveObjects() == 0 }, 20*time.Second, time.Millisecond)
}
