package rewrite

import (
	"fmt"

	"github.com/tflow-go/tflow/internal/model/graphdef"
)

// stackInputs passes inputs that are alike as one tensor, since each argument of
// a compiled call costs as much as ten small ops. It returns the call's new inputs.
func (g *Graph) stackInputs(b *builder, function *graphdef.Body, inputs []graphdef.Port, shapes []map[string][]int64) (stacked []graphdef.Port) {
	var kinds []string
	alike := map[string][]int{}
	for i, input := range inputs {
		kind := input.DType().String()
		for _, call := range shapes {
			shape, isFed := call[tensorName(input)]
			if kind += fmt.Sprint(shape); !isFed || !isSmall(shape) {
				kind += tensorName(input)
			}
		}
		if alike[kind] = append(alike[kind], i); len(alike[kind]) == 1 {
			kinds = append(kinds, kind)
		}
	}
	users := graphdef.UsersOf(g.needed(nodesOf(function.Results)))
	args, defs, signature := function.Args, function.Def.Signature.InputArg, function.Def.Signature
	function.Args, signature.InputArg = nil, nil
	for _, kind := range kinds {
		group := alike[kind]
		arg, input := args[group[0]], inputs[group[0]]
		function.Args, signature.InputArg = append(function.Args, arg), append(signature.InputArg, defs[group[0]])
		if len(group) > 1 {
			dtype := typeAttr(input.DType())
			pack := g.add(g.prefix+"/xla/stack", "Pack", attrs{"T": dtype, "N": intAttr(len(group))})
			unpack := b.add("unstack", "Unpack", attrs{"T": dtype, "num": intAttr(len(group))}, arg.Out())
			for place, i := range group {
				pack.Inputs = append(pack.Inputs, inputs[i])
				for _, u := range users[args[i].Out()] {
					u.Node.Inputs[u.Input] = unpack.Output(place)
				}
			}
			input = pack.Out()
		}
		stacked = append(stacked, input)
	}
	return stacked
}

// isSmall reports that copying a tensor of that shape is cheaper than passing it.
func isSmall(shape []int64) bool {
	const mostElements = 2048
	elements := int64(1)
	for _, size := range shape {
		elements = min(elements*min(size, mostElements+1), mostElements+1)
	}
	return elements <= mostElements
}

// byTensor names each shape after the tensor that its input feeds.
func (g *Graph) byTensor(shapes []map[string][]int64) (renamed []map[string][]int64) {
	inputs := g.Meta.GetSignatureDef()[g.signature].GetInputs()
	for _, byKey := range shapes {
		call := map[string][]int64{}
		for key, shape := range byKey {
			call[graphdef.WithIndex(inputs[key].GetName())] = shape
		}
		renamed = append(renamed, call)
	}
	return renamed
}
