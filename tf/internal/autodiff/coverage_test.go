package autodiff_test

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tflow-go/tflow/internal/dev/tftest"
	"github.com/tflow-go/tflow/tf/internal/autodiff"
)

// wordsAfter returns the words that follow a line's end in a file.
func wordsAfter(t *testing.T, file, marker string) []string {
	text, err := os.ReadFile(file)
	require.NoError(t, err)
	_, list, found := strings.Cut(string(text), marker+"\n")
	require.True(t, found)
	return regexp.MustCompile(`\w+`).FindAllString(list, -1)
}

func TestEveryGradientIsTestedAndDocumented(t *testing.T) {
	tested := append(strings.Fields(quantizers), "RefIdentity") // These have tests of their own.
	for _, c := range sweepCases() {
		tested = append(tested, c.opType)
	}
	slices.Sort(tested)
	assert.Equal(t, autodiff.Types(), slices.Compact(tested))
	assert.Equal(t, autodiff.Types(), wordsAfter(t, tftest.Root()+"/docs/gradients.md", "## Ops with a gradient"))
}

func TestNoGradientOfLibtensorflowIsLost(t *testing.T) {
	lacking := slices.DeleteFunc(wordsAfter(t, "testdata/libtensorflow.txt", "uses."), autodiff.Has)
	assert.Equal(t, []string{"PartitionedCall", "StatefulPartitionedCall"}, lacking, "package tf differentiates calls through their bodies")
}
