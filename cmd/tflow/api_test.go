package main

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/spf13/pflag"
	"github.com/stretchr/testify/require"

	"github.com/tflow-go/tflow/internal/dev/apicheck"
	"github.com/tflow-go/tflow/internal/dev/tftest"
)

func TestCommandsAndFlagsAreKept(t *testing.T) {
	var facts []string
	for _, cmd := range newRootCommand().Commands() {
		facts = append(facts, cmd.CommandPath())
		cmd.Flags().VisitAll(func(flag *pflag.Flag) {
			facts = append(facts, fmt.Sprintf("%s --%s %s", cmd.CommandPath(), flag.Name, flag.Value.Type()))
			if flag.Shorthand != "" {
				facts = append(facts, fmt.Sprintf("%s -%s is --%s", cmd.CommandPath(), flag.Shorthand, flag.Name))
			}
		})
	}
	require.NoError(t, apicheck.Check(filepath.Join(tftest.Root(), "api", "command.txt"), facts))
}
