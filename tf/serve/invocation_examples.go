package serve

import (
	"slices"

	"github.com/tflow-go/tflow/tf"
	"github.com/tflow-go/tflow/tf/serve/internal/errs"
	"github.com/tflow-go/tflow/tf/serve/internal/lifecycle"
)

// Classify runs the chosen signature on serialized tf.Examples, each merged into
// the shared one, which may be nil. It returns the same number of labels and of scores
// for each example in turn. Those that the signature does not give are "" or 0.
func (in *Invocation) Classify(shared []byte, examples [][]byte) (labels []string, scores []float32, err error) {
	outputs, err := in.runExamples(lifecycle.Classify, shared, examples)
	if err != nil {
		return nil, nil, err
	}
	defer outputs.Close()
	labels, scores, err = readClasses(outputs, len(examples))
	if err == nil {
		in.record.AddClassify(in.target(), shared, examples, labels, scores)
	}
	return labels, scores, err
}

// Regress is like [Invocation.Classify], and returns a value for each example.
func (in *Invocation) Regress(shared []byte, examples [][]byte) ([]float32, error) {
	outputs, err := in.runExamples(lifecycle.Regress, shared, examples)
	if err != nil {
		return nil, err
	}
	defer outputs.Close()
	values, err := readRegression(outputs, len(examples))
	if err == nil {
		in.record.AddRegress(in.target(), shared, examples, values)
	}
	return values, err
}

func (in *Invocation) runExamples(method lifecycle.Method, shared []byte, examples [][]byte) (tf.Tensors, error) {
	if err := in.needSignature(); err != nil {
		return nil, err
	}
	if err := in.signature.CheckMethod(method); err != nil {
		return nil, err
	}
	// Each example gets a copy of the shared features, so a short request can stand for a huge tensor.
	size := lifecycle.ExamplesSize(shared, examples)
	if err := in.Reserve(size); err != nil {
		return nil, err
	}
	inputs, err := lifecycle.ExamplesInput(shared, examples, size)
	if err != nil {
		return nil, err
	}
	defer inputs.Close()
	in.model.metrics.recordExamples(len(examples))
	return in.run(inputs, in.endpoint.outputNames())
}

func readRegression(outputs tf.Tensors, examples int) ([]float32, error) {
	t := outputs[lifecycle.KeyRegression]
	if shape, rows := t.Shape(), int64(examples); t.DataType() != tf.Float || !slices.Equal(shape, []int64{rows}) && !slices.Equal(shape, []int64{rows, 1}) {
		return nil, errs.Invalidf("the output is %v %v, and regress needs float32 [%d] or [%[3]d 1]", t.DataType(), shape, examples)
	}
	return tf.ToSlice[float32](t)
}

func readClasses(outputs tf.Tensors, examples int) ([]string, []float32, error) {
	labels, err := classifyOutput[string](outputs, lifecycle.KeyClasses, examples)
	if err != nil {
		return nil, nil, err
	}
	scores, err := classifyOutput[float32](outputs, lifecycle.KeyScores, examples)
	switch {
	case err != nil:
		return nil, nil, err
	case outputs[lifecycle.KeyClasses] == nil:
		labels = make([]string, len(scores))
	case outputs[lifecycle.KeyScores] == nil:
		scores = make([]float32, len(labels))
	case len(labels) != len(scores):
		return nil, nil, errs.Invalidf("the classes have shape %v, and the scores %v", outputs[lifecycle.KeyClasses].Shape(), outputs[lifecycle.KeyScores].Shape())
	}
	return labels, scores, nil
}

func classifyOutput[T tf.Element](outputs tf.Tensors, key string, examples int) ([]T, error) {
	t := outputs[key]
	if t == nil {
		return nil, nil
	}
	if shape, want := t.Shape(), tf.DataTypeOf[T](); t.DataType() != want || len(shape) != 2 || shape[0] != int64(examples) {
		return nil, errs.Invalidf("the output %q is %v %v, and classify needs %v [%d classes]", key, t.DataType(), shape, want, examples)
	}
	return tf.ToSlice[T](t)
}
