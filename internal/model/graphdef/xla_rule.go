package graphdef

import (
	"slices"

	"github.com/tflow-go/tflow/third_party/tfpb"
)

// IsFloat reports whether dtype is one of the floating-point types that arithmetic is done in.
func IsFloat(dtype tfpb.DataType) bool {
	return slices.Contains(floats, dtype) || dtype == tfpb.DataType_DT_HALF || dtype == tfpb.DataType_DT_BFLOAT16
}

// XLARule returns the rule of n's op, with only the guards and the class that apply to n's types.
func (m *Model) XLARule(n *Node) XLARule {
	rule := m.XLARuleOf(n.Type())
	from := n.Attr("T").GetType()
	if n.Is("Cast") {
		from = n.Attr("SrcT").GetType()
		switch to := n.Attr("DstT").GetType(); {
		case !IsFloat(from), IsFloat(to):
			rule.Guards, rule.Arithmetic = 0, Copies
		case to == dtBool:
			rule.Guards &^= FitsInteger
		}
	}
	if !IsFloat(from) {
		rule.Guards &= NonZeroDivisor | IndicesInRange
	}
	return rule
}

// covers returns an error unless the rule holds for n's types and attributes.
func (r XLARule) covers(n *Node) error {
	if err := checkNoStrings(n); err != nil {
		return err
	}
	if len(r.Types) == 0 || r.accepts != nil && !r.accepts(n) {
		return unsupportedf("XLA may skip the op %s, or compute it otherwise", n.Type())
	}
	for _, attr := range []string{"T", "dtype", "Tparams", "SrcT", "DstT", "element_dtype"} {
		for _, dtype := range append(slices.Clone(n.Attr(attr).GetList().GetType()), n.Attr(attr).GetType()) {
			passesHandle := n.Is("Identity", "IdentityN") && (dtype == tfpb.DataType_DT_RESOURCE || dtype == tfpb.DataType_DT_VARIANT)
			if dtype != tfpb.DataType_DT_INVALID && !slices.Contains(r.Types, dtype) && !passesHandle {
				return unsupportedf("XLA may compute %s otherwise on %v", n.Type(), dtype)
			}
		}
	}
	return nil
}

func checkNoStrings(n *Node) error {
	var dtypes []tfpb.DataType
	for i := range n.Inputs {
		dtypes = append(dtypes, n.InputType(i))
	}
	for i := range n.NumOutputs() {
		dtypes = append(dtypes, n.Output(i).DType())
	}
	if slices.Contains(dtypes, tfpb.DataType_DT_STRING) {
		return unsupportedf("XLA has no strings, which %s uses", n.Type())
	}
	return nil
}

// InputType returns the type of an input's elements. It also serves where the input is an argument of a body.
func (n *Node) InputType(index int) tfpb.DataType {
	switch arg, place := n.ArgAt(n.Def.GetInputArg(), index); {
	case arg.GetTypeListAttr() != "":
		return n.Attr(arg.GetTypeListAttr()).GetList().GetType()[place]
	case arg.GetTypeAttr() != "":
		return n.Attr(arg.GetTypeAttr()).GetType()
	default:
		return arg.GetType()
	}
}
