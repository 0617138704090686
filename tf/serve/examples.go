package serve

import (
	"maps"
	"slices"

	"github.com/tflow-go/tflow/internal/codec/tensorjson"
	"github.com/tflow-go/tflow/tf"
)

// The names that TensorFlow Serving's classify and regress give to a signature's entries.
const (
	keyExamples   = "inputs"
	keyClasses    = "classes"
	keyScores     = "scores"
	keyRegression = "outputs"
)

// examplesSize is the memory that examplesInput takes.
func examplesSize(context []byte, examples [][]byte) (size int64) {
	const stringSize = 24
	for _, example := range examples {
		size += int64(stringSize + len(context) + len(example))
	}
	return size
}

// examplesInput merges the context into each serialized tf.Example, whose own features win.
func examplesInput(context []byte, examples [][]byte, limit int64) (tf.Tensors, error) {
	if len(examples) == 0 {
		return nil, invalidf("there are no examples")
	}
	if size := examplesSize(context, examples); size > limit {
		return nil, invalidf("the examples take %d bytes, each with its context, and the limit is %d", size, limit)
	}
	merged := make([]string, len(examples))
	for i, example := range examples {
		merged[i] = string(context) + string(example)
	}
	t, err := tf.FromSlice(merged, int64(len(merged)))
	if err != nil {
		return nil, err
	}
	return tf.Tensors{keyExamples: t}, nil
}

// checkTakesExamples goes by the signature's entries and not its method name, which TF2 exports do not set.
func checkTakesExamples(s *signature, api api) error {
	has := func(output string) bool { return s.info.Outputs[output].DType != 0 }
	fits, wanted := len(s.info.Outputs) == 1 && has(keyRegression), `the one output "outputs"`
	if api == apiClassify {
		fits, wanted = len(s.info.Outputs) <= 2 && (has(keyClasses) || has(keyScores)), `the outputs "classes" or "scores"`
	}
	if fits && len(s.info.Inputs) == 1 && s.info.Inputs[keyExamples].DType == tf.String {
		return nil
	}
	return invalidf(`%s needs a signature with the one string input "inputs" and %s, but %q has the inputs %q and the outputs %q`,
		apiNames[api], wanted, s.fn.Name(), slices.Sorted(maps.Keys(s.info.Inputs)), slices.Sorted(maps.Keys(s.info.Outputs)))
}

func regressReply(outputs tf.Tensors, examples int) ([]byte, error) {
	t := outputs[keyRegression]
	if shape, rows := t.Shape(), int64(examples); t.DataType() != tf.Float || !slices.Equal(shape, []int64{rows}) && !slices.Equal(shape, []int64{rows, 1}) {
		return nil, invalidf("the output is %v %v, and regress needs float32 [%d] or [%[3]d 1]", t.DataType(), shape, examples)
	}
	values, err := tf.ToSlice[float32](t)
	return tensorjson.AppendRegressReply(nil, values), err
}

func classifyReply(outputs tf.Tensors, examples int) ([]byte, error) {
	labels, err := classifyOutput[string](outputs, keyClasses, examples)
	if err != nil {
		return nil, err
	}
	scores, err := classifyOutput[float32](outputs, keyScores, examples)
	switch {
	case err != nil:
		return nil, err
	case outputs[keyClasses] == nil:
		labels = make([]string, len(scores))
	case outputs[keyScores] == nil:
		scores = make([]float32, len(labels))
	case len(labels) != len(scores):
		return nil, invalidf("the classes have shape %v, and the scores %v", outputs[keyClasses].Shape(), outputs[keyScores].Shape())
	}
	return tensorjson.AppendClassifyReply(nil, examples, labels, scores), nil
}

func classifyOutput[T tf.Element](outputs tf.Tensors, key string, examples int) ([]T, error) {
	t := outputs[key]
	if t == nil {
		return nil, nil
	}
	if shape, want := t.Shape(), tf.DataTypeOf[T](); t.DataType() != want || len(shape) != 2 || shape[0] != int64(examples) {
		return nil, invalidf("the output %q is %v %v, and classify needs %v [%d classes]", key, t.DataType(), shape, want, examples)
	}
	return tf.ToSlice[T](t)
}
