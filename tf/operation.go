package tf

import (
	"fmt"
	"strconv"

	"github.com/tflow-go/tflow/internal/native/capi"
)

// Operation is a node of a [Graph]. A graph returns the same *Operation for a
// node every time. On a nil Operation, methods return zero values or an error.
type Operation struct {
	graph                 *Graph
	native                capi.Operation
	self                  *Operation // survives the copies that Graph.Operations makes
	name, opType          string
	numInputs, numOutputs int
}

var noOperation Operation

func (op *Operation) orNone() *Operation {
	if op == nil {
		return &noOperation
	}
	return op
}

// Name returns the operation's name in its graph.
func (op *Operation) Name() string { return op.orNone().name }

// Type returns the op's name in TensorFlow's registry, such as "MatMul".
func (op *Operation) Type() string { return op.orNone().opType }

// Graph returns the graph that the operation is in.
func (op *Operation) Graph() *Graph { return op.orNone().graph }

// NumInputs returns the number of tensors that the operation reads.
func (op *Operation) NumInputs() int { return op.orNone().numInputs }

// NumOutputs returns the number of tensors that the operation produces.
func (op *Operation) NumOutputs() int { return op.orNone().numOutputs }

// Output returns the operation's output i.
func (op *Operation) Output(i int) Output { return Output{op.orNone().self, i} }

// Inputs returns the tensors that the operation reads.
func (op *Operation) Inputs() []Output {
	return ask(op.orNone().graph, func(capi.Graph) []Output {
		inputs := make([]Output, op.numInputs)
		for i := range inputs {
			inputs[i] = op.graph.output(capi.Port{Op: op.native, Index: int32(i)}.Producer())
		}
		return inputs
	})
}

// ControlInputs returns the operations that must finish before this one starts, in no set order.
func (op *Operation) ControlInputs() []*Operation {
	return ask(op.orNone().graph, func(capi.Graph) []*Operation { return mapSlice(op.native.ControlInputs(), op.graph.operation) })
}

// Device returns the device that the operation asked for, or "".
func (op *Operation) Device() string {
	return ask(op.orNone().graph, func(capi.Graph) string { return op.native.Device() })
}

// OutputListSize returns how many tensors the op's named result has.
func (op *Operation) OutputListSize(output string) (size int, err error) {
	err = op.use(output, func(capi.Graph) (err error) {
		size, err = op.native.OutputListLength(output)
		return err
	})
	return size, fail("output list size", err)
}

// Attr returns an attribute's value, as one of the types of [OpSpec].Attrs. A
// function is a *tfpb.NameAttrList. Tensors are the caller's to close.
func (op *Operation) Attr(name string) (value any, err error) {
	err = op.use(name, func(native capi.Graph) error {
		serialized, err := op.native.Attr(name)
		if err != nil {
			return err
		}
		value, err = parseAttr(serialized, func() string { return declaredAttrType(native, op.opType, name) })
		return err
	})
	if err != nil {
		return nil, fail(fmt.Sprintf("attribute %q", name), err)
	}
	return value, nil
}

// use is Graph.use for a question about one of the operation's named parts.
func (op *Operation) use(part string, f func(capi.Graph) error) error {
	if op.orNone().graph == nil {
		return invalidf("the operation is nil")
	}
	if err := checkText("name", part); err != nil {
		return err
	}
	return op.graph.use(f)
}

// Output is one of the tensors that an operation produces. It is comparable.
// For an output that does not exist, methods return zero values.
type Output struct {
	// Op produces the tensor.
	Op *Operation
	// Index says which of Op's outputs this is.
	Index int
}

func (p Output) exists() bool { return p.Index >= 0 && p.Index < p.Op.NumOutputs() }

func (p Output) port() capi.Port { return capi.Port{Op: p.Op.native, Index: int32(p.Index)} }

// graph returns nil, which answers nothing, for an output that does not exist.
func (p Output) graph() *Graph {
	if !p.exists() {
		return nil
	}
	return p.Op.graph
}

// String returns the tensor's name in its graph, as in "MatMul:0".
func (p Output) String() string { return p.Op.Name() + ":" + strconv.Itoa(p.Index) }

// DataType returns the type of the tensor's elements.
func (p Output) DataType() DataType {
	return ask(p.graph(), func(capi.Graph) DataType { return DataType(p.port().OutputType()) })
}

// Shape returns what the graph can infer of the tensor's shape.
func (p Output) Shape() Shape {
	return ask(p.graph(), func(native capi.Graph) Shape { return inferredShape(native, p.port()) })
}

func inferredShape(native capi.Graph, port capi.Port) Shape {
	if dims, known := native.Shape(port); known {
		return Shape{dims}
	}
	return Shape{}
}

// Consumers returns the inputs that read the tensor.
func (p Output) Consumers() []Consumer {
	return ask(p.graph(), func(capi.Graph) []Consumer {
		return mapSlice(p.port().Consumers(), func(port capi.Port) Consumer { return Consumer(p.Op.graph.output(port)) })
	})
}

// Consumer is one of the inputs of an operation. For an input that does not
// exist, methods return zero values.
type Consumer struct {
	// Op reads the tensor.
	Op *Operation
	// Index says which of Op's inputs this is.
	Index int
}

func (p Consumer) graph() *Graph {
	if p.Index < 0 || p.Index >= p.Op.NumInputs() {
		return nil
	}
	return p.Op.graph
}

// DataType returns the type of elements that the input takes.
func (p Consumer) DataType() DataType {
	return ask(p.graph(), func(capi.Graph) DataType { return DataType(Output(p).port().InputType()) })
}

// Producer returns the output that the input reads.
func (p Consumer) Producer() Output {
	return ask(p.graph(), func(capi.Graph) Output { return p.Op.graph.output(Output(p).port().Producer()) })
}
