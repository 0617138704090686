package tftest

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// Loopback is 127.0.0.1 as [Listeners] spells it.
const Loopback = "0100007F"

// Listeners reads from the kernel which addresses listen on the port that target ends with.
func Listeners(t testing.TB, target string) (listening []string) {
	t.Helper()
	port, err := strconv.Atoi(target[strings.LastIndex(target, ":")+1:])
	require.NoError(t, err)
	for _, table := range []string{"/proc/net/tcp", "/proc/net/tcp6"} {
		text, _ := os.ReadFile(table)
		for line := range strings.Lines(string(text)) {
			fields := strings.Fields(line)
			if host, ok := strings.CutSuffix(fields[1], fmt.Sprintf(":%04X", port)); ok && fields[3] == "0A" {
				listening = append(listening, strings.TrimPrefix(host, "0000000000000000FFFF0000"))
			}
		}
	}
	return listening
}
