// Package progress shows how far long work has come, on a terminal and nowhere else.
package progress

import (
	"io"
	"os"
	"sync"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"
)

// A Bar is one line that is drawn again as work advances. Nothing else may write
// to its terminal until it is closed. Drawing never fails the work.
type Bar struct {
	bar   *progressbar.ProgressBar
	total int64
}

// Start draws an empty bar for total units of work, if w is a terminal.
func Start(w io.Writer, label string, total int64) *Bar {
	file, ok := w.(*os.File)
	visible := ok && term.IsTerminal(int(file.Fd())) && total > 0
	return &Bar{total: total, bar: progressbar.NewOptions64(max(total, 1),
		progressbar.OptionSetWriter(w),
		progressbar.OptionSetVisibility(visible),
		progressbar.OptionSetDescription(label),
		progressbar.OptionSetWidth(20),
		progressbar.OptionSetRenderBlankState(true),
		progressbar.OptionClearOnFinish(),
	)}
}

// Set says how many units are done. If the work overruns its total, the bar stays just short of full.
func (b *Bar) Set(done int64) { _ = b.bar.Set64(min(done, b.total-1)) }

// Write counts each byte as a unit.
func (b *Bar) Write(p []byte) (int, error) {
	_ = b.bar.Add(len(p))
	return len(p), nil
}

// Close erases the bar. Later calls of Set and Write draw nothing.
func (b *Bar) Close() {
	_ = b.bar.Exit()
	_ = b.bar.Clear()
}

// StartTimed draws a bar that fills as the expected time passes, until stop erases it.
func StartTimed(w io.Writer, label string, expected time.Duration) (stop func()) {
	bar, start, stopped := Start(w, label, int64(expected)), time.Now(), make(chan struct{})
	var drawing sync.WaitGroup
	drawing.Go(func() {
		defer bar.Close()
		for {
			select {
			case <-stopped:
				return
			case <-time.After(200 * time.Millisecond):
				bar.Set(int64(time.Since(start)))
			}
		}
	})
	return func() {
		close(stopped)
		drawing.Wait()
	}
}
