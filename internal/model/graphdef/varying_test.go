package graphdef_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tflow-go/tflow/internal/model/graphdef"
)

// Function i calls the next twice, once with a constant for argument i. So the last one sees every mix of varying arguments.
func TestTheWalkGivesUpOnExponentiallyManyCalls(t *testing.T) {
	const depth = 60
	var args []string
	var library, signature strings.Builder
	for i := range depth {
		args = append(args, fmt.Sprint("a", i))
		fmt.Fprintf(&signature, "input_arg { name: %q } ", args[i])
	}
	call := func(name string, callee int, inputs []string) string {
		return fmt.Sprintf(`{ name: %q op: "f%d" input: ["%s"] }`, name, callee, strings.Join(inputs, `", "`))
	}
	for i := range depth + 1 {
		fmt.Fprintf(&library, `function { signature { name: "f%d" %s output_arg { name: "y" } } ret { key: "y" value: "a0" }`, i, &signature)
		if i < depth {
			fmt.Fprintf(&library, `node_def { name: "c" op: "Const" } node_def %s node_def %s`,
				call("same", i+1, args), call("other", i+1, slices.Replace(slices.Clone(args), i, i+1, "c:output:0")))
		}
		library.WriteString("}")
	}
	model := graphdef.Open(parseMeta(t, fmt.Sprintf(`graph_def { node { name: "x" op: "Placeholder" } node %s library { %s } }`,
		call("y", 0, slices.Repeat([]string{"x"}, depth)), &library)), runtimeOps(t))
	body, err := model.Subgraph([]string{"x"}, []string{"y"}, nil)
	require.NoError(t, err)
	assert.ErrorContains(t, model.Compilability(body).Obstacles[body.Results[0].Node], "too many ways")
}
