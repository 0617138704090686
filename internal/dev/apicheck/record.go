// Package apicheck keeps tflow's released API working. The files in api/ list
// every fact that a program can rely on, and tests fail when one stops holding.
package apicheck

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
)

// recordVariable names the setting under which [Check] adds new facts to the record.
const recordVariable = "TFLOW_RECORD_API"

// Check compares facts with the record in a file, one fact a line. A recorded
// fact that is gone is always an error. So is a new one, unless TFLOW_RECORD_API
// is set; then it is added.
func Check(file string, facts []string) error {
	text, err := os.ReadFile(file)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	recorded := strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' || r == '\r' })
	facts = slices.Compact(slices.Sorted(slices.Values(facts)))
	slices.Sort(recorded)
	if gone := without(recorded, facts); gone != "" {
		return fmt.Errorf("incompatible change: programs may rely on these lines of %s:\n%s", file, gone)
	}
	added := without(facts, recorded)
	switch {
	case added == "":
		return nil
	case os.Getenv(recordVariable) == "":
		return fmt.Errorf("new API, which every later release must keep; to accept it, run scripts/record-api:\n%s", added)
	}
	return os.WriteFile(file, []byte(strings.Join(facts, "\n")+"\n"), 0o644)
}

// without returns the lines that the sorted others lack.
func without(lines, others []string) string {
	return strings.Join(slices.DeleteFunc(slices.Clone(lines), func(line string) bool {
		_, found := slices.BinarySearch(others, line)
		return found
	}), "\n")
}
