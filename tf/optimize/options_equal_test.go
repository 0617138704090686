package optimize

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/tflow-go/tflow/tf"
	"github.com/tflow-go/tflow/third_party/tfpb"
)

func TestRebuiltOptionsAreEqualAfterUse(t *testing.T) {
	build := func(grappler *tfpb.RewriterConfig) []Option {
		return []Option{WithBudget(time.Second), WithSessionOptions(&tf.SessionOptions{Grappler: grappler})}
	}
	used := &tfpb.RewriterConfig{Remapping: tfpb.RewriterConfig_OFF}
	_, err := proto.Marshal(used)
	require.NoError(t, err)
	assert.True(t, EqualOptions(build(used), build(&tfpb.RewriterConfig{Remapping: tfpb.RewriterConfig_OFF})))
	assert.False(t, EqualOptions(build(used), build(&tfpb.RewriterConfig{Remapping: tfpb.RewriterConfig_ON})))
}
