package pyliteral

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestParse(t *testing.T) {
	for text, want := range map[string]any{
		"-12":                     int64(-12),
		"0":                       int64(0),
		"3L":                      int64(3),
		"0x1F":                    int64(31),
		"1_000":                   int64(1000),
		"18446744073709551615":    uint64(math.MaxUint64),
		"22.":                     22.0,
		"-.5e1":                   -5.0,
		"None":                    nil,
		"(1)":                     int64(1),
		"(1,)":                    []any{int64(1)},
		" [ True , (), ]\n":       []any{true, []any{}},
		`{'a': "b;c", u"d": []}`:  map[string]any{"a": "b;c", "d": []any{}},
		`'\xe9\u6771\n\101\0\q"'`: "é東\nA\x00\\q\"",
		`b'\xe9\u6771'`:           "\xe9\\u6771",
		`r'\n\''`:                 `\n\'`,
	} {
		got, err := Parse(text)
		require.NoError(t, err, text)
		assert.Equal(t, want, got, text)
	}
}

func TestParseRefuses(t *testing.T) {
	for text, want := range map[string]string{
		"":                       "the text ends",
		"np.ones(3)":             `at "np.ones(3)"`,
		"010":                    "expected a number",
		"18446744073709551616":   "expected a number",
		"1e999":                  "expected a number",
		"[1 2]":                  "a comma or ]",
		"1 2":                    "after the value",
		"{1: 2}":                 "not a string",
		"{'a': 1, 'a': 2}":       "twice",
		"'a":                     "closing quote",
		`'\x1'`:                  "valid escape",
		strings.Repeat("[", 999): "more than 64 deep",
	} {
		_, err := Parse(text)
		assert.ErrorContains(t, err, want, text)
	}
}

func FuzzCut(f *testing.F) {
	f.Add(`[{"a": (1.5, b'\x00\7'), 'b': r"\""}]; x`)
	f.Fuzz(func(t *testing.T, text string) {
		if _, rest, err := Cut(text); err == nil {
			require.True(t, strings.HasSuffix(text, rest))
			_, err = Parse(text[:len(text)-len(rest)])
			require.NoError(t, err)
		}
	})
}

func ExampleCut() {
	fmt.Println(Cut(`[{'age': [22.5]}]; next`))
	// Output: [map[age:[22.5]]] ; next <nil>
}
