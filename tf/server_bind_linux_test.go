package tf_test

import (
	"debug/elf"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheProgramKeepsTheCLibrarysBind(t *testing.T) {
	program, err := elf.Open("/proc/self/exe")
	require.NoError(t, err)
	defer program.Close()
	symbols, err := program.DynamicSymbols()
	require.NoError(t, err)
	require.NotEmpty(t, symbols)
	for _, symbol := range symbols {
		if symbol.Name == "bind" {
			assert.Equal(t, elf.SHN_UNDEF, symbol.Section, "the program defines bind for every library")
		}
	}
}
