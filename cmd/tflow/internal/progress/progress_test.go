//go:build unix

package progress

import (
	"bufio"
	"strings"
	"testing"
	"time"

	"github.com/creack/pty"
	"github.com/stretchr/testify/require"
)

func TestATimedBarThatOverrunsStaysShortOfFull(t *testing.T) {
	screen, terminal, err := pty.Open()
	require.NoError(t, err)
	defer screen.Close()
	defer terminal.Close()
	defer StartTimed(terminal, "Waiting", time.Millisecond)()
	// Closing the terminal ends the reading, should the bar never get there.
	defer time.AfterFunc(time.Minute, func() { terminal.Close() }).Stop()

	drawn := bufio.NewReader(screen)
	for part := ""; !strings.Contains(part, "Waiting  99%"); {
		part, err = drawn.ReadString('|')
		require.NoError(t, err)
	}
}
