package tf

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"sync"

	"google.golang.org/protobuf/proto"

	"github.com/tflow-go/tflow/internal/native/capi"
	"github.com/tflow-go/tflow/internal/status"
	"github.com/tflow-go/tflow/third_party/tfpb"
)

// maxEagerOutputs bounds what an attribute such as num_split can make an op allocate.
const maxEagerOutputs = 1 << 20

// spec checks the op against its definition, which eager TensorFlow trusts its
// caller to do, and returns it with its inputs flattened.
func (op *EagerOp) spec() (*capi.EagerSpec, TensorHandles, error) {
	if err := checkText("type or device", op.Type, op.Device); err != nil {
		return nil, nil, err
	}
	def, err := registeredOp(op.Type)
	if err != nil {
		return nil, nil, err
	}
	if slices.ContainsFunc(slices.Concat(def.GetInputArg(), def.GetOutputArg()), (*tfpb.OpDef_ArgDef).GetIsRef) {
		return nil, nil, status.Errorf(Unimplemented, "it works on reference tensors, which exist only in graphs")
	}
	attrs := eagerAttrs{}
	for name, value := range op.Attrs {
		if attrs[name], err = attrProto(value); err != nil {
			return nil, nil, status.Wrapf(err, "attribute %q", name)
		}
	}
	inputs, err := attrs.inferFrom(def.GetInputArg(), op.Input)
	if err != nil {
		return nil, nil, err
	}
	if err := attrs.complete(def.GetAttr()); err != nil {
		return nil, nil, err
	}
	spec := &capi.EagerSpec{Type: op.Type, Device: op.Device, Attrs: map[string][]byte{}}
	for name, value := range attrs {
		if spec.Attrs[name], err = serializeAttr(name, value); err != nil {
			return nil, nil, status.Wrapf(err, "attribute %q", name)
		}
	}
	spec.NumOutputs, err = attrs.countOutputs(def.GetOutputArg())
	return spec, inputs, err
}

var registeredOps sync.Map

// registeredOp returns the definition of an op type.
func registeredOp(opType string) (*tfpb.OpDef, error) {
	if def, ok := registeredOps.Load(opType); ok {
		return def.(*tfpb.OpDef), nil
	}
	if _, err := capi.Load(); err != nil {
		return nil, err
	}
	empty := capi.NewGraph()
	defer empty.Delete()
	def, err := opDef(empty, opType)
	if err == nil {
		registeredOps.Store(opType, def)
	}
	return def, err
}

type eagerAttrs map[string]*tfpb.AttrValue

// inferFrom sets the attributes that the inputs imply.
func (attrs eagerAttrs) inferFrom(args []*tfpb.OpDef_ArgDef, inputs []EagerInput) (flat TensorHandles, err error) {
	if len(inputs) != len(args) {
		return nil, invalidf("got %d inputs, but it takes %q", len(inputs), mapSlice(args, (*tfpb.OpDef_ArgDef).GetName))
	}
	for i, arg := range args {
		handles, isList := inputs[i].(TensorHandles)
		if !isList {
			single, _ := inputs[i].(*TensorHandle)
			handles = TensorHandles{single}
		}
		if err := attrs.inferFromArg(arg, handles, isList); err != nil {
			return nil, status.Wrapf(err, "input %q", arg.GetName())
		}
		flat = append(flat, handles...)
	}
	return flat, nil
}

func (attrs eagerAttrs) inferFromArg(arg *tfpb.OpDef_ArgDef, handles TensorHandles, isList bool) error {
	switch wantsList := arg.GetNumberAttr() != "" || arg.GetTypeListAttr() != ""; {
	case slices.Contains(handles, nil):
		return invalidf("the tensor handle is nil")
	case wantsList && !isList:
		return invalidf("it takes TensorHandles, not one handle")
	case isList && !wantsList:
		return invalidf("it takes one handle, not TensorHandles")
	}
	dtypes := mapSlice(handles, (*TensorHandle).DataType)
	for _, dt := range dtypes {
		if fixed := DataType(arg.GetType()); fixed != 0 && dt != fixed {
			return invalidf("got %v, but it takes %v", dt, fixed)
		}
		if err := attrs.imply(arg.GetTypeAttr(), dt); err != nil {
			return err
		}
	}
	return cmp.Or(attrs.imply(arg.GetTypeListAttr(), dtypes), attrs.imply(arg.GetNumberAttr(), len(handles)))
}

func (attrs eagerAttrs) imply(name string, value any) error {
	if name == "" {
		return nil
	}
	implied, err := attrProto(value)
	if earlier, ok := attrs[name]; ok && !proto.Equal(earlier, implied) {
		return invalidf("it needs attribute %q to be %v, which Attrs or an earlier input set otherwise", name, value)
	}
	attrs[name] = implied
	return err
}

// complete adds the defaults, and refuses attributes that are missing, unknown or too small.
func (attrs eagerAttrs) complete(defs []*tfpb.OpDef_AttrDef) error {
	names := mapSlice(defs, (*tfpb.OpDef_AttrDef).GetName)
	for _, name := range slices.Sorted(maps.Keys(attrs)) {
		if !strings.HasPrefix(name, "_") && !slices.Contains(names, name) {
			return invalidf("there is no attribute %q; the attributes are %q", name, names)
		}
	}
	for _, def := range defs {
		value := cmp.Or(attrs[def.GetName()], def.GetDefaultValue())
		switch {
		case value == nil:
			return invalidf("attribute %q, of type %s, is missing", def.GetName(), def.GetType())
		case def.GetType() == "int" && def.GetHasMinimum() && value.GetI() < def.GetMinimum():
			return invalidf("attribute %q must be an integer of at least %d", def.GetName(), def.GetMinimum())
		}
		attrs[def.GetName()] = value
	}
	return nil
}

func (attrs eagerAttrs) countOutputs(args []*tfpb.OpDef_ArgDef) (count int, err error) {
	for _, arg := range args {
		length := int64(1)
		if name := arg.GetNumberAttr(); name != "" {
			length = attrs[name].GetI()
		} else if name := arg.GetTypeListAttr(); name != "" {
			length = int64(len(attrs[name].GetList().GetType()))
		}
		if length < 0 || length > maxEagerOutputs {
			return 0, invalidf("output %q would have %d tensors, and the limit is %d", arg.GetName(), length, maxEagerOutputs)
		}
		count += int(length)
	}
	return count, nil
}
