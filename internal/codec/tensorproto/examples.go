package tensorproto

import (
	"google.golang.org/protobuf/proto"

	"github.com/tflow-go/tflow/internal/codec/servingpb"
)

// Examples serializes the tf.Examples of a classify or regress request, and the one that holds their shared features.
func Examples(input *servingpb.Input) (shared []byte, examples [][]byte, err error) {
	list, withContext := input.GetExampleList().GetExamples(), input.GetExampleListWithContext()
	if withContext != nil {
		list = withContext.GetExamples()
	}
	marshal := proto.MarshalOptions{Deterministic: true}.Marshal
	if shared, err = marshal(withContext.GetContext()); err != nil {
		return nil, nil, err
	}
	examples = make([][]byte, len(list))
	for i, example := range list {
		if examples[i], err = marshal(example); err != nil {
			return nil, nil, err
		}
	}
	return shared, examples, nil
}
