package hostgpu

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"github.com/tflow-go/tflow/internal/status"
)

// Kind says what TensorFlow asked of the plugin.
type Kind string

// The kinds of event.
const (
	Create   Kind = "create"   // It set up a device.
	Allocate Kind = "allocate" // It took device memory.
	Refuse   Kind = "refuse"   // It asked for more memory than was left.
	Free     Kind = "free"     // It gave memory back.
)

// Event is one request. Device is the plugin's own number, whichever devices are visible.
type Event struct {
	Kind   Kind
	Device int
	Bytes  int64
}

// Log holds events in the order in which they happened.
type Log []Event

// ReadLog reads the file that [EnvLog] named. The plugin creates it at the first event.
func ReadLog(path string) (Log, error) {
	text, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var log Log
	for line := range strings.Lines(string(text)) {
		var e Event
		if _, err := fmt.Sscanf(line, "%s %d %d\n", &e.Kind, &e.Device, &e.Bytes); err != nil {
			return nil, status.Errorf(status.InvalidArgument, "%s: line %d: %w", path, len(log)+1, err)
		}
		log = append(log, e)
	}
	return log, nil
}

// On returns the events of one device.
func (l Log) On(device int) (events Log) {
	for _, e := range l {
		if e.Device == device {
			events = append(events, e)
		}
	}
	return events
}

// Allocations returns the size of each block that TensorFlow took from a device.
func (l Log) Allocations(device int) (sizes []int64) {
	for _, e := range l.On(device) {
		if e.Kind == Allocate {
			sizes = append(sizes, e.Bytes)
		}
	}
	return sizes
}
