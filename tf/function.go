package tf

import (
	"regexp"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/tflow-go/tflow/internal/native/capi"
	"github.com/tflow-go/tflow/third_party/tfpb"
)

// Function is a computation that operations can call, such as the body of a
// loop. It serves as an attribute in [OpSpec] and [EagerOp], and runs by
// [Context.Call]. It never changes, holds no native memory and needs no Close.
// Package op builds one from a Go closure.
//
// A SavedModel's signature is a [Func], not a Function.
type Function struct {
	name            string
	inputs, outputs []DataType
	shapes          []Shape
	captures        []Output
	stateful        bool
	// library holds the functions that this one calls, then itself.
	library []functionDef
}

// A functionDef is a serialized FunctionDef, with its name.
type functionDef struct {
	name       string
	serialized []byte
}

var noFunction Function

// orNone lets the methods of a nil Function return zero values.
func (f *Function) orNone() *Function {
	if f == nil {
		return &noFunction
	}
	return f
}

// Name returns the function's name in a graph's library, which ends with a hash of its body.
func (f *Function) Name() string { return f.orNone().name }

// InputTypes returns the dtype of each argument, those of [Function.Captures] included.
func (f *Function) InputTypes() []DataType { return slices.Clone(f.orNone().inputs) }

// OutputTypes returns the dtype of each result.
func (f *Function) OutputTypes() []DataType { return slices.Clone(f.orNone().outputs) }

// OutputShapes returns what was inferred of each result's shape.
func (f *Function) OutputShapes() []Shape { return slices.Clone(f.orNone().shapes) }

// Captures returns the outputs of the enclosing graph that the body reads. A
// call passes them after the declared arguments.
func (f *Function) Captures() []Output { return slices.Clone(f.orNone().captures) }

// IsStateful reports whether the body has an operation with state or side effects.
func (f *Function) IsStateful() bool { return f.orNone().stateful }

// reference returns the value of an attribute that names f.
func (f *Function) reference() (*tfpb.NameAttrList, error) {
	if f.Name() == "" {
		return nil, invalidf("the function is nil")
	}
	return &tfpb.NameAttrList{Name: f.name}, nil
}

// addFunctionsOf calls add for each function that the attributes hold, and for the functions that those call.
func addFunctionsOf(attrs map[string]any, add func(name string, def []byte) error) error {
	for _, value := range attrs {
		functions, _ := value.([]*Function)
		if f, ok := value.(*Function); ok {
			functions = []*Function{f}
		}
		for _, f := range functions {
			for _, def := range f.orNone().library {
				if err := add(def.name, def.serialized); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

var validFunctionName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)

// ToFunction turns the whole graph into a function. Each of inputs is a
// placeholder of the graph, or an output of an enclosing one (see
// [Graph.NewFunctionGraph]); other captured outputs follow them as arguments.
//
// Every stateful operation runs in each call, whether or not a result needs it,
// ordered only by its data and control dependencies.
func (g *Graph) ToFunction(name string, inputs, outputs []Output) (*Function, error) {
	f, err := g.toFunction(name, inputs, outputs)
	return f, fail("make function "+name, err)
}

func (g *Graph) toFunction(name string, inputs, outputs []Output) (*Function, error) {
	if !validFunctionName.MatchString(name) {
		return nil, invalidf("a function's name holds letters, digits and '_', and starts with no digit")
	}
	if err := capi.Require(capi.Functions); err != nil {
		return nil, err
	}
	inputs, err := tryMapSlice(inputs, g.capture)
	if err != nil {
		return nil, err
	}
	if outputs, err = tryMapSlice(outputs, g.capture); err != nil {
		return nil, err
	}
	f := &Function{outputs: mapSlice(outputs, Output.DataType), shapes: mapSlice(outputs, Output.Shape)}
	declared := setOf(inputs)
	for _, c := range g.captured() {
		if !declared[c.inner] {
			inputs, f.captures = append(inputs, c.inner), append(f.captures, c.outer)
		}
	}
	f.inputs = mapSlice(inputs, Output.DataType)
	if err := g.use(func(native capi.Graph) error { return f.define(g, native, name, inputs, outputs) }); err != nil {
		return nil, err
	}
	return f, nil
}

// define has TensorFlow convert the graph, and stores the result and the functions that it calls in f. It is called inside g.use.
func (f *Function) define(g *Graph, native capi.Graph, name string, inputs, outputs []Output) error {
	inputPorts, err := g.ports("input", inputs)
	if err != nil {
		return err
	}
	outputPorts, err := g.ports("output", outputs)
	if err != nil {
		return err
	}
	effects, err := sideEffects(native, inputPorts)
	if err != nil {
		return err
	}
	serialized, err := native.ToFunction(name, inputPorts, outputPorts, effects)
	if err != nil {
		return err
	}
	def := &tfpb.FunctionDef{}
	if err := proto.Unmarshal(serialized, def); err != nil {
		return err
	}
	if f.library, err = libraryOf(native); err != nil {
		return err
	}
	f.name, f.stateful = def.GetSignature().GetName(), def.GetSignature().GetIsStateful()
	f.library = append(f.library, functionDef{f.name, serialized})
	return nil
}

// sideEffects returns the graph's stateful operations, and checks that inputs are its placeholders.
func sideEffects(native capi.Graph, inputs []capi.Port) (effects []capi.Operation, err error) {
	isInput := map[capi.Operation]bool{}
	for _, input := range inputs {
		if !isPlaceholder(input.Op.Type()) || isInput[input.Op] {
			return nil, invalidf("input %q is not a placeholder, or is listed twice", input.Op.Name())
		}
		isInput[input.Op] = true
	}
	stateful := map[string]bool{}
	for _, op := range native.Operations() {
		opType := op.Type()
		if isPlaceholder(opType) && !isInput[op] {
			return nil, invalidf("placeholder %q is not among the inputs", op.Name())
		}
		if _, known := stateful[opType]; !known {
			def, err := opDef(native, opType)
			if err != nil {
				return nil, err
			}
			stateful[opType] = def.GetIsStateful()
		}
		if stateful[opType] {
			effects = append(effects, op)
		}
	}
	return effects, nil
}

func isPlaceholder(opType string) bool { return strings.TrimSuffix(opType, "V2") == "Placeholder" }

// libraryOf returns the functions in the graph's library.
func libraryOf(native capi.Graph) ([]functionDef, error) {
	serialized, err := native.GraphDef()
	if err != nil {
		return nil, err
	}
	graph := &tfpb.GraphDef{}
	if err := proto.Unmarshal(serialized, graph); err != nil {
		return nil, err
	}
	return tryMapSlice(graph.GetLibrary().GetFunction(), func(def *tfpb.FunctionDef) (functionDef, error) {
		serialized, err := proto.Marshal(def)
		return functionDef{def.GetSignature().GetName(), serialized}, err
	})
}
