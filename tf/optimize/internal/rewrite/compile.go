package rewrite

import (
	"slices"
	"strconv"

	"github.com/tflow-go/tflow/internal/model/graphdef"
	"github.com/tflow-go/tflow/internal/tuning"
	"github.com/tflow-go/tflow/third_party/tfpb"
)

// Compile adds a second way to compute the signature, as one call that XLA
// compiles, for calls with one of those sets of shapes, which are by
// the inputs' keys. It returns the call's tensor for each of the signature's outputs.
//
// It fails unless the time of a call, and what XLA compiles for it, depend on
// the inputs' shapes alone. Indices are checked, since XLA would clamp them:
// if one is out of range, the run fails with [tuning.Declined].
func (g *Graph) Compile(shapes []map[string][]int64) (compiled map[string]string, err error) {
	if g.verbatim {
		return nil, unsupportedf("it has TF1's control flow")
	}
	b := g.newBuilder()
	function, inputs := g.asFunction(b)
	signature := function.Def.Signature
	for _, arg := range slices.Concat(signature.InputArg, signature.OutputArg) {
		if arg.GetType() == tfpb.DataType_DT_STRING {
			return nil, unsupportedf("XLA has no strings")
		}
	}
	gathers, err := g.CheckCompilable(function)
	if err != nil {
		return nil, err
	}
	if len(gathers) > 0 {
		function.Results = append(function.Results, b.indicesFit(gathers))
		signature.OutputArg = append(signature.OutputArg, &tfpb.OpDef_ArgDef{Name: "indices_fit", Type: tfpb.DataType_DT_BOOL})
	}
	inputs = g.stackInputs(b, function, inputs, g.byTensor(shapes))
	mustCompile := &tfpb.AttrValue{Value: &tfpb.AttrValue_B{B: true}}
	function.Def.Attr = attrs{"_XlaMustCompile": mustCompile}
	name := g.prefix + "/xla"
	call := g.add(name, "StatefulPartitionedCall", attrs{
		"f":   {Value: &tfpb.AttrValue_Func{Func: &tfpb.NameAttrList{Name: g.define("xla", function)}}},
		"Tin": argTypes(signature.InputArg), "Tout": argTypes(signature.OutputArg),
		"_XlaMustCompile": mustCompile,
	}, inputs...)
	compiled = map[string]string{}
	for i, result := range g.results {
		output := call.Output(i)
		if i == 0 && len(gathers) > 0 {
			declined := g.constant(name+"/declined", &tfpb.TensorProto{
				Dtype: tfpb.DataType_DT_STRING, TensorShape: shapeOf(), StringVal: [][]byte{[]byte(tuning.Declined)},
			})
			check := g.add(name+"/check", "Assert", attrs{"T": typesAttr(tfpb.DataType_DT_STRING)}, call.Output(len(g.results)), declined)
			output = g.materialize(name+"/checked", value{output, []*graphdef.Node{check}}, result.DType())
		}
		if g.compiled = append(g.compiled, output); compiled[tensorName(result)] == "" {
			compiled[tensorName(result)] = tensorName(output)
		}
	}
	return compiled, g.err
}

func argTypes(args []*tfpb.OpDef_ArgDef) *tfpb.AttrValue {
	dtypes := make([]tfpb.DataType, len(args))
	for i, arg := range args {
		dtypes[i] = arg.GetType()
	}
	return typesAttr(dtypes...)
}

// asFunction copies the graph into a body, and returns the original's tensors that are its arguments.
func (g *Graph) asFunction(b *builder) (function *graphdef.Body, inputs []graphdef.Port) {
	signature := &tfpb.OpDef{}
	function = &graphdef.Body{Def: &tfpb.FunctionDef{Signature: signature}}
	args, copies := map[graphdef.Port]*graphdef.Node{}, map[*graphdef.Node]*graphdef.Node{}
	for _, n := range g.needed(nodesOf(g.results)) {
		clone := g.relinked(n, copies)
		clone.Name = b.unique(n.Name)
		for i, input := range n.Inputs {
			if !g.shared[input.Node] {
				continue
			}
			if args[input] == nil {
				args[input] = &graphdef.Node{Name: "argument_" + strconv.Itoa(len(inputs))}
				function.Args, inputs = append(function.Args, args[input]), append(inputs, input)
				signature.InputArg = append(signature.InputArg, &tfpb.OpDef_ArgDef{Name: args[input].Name, Type: input.DType()})
			}
			clone.Inputs[i] = args[input].Out()
		}
		g.keepFunctional(clone)
		copies[n], function.Nodes = clone, append(function.Nodes, clone)
	}
	for i, result := range g.results {
		function.Results = append(function.Results, copies[result.Node].Output(result.Index))
		signature.OutputArg = append(signature.OutputArg, &tfpb.OpDef_ArgDef{Name: "result_" + strconv.Itoa(i), Type: result.DType()})
	}
	return function, inputs
}

// indicesFit returns a scalar that says whether every index of the gathers is in range.
func (b *builder) indicesFit(gathers []*graphdef.Node) graphdef.Port {
	const name = "indices_fit/step"
	wide, narrow, boolean := typeAttr(tfpb.DataType_DT_INT64), typeAttr(tfpb.DataType_DT_INT32), typeAttr(tfpb.DataType_DT_BOOL)
	op := func(opType string, attrs attrs, inputs ...graphdef.Port) graphdef.Port {
		return b.add(name, opType, attrs, inputs...).Out()
	}
	zero, one, flat := b.constant(name, int32s(shapeOf(), 0)), b.constant(name, int32s(shapeOf(1), 1)), b.constant(name, int32s(shapeOf(1), -1))
	lowest := op("Cast", attrs{"SrcT": narrow, "DstT": wide}, zero)
	var fits []graphdef.Port
	for _, gather := range gathers {
		var shape graphdef.Port
		axis := zero
		if gather.Is("ResourceGather") {
			shape = op("VariableShape", attrs{"out_type": wide}, gather.Inputs[0])
			axis = b.constant(name, int32s(shapeOf(), int32(gather.Attr("batch_dims").GetI())))
		} else {
			shape = op("Shape", attrs{"T": gather.Attr("Tparams"), "out_type": wide}, gather.Inputs[0])
		}
		if gather.Is("GatherV2") {
			axis = op("Cast", attrs{"SrcT": gather.Attr("Taxis"), "DstT": narrow}, gather.Inputs[2])
		}
		axis = op("Reshape", attrs{"T": narrow}, axis, flat)
		limit := op("StridedSlice", attrs{"T": wide, "Index": narrow, "shrink_axis_mask": intAttr(1)}, shape, axis, axis, one)
		indices := op("Cast", attrs{"SrcT": gather.Attr("Tindices"), "DstT": wide}, gather.Inputs[1])
		fit := op("LogicalAnd", nil, op("GreaterEqual", attrs{"T": wide}, indices, lowest), op("Less", attrs{"T": wide}, indices, limit))
		fits = append(fits, op("Reshape", attrs{"T": boolean}, fit, flat))
	}
	all := fits[0]
	if len(fits) > 1 {
		all = op("ConcatV2", attrs{"T": boolean, "N": intAttr(len(fits))}, append(fits, zero)...)
	}
	return op("All", nil, all, zero)
}
