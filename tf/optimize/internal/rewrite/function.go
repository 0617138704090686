package rewrite

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/tflow-go/tflow/internal/model/graphdef"
	"github.com/tflow-go/tflow/third_party/tfpb"
)

// apiAttrs let Grappler exchange a function for another, which a changed copy no longer matches.
var apiAttrs = []string{"api_implements", "api_preferred_device", "forward_function_name", "backward_function_name"}

// retype makes a node that passes handles on take frozen values in their place.
func (b *builder) retype(n *graphdef.Node) {
	n.Attrs, n.FullType = without(n.Attrs, "_output_shapes", "_read_only_resource_inputs"), nil
	frozen := make([]*tfpb.TensorProto, len(n.Inputs))
	outputs := map[int]*tfpb.TensorProto{}
	for i, input := range n.Inputs {
		if frozen[i] = b.frozen[input]; frozen[i] != nil {
			for _, index := range b.HandleOutputs(graphdef.User{Node: n, Input: i}) {
				outputs[index] = frozen[i]
			}
		}
	}
	for i, value := range frozen {
		if value != nil {
			setType(n, n.Def.GetInputArg(), i, value)
		}
	}
	for index, value := range outputs {
		b.frozen[n.Output(index)] = value
		setType(n, n.Def.GetOutputArg(), index, value)
		if shapes := n.Attrs["output_shapes"]; index < len(shapes.GetList().GetShape()) {
			n.Attrs["output_shapes"] = proto.CloneOf(shapes)
			n.Attrs["output_shapes"].GetList().Shape[index] = value.GetTensorShape()
		}
	}
	if b.CallKindOf(n) == graphdef.Branch {
		frozen = frozen[1:]
	}
	b.replaceCallees(n, func(name string) string { return b.specialize(name, frozen) })
}

// replaceCallees points n to other functions. It needs n to have a map of attributes of its own.
func (m *Model) replaceCallees(n *graphdef.Node, replace func(name string) string) {
	if m.FunctionDef(n.Type()) != nil {
		n.Def = m.FunctionDef(replace(n.Type())).GetSignature()
	}
	for _, key := range slices.Sorted(maps.Keys(n.Attrs)) {
		if attr := n.Attrs[key]; attr.GetFunc() == nil && len(attr.GetList().GetFunc()) == 0 {
			continue
		}
		n.Attrs[key] = proto.CloneOf(n.Attrs[key])
		for _, f := range append(slices.Clone(n.Attrs[key].GetList().GetFunc()), n.Attrs[key].GetFunc()) {
			if f != nil {
				f.Name = replace(f.Name)
			}
		}
	}
}

// setType gives the input or output of that index the value's dtype.
func setType(n *graphdef.Node, args []*tfpb.OpDef_ArgDef, index int, value *tfpb.TensorProto) {
	switch arg, place := n.ArgAt(args, index); {
	case arg.GetTypeAttr() != "":
		n.Attrs[arg.GetTypeAttr()] = typeAttr(value.GetDtype())
	case arg.GetTypeListAttr() != "":
		dtypes := slices.Clone(n.Attr(arg.GetTypeListAttr()).GetList().GetType())
		dtypes[place] = value.GetDtype()
		n.Attrs[arg.GetTypeListAttr()] = typesAttr(dtypes...)
	}
}

// specialize names a copy of a function that takes values for its frozen arguments.
func (r *rewriter) specialize(name string, frozen []*tfpb.TensorProto) string {
	key, from := name, r.Function(name)
	for _, value := range frozen {
		key += fmt.Sprint(" ", value.GetDtype(), value.GetTensorShape().GetDim())
	}
	if made, ok := r.specialized[key]; ok {
		return made
	}
	if !from.IsPlain() || len(from.Args) != len(frozen) {
		r.fail(unsupportedf("function %q does not take the arguments that it is given", name))
		return name
	}
	def := &tfpb.FunctionDef{
		Signature: proto.CloneOf(from.Def.GetSignature()), ArgAttr: map[uint32]*tfpb.FunctionDef_ArgAttrs{},
		Attr: without(without(from.Def.GetAttr(), apiAttrs...), "_input_shapes"),
	}
	b, to := r.newBuilder(), &graphdef.Body{Def: def, HasFrames: from.HasFrames}
	b.verbatim = from.HasFrames
	var args []value
	for i, arg := range def.Signature.InputArg {
		to.Args = append(to.Args, &graphdef.Node{Name: b.unique(arg.GetName())})
		args = append(args, value{Port: to.Args[i].Out()})
		if frozen[i] != nil {
			b.frozen[args[i].Port] = frozen[i]
			def.Signature.InputArg[i] = &tfpb.OpDef_ArgDef{Name: arg.GetName(), Type: frozen[i].GetDtype()}
		} else if attrs := from.Def.GetArgAttr()[uint32(i)]; attrs != nil {
			def.ArgAttr[uint32(i)] = attrs
		}
	}
	results, effects := (&copier{builder: b, from: from}).copyBody(args)
	for i, result := range results {
		arg := def.Signature.OutputArg[i]
		if value := b.frozen[result.Port]; value != nil {
			arg = &tfpb.OpDef_ArgDef{Name: arg.GetName(), Type: value.GetDtype()}
			def.Signature.OutputArg[i] = arg
		}
		if len(result.after) > 0 {
			result.Port = b.materialize("result", result, arg.GetType())
		}
		to.Results = append(to.Results, result.Port)
	}
	to.Targets = effects
	r.specialized[key] = r.define(name, to)
	return r.specialized[key]
}

// define completes and registers a function, whose def has its arguments, and returns its name.
func (r *rewriter) define(stem string, b *graphdef.Body) string {
	def := b.Def
	r.defined++
	b.Name = fmt.Sprintf("%s_%d_%s", r.prefix, r.defined, strings.TrimLeft(stem, "_"))
	b.Nodes = r.needed(append(nodesOf(b.Results), b.Targets...))
	def.Signature.Name, def.Signature.ControlOutput = b.Name, nil
	def.Signature.IsStateful = slices.ContainsFunc(b.Nodes, r.IsStateful)
	def.Ret, def.ControlRet = map[string]string{}, map[string]string{}
	for _, n := range b.Nodes {
		def.NodeDef = append(def.NodeDef, r.nodeDef(n, nameInFunction))
	}
	for i, result := range b.Results {
		def.Ret[def.Signature.OutputArg[i].GetName()] = nameInFunction(result)
	}
	for _, target := range b.Targets {
		def.Signature.ControlOutput = append(def.Signature.ControlOutput, target.Name)
		def.ControlRet[target.Name] = target.Name
	}
	r.AddFunction(b)
	r.added = append(r.added, def)
	return b.Name
}

// nameInFunction names a port as a function's body does.
func nameInFunction(p graphdef.Port) string {
	if p.Node.Def == nil {
		return p.Node.Name
	}
	arg, place := p.Arg()
	return p.Node.Name + ":" + arg.GetName() + ":" + strconv.Itoa(place)
}
