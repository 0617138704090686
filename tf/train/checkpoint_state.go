package train

import (
	"os"
	"path/filepath"

	"google.golang.org/protobuf/encoding/prototext"

	"github.com/tflow-go/tflow/internal/codec/textfile"
	"github.com/tflow-go/tflow/internal/status"
	"github.com/tflow-go/tflow/tf"
	"github.com/tflow-go/tflow/tf/train/internal/statepb"
)

// stateFile lists a folder's checkpoints, and is what tf.train.latest_checkpoint reads.
const stateFile = "checkpoint"

// A state holds prefixes, each absolute or relative to the folder.
type state struct {
	latest string
	all    []string // oldest first
}

func readState(dir string) (state, error) {
	path := filepath.Join(dir, stateFile)
	text, err := os.ReadFile(path)
	if err != nil {
		return state{}, err
	}
	message := new(statepb.CheckpointState)
	if text, err = textfile.ToUTF8(text); err == nil {
		err = prototext.UnmarshalOptions{DiscardUnknown: true}.Unmarshal(text, message)
	}
	if err != nil {
		return state{}, status.Errorf(tf.DataLoss, "%q is not a list of checkpoints: %w", path, err)
	}
	result := state{latest: message.GetModelCheckpointPath(), all: message.GetAllModelCheckpointPaths()}
	if result.latest == "" {
		return state{}, status.Errorf(tf.DataLoss, "%q has no model_checkpoint_path", path)
	}
	return result, nil
}

func (s state) write(dir string) error {
	message := &statepb.CheckpointState{ModelCheckpointPath: &s.latest, AllModelCheckpointPaths: s.all}
	text, err := prototext.MarshalOptions{Multiline: true}.Marshal(message)
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, stateFile), text, 0o666)
}
