package tf_test

import (
	"context"
	"fmt"
	"sync/atomic"

	"github.com/tflow-go/tflow/tf"
)

// runCounter counts the runs that succeed.
type runCounter struct{ succeeded atomic.Int64 }

func (c *runCounter) ObserveRun(tf.RunInfo) (tf.TraceParts, func(tf.RunResult)) {
	return 0, func(result tf.RunResult) {
		if result.Err == nil {
			c.succeeded.Add(1)
		}
	}
}

func ExampleRunObserver() {
	model, err := tf.LoadSavedModel("../testdata/models/affine", nil, nil)
	check(err)
	defer model.Close()
	counter := &runCounter{}
	check(model.Session.AddObserver(counter))

	predict, err := model.Func("")
	check(err)
	x, err := tf.FromSlice([]float32{1}, 1)
	check(err)
	defer x.Close()
	for range 3 {
		out, err := predict.Call(context.Background(), tf.Tensors{"x": x})
		check(err)
		out.Close()
	}
	fmt.Println(counter.succeeded.Load())
	// Output: 3
}

func ExampleRegisterGradient() {
	// Let gradients pass through Rint unchanged, as training a quantized model needs.
	err := tf.RegisterGradient("Rint", func(_ *tf.Graph, _ string, _ *tf.Operation, grads []tf.Output) ([]tf.Output, error) {
		return grads, nil
	})
	check(err)

	g := tf.NewGraph()
	defer g.Close()
	value, err := tf.Scalar(float32(2.3))
	check(err)
	defer value.Close()
	x, err := g.AddOperation(tf.OpSpec{Type: "Const", Name: "x", Attrs: map[string]any{"dtype": tf.Float, "value": value}})
	check(err)
	y, err := g.AddOperation(tf.OpSpec{Type: "Rint", Name: "y", Input: []tf.Input{x.Output(0)}})
	check(err)
	gradients, err := g.AddGradients("", []tf.Output{y.Output(0)}, []tf.Output{x.Output(0)}, nil)
	check(err)

	session, err := tf.NewSession(g, nil)
	check(err)
	defer session.Close()
	results, err := session.Run(nil, gradients, nil)
	check(err)
	defer results[0].Close()
	fmt.Println(results[0].Value())
	// Output: 1
}
