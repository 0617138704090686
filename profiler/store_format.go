package profiler

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"strconv"

	"github.com/tflow-go/tflow/internal/status"
	"github.com/tflow-go/tflow/profiler/internal/flops"
)

// A saved profile is a line of savedMagic and the version, and then a
// savedProfile as JSON in gzip, whose checksum guards it.
const (
	savedMagic   = "tflow profile "
	savedVersion = 1
)

type savedProfile struct {
	Title string `json:"title,omitempty"`
	Steps int64  `json:"steps"`
	// Traced are the nodes that ran, and Declared those that the model lists.
	Traced     boundedList[savedNode] `json:"traced"`
	Declared   boundedList[savedNode] `json:"declared,omitempty"`
	WholeGraph bool                   `json:"wholeGraph,omitempty"`
	// Strings holds the names of devices, files and functions, which are given by index.
	Strings []string `json:"strings,omitempty"`
	// Stacks repeat a file, a function and a line.
	Stacks boundedList[[]int64] `json:"stacks,omitempty"`
	// NoStacks is the reason why there is no code view.
	NoStacks string                 `json:"noStacks,omitempty"`
	Recent   boundedList[savedStep] `json:"recent,omitempty"`
}

type savedNode struct {
	Name     string            `json:"name"`
	Op       string            `json:"op"`
	Attrs    flops.Attrs       `json:"attrs,omitzero"`
	Compiled bool              `json:"compiled,omitempty"`
	Variable *variable         `json:"variable,omitempty"`
	Stack    int               `json:"stack,omitempty"` // the first is 1
	Inputs   []edge            `json:"inputs,omitempty"`
	Shapes   map[int32][]int64 `json:"shapes,omitempty"`

	// Only traced nodes have these.
	Device       int64    `json:"device,omitempty"`
	TracedInputs []edge   `json:"tracedInputs,omitempty"`
	Steps        int64    `json:"steps,omitempty"`
	Sum          [8]int64 `json:"sum,omitzero"`
}

type savedStep struct {
	// Costs repeats a traced node's index and the fields of a cost.
	Costs []int64 `json:"costs"`
	// Events repeats a traced node's index, device, thread, start, duration and bytes.
	Events  []int64 `json:"events"`
	Dropped int     `json:"dropped,omitempty"`
}

// boundedList stops at maxNodes elements. Without it, a small file could unpack
// to millions of empty ones, each a hundred times its size in memory.
type boundedList[T any] []T

func (list *boundedList[T]) UnmarshalJSON(text []byte) error {
	decoder := json.NewDecoder(bytes.NewReader(text))
	if _, err := decoder.Token(); err != nil {
		return err
	}
	for decoder.More() {
		if len(*list) == maxNodes {
			return errTooManyNodes
		}
		var element T
		if err := decoder.Decode(&element); err != nil {
			return err
		}
		*list = append(*list, element)
	}
	return nil
}

func (p *Profile) encode() ([]byte, error) {
	if p == nil {
		return nil, errNilProfile
	}
	text, err := json.Marshal(toSaved(p.Clone()))
	if err != nil {
		return nil, err
	}
	if len(text) > maxFileSize {
		return nil, errFileTooLarge
	}
	out := bytes.NewBufferString(savedMagic + strconv.Itoa(savedVersion) + "\n")
	packer := gzip.NewWriter(out)
	if _, err := packer.Write(text); err != nil {
		return nil, err
	}
	err = packer.Close()
	return out.Bytes(), err
}

func decodeSaved(data []byte) (*Profile, error) {
	version, packed, _ := bytes.Cut(data[len(savedMagic):], []byte("\n"))
	switch n, err := strconv.Atoi(string(version)); {
	case err != nil:
		return nil, damagedProfile("its version is %.20q", version)
	case n != savedVersion:
		return nil, status.Errorf(status.Unimplemented, "the profile has format version %d, and this tflow reads version %d", n, savedVersion)
	}
	unpacker, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil, damagedProfile("%w", err)
	}
	text, err := readLimited(unpacker)
	var saved savedProfile
	if err == nil {
		err = json.Unmarshal(text, &saved)
	}
	if status.CodeOf(err) == status.ResourceExhausted {
		return nil, err
	}
	if err != nil {
		return nil, damagedProfile("%w", err)
	}
	return saved.restore()
}

func damagedProfile(format string, args ...any) error {
	return status.Errorf(status.DataLoss, "the saved profile is damaged: "+format, args...)
}
