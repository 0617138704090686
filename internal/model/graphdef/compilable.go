package graphdef

import (
	"slices"

	"github.com/tflow-go/tflow/third_party/tfpb"
)

// CheckCompilable returns an error if XLA could not stand in for TensorFlow on b,
// whose arguments all vary. A compiled call cannot be stopped, makes none of
// TensorFlow's checks, and is compiled anew for each value of a size or an axis.
//
// It returns those of b's own gathers whose indices vary. XLA would clamp an
// index that is out of range, so the caller must check them.
func (m *Model) CheckCompilable(b *Body) (gathers []*Node, err error) {
	rules := &compileRules{model: m, top: b}
	if err := m.newVaryingWalk(rules).body(b, slices.Repeat([]bool{true}, len(b.Args))).err; err != nil {
		return nil, err
	}
	return rules.gathers, nil
}

// compileRules are the [varyingRules] of [Model.CheckCompilable].
type compileRules struct {
	model   *Model
	top     *Body
	gathers []*Node
}

func (*compileRules) isSource(*Body, *Node) bool { return false }

func (r *compileRules) op(in *Body, n *Node, inputs []bool) error {
	if n.Def.GetIsStateful() && !n.ReadsVariable() || takesRef(n) || len(r.model.Callees(n)) > 0 {
		return unsupportedf("it has the op %s, which XLA would skip or run otherwise", n.Type())
	}
	op := OpNamed(n.Type())
	for i, varies := range inputs {
		if !varies {
			continue
		}
		switch arg := n.InputArg(i).GetName(); {
		case !op.cost.listed, op.cost.fixesAll, op.checksIntegerOperand && i == 1 && !isFloat(n.Attr("T").GetType()):
			return unsupportedf("what %s does depends on the inputs' values", n.Type())
		case in == r.top && i == 1 && n.Is("Gather", "GatherV2", "ResourceGather"):
			r.gathers = append(r.gathers, n)
		case slices.Contains(op.cost.fixed, arg), slices.Contains(op.fixedIfCompiled, arg):
			return unsupportedf("%s takes its %s from the inputs' values", n.Type(), arg)
		}
	}
	return nil
}

func (r *compileRules) control(n *Node, conditionVaries bool) (err error) {
	if !conditionVaries {
		return nil
	}
	if r.model.CallKindOf(n) == Loop {
		return unsupportedf("the inputs' values decide how long loop %q runs, and a deadline cannot stop a compiled loop", n.Name)
	}
	// The sample may never take a branch, so it would not show that the branch's loops end.
	r.model.Walk(&Body{Nodes: []*Node{n}}, func(_ *Body, inner *Node) {
		if r.model.CallKindOf(inner) == Loop {
			err = unsupportedf("the inputs' values decide whether loop %q runs, and a deadline cannot stop a compiled loop", inner.Name)
		}
	})
	return err
}

func isFloat(dtype tfpb.DataType) bool {
	return slices.Contains([]tfpb.DataType{
		tfpb.DataType_DT_FLOAT, tfpb.DataType_DT_DOUBLE, tfpb.DataType_DT_HALF, tfpb.DataType_DT_BFLOAT16,
	}, dtype)
}
