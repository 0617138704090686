package graphdef

import (
	"strings"
	"testing"
)

// BorrowRowRule breaks the table for one test: an op is said to treat the batch axis as another does.
func BorrowRowRule(t *testing.T, name, from string) {
	right := OpNamed(name)
	wrong := right
	wrong.rows = OpNamed(from).rows
	table()[name] = wrong
	t.Cleanup(func() { table()[name] = right })
}

// OpsForEachRowRule returns a few ops for each row rule, so that the long lists of simple ops do not crowd out the rest.
func OpsForEachRowRule() (names []string) {
	for _, group := range rowsColumn() {
		ops := strings.Fields(group.ops)
		names = append(names, ops[:min(len(ops), 3)]...)
	}
	return append(names, "Prod")
}
