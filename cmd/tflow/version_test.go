package main

import (
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tflow-go/tflow/internal/dev/tftest"
	"github.com/tflow-go/tflow/tf"
)

func TestVersion(t *testing.T) {
	assert.Regexp(t, `^tflow version (\(devel\)|v\d\S+) go`, tflow(t, "--version").stdout)

	release = "v1.2.3"
	t.Cleanup(func() { release = "" })
	want := "tflow version v1.2.3 " + runtime.Version() + " " + runtime.GOOS + "/" + runtime.GOARCH + "\n"
	assert.Equal(t, result{stdout: want}, tflow(t, "--version"))

	want += "TensorFlow Library: " + tf.Version() + "\n"
	assert.Equal(t, result{stdout: want}, tflow(t, "version"))
	assert.Equal(t, result{stdout: want}, tflow(t, "serve", "--version"))
}

func TestVersionWithoutARuntime(t *testing.T) {
	if isChild, _ := tftest.InChild(t, "TFLOW_LIBRARY=absent.so"); isChild {
		got := tflow(t, "version")
		assert.Zero(t, got.code)
		assert.Regexp(t, `^tflow version .*\nTensorFlow Library: none could be opened`, got.stdout)
	}
}
