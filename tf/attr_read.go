package tf

import (
	"google.golang.org/protobuf/proto"

	"github.com/tflow-go/tflow/internal/native/capi"
	"github.com/tflow-go/tflow/third_party/tfpb"
)

// emptyLists gives an empty list the Go type of its declaration.
var emptyLists = map[string]any{
	"list(string)": []string(nil),
	"list(int)":    []int64(nil),
	"list(float)":  []float32(nil),
	"list(bool)":   []bool(nil),
	"list(type)":   []DataType(nil),
	"list(shape)":  []Shape(nil),
	"list(tensor)": []*Tensor(nil),
	"list(func)":   []*tfpb.NameAttrList(nil),
}

func parseAttr(serialized []byte, declaredType func() string) (any, error) {
	attr := &tfpb.AttrValue{}
	if err := proto.Unmarshal(serialized, attr); err != nil {
		return nil, err
	}
	switch v := attr.GetValue().(type) {
	case *tfpb.AttrValue_S:
		return string(v.S), nil
	case *tfpb.AttrValue_I:
		return v.I, nil
	case *tfpb.AttrValue_F:
		return v.F, nil
	case *tfpb.AttrValue_B:
		return v.B, nil
	case *tfpb.AttrValue_Type:
		return DataType(v.Type), nil
	case *tfpb.AttrValue_Shape:
		return shapeFromProto(v.Shape), nil
	case *tfpb.AttrValue_Tensor:
		return TensorFromProto(v.Tensor)
	case *tfpb.AttrValue_Func:
		return v.Func, nil
	case *tfpb.AttrValue_Placeholder:
		return attr, nil
	}
	return parseList(attr.GetList(), declaredType)
}

func parseList(list *tfpb.AttrValue_ListValue, declaredType func() string) (any, error) {
	switch {
	case len(list.GetS()) > 0:
		return mapSlice(list.S, func(s []byte) string { return string(s) }), nil
	case len(list.GetI()) > 0:
		return list.I, nil
	case len(list.GetF()) > 0:
		return list.F, nil
	case len(list.GetB()) > 0:
		return list.B, nil
	case len(list.GetType()) > 0:
		return castSlice[DataType](list.Type), nil
	case len(list.GetShape()) > 0:
		return mapSlice(list.Shape, shapeFromProto), nil
	case len(list.GetFunc()) > 0:
		return list.Func, nil
	case len(list.GetTensor()) > 0:
		tensors, err := tryMapSlice(list.Tensor, TensorFromProto)
		if err != nil {
			closeAll(tensors)
		}
		return tensors, err
	}
	return emptyLists[declaredType()], nil
}

func declaredAttrType(native capi.Graph, opType, name string) string {
	def, _ := opDef(native, opType)
	for _, attr := range def.GetAttr() {
		if attr.GetName() == name {
			return attr.GetType()
		}
	}
	return ""
}
