package graphdef

import (
	"slices"
	"strings"
)

// OpsByColumn returns the op names in each column of the table.
func OpsByColumn() map[string][]string {
	names := map[string][]string{}
	for title, column := range columns() {
		for _, group := range column {
			names[title] = append(names[title], strings.Fields(group.ops)...)
		}
	}
	return names
}

// ArgumentNames returns the inputs that the op's row mentions by name.
func (op Op) ArgumentNames() []string { return slices.Concat(op.cost.fixed, op.delicate) }
