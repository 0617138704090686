// Package report writes a profile as one HTML page that needs no other file
// and no network.
//
// Names from a model reach the page only as JSON, and its script puts them only
// into text nodes. A content security policy allows no other script.
package report

import (
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"html/template"
	"io"
)

// Data is what a page shows.
type Data struct {
	Title    string   `json:"title"`
	Advice   []string `json:"advice"`
	Total    Figures  `json:"total"`
	Ops      []Op     `json:"ops"`
	Flame    []Frame  `json:"flame"`
	Timeline []Step   `json:"timeline"`
}

// Figures are means per step.
type Figures struct {
	Micros     float64 `json:"micros"`
	Flops      float64 `json:"flops"`
	Bytes      float64 `json:"bytes"`
	Parameters float64 `json:"params"`
	Runs       float64 `json:"runs"`
}

// Add adds other to f.
func (f *Figures) Add(other Figures) {
	f.Micros += other.Micros
	f.Flops += other.Flops
	f.Bytes += other.Bytes
	f.Parameters += other.Parameters
	f.Runs += other.Runs
}

// Op is an op type with its nodes.
type Op struct {
	Name string `json:"name"`
	Figures
	Nodes []Node `json:"nodes"`
}

// Node is a graph node.
type Node struct {
	Name string `json:"name"`
	// Detail is shown beside the name.
	Detail string `json:"detail"`
	Figures
}

// Frame is a box of the flame graph, with the sum of all that is below it.
type Frame struct {
	Name string `json:"name"`
	// Parent is the index of an earlier frame, or -1 for the root, which is first.
	Parent int `json:"parent"`
	// IsOp tells an op type from a layer or a source line.
	IsOp bool `json:"isOp"`
	Figures
}

// Step is the timeline of one step.
type Step struct {
	Number int `json:"number"`
	// Dropped counts the events that are missing from the end.
	Dropped int    `json:"dropped"`
	Lanes   []Lane `json:"lanes"`
}

// Lane is a row of events, by start.
type Lane struct {
	Name   string  `json:"name"`
	Events []Event `json:"events"`
}

// Event is one execution of a node. Times are microseconds from the step's start.
type Event struct {
	Name     string  `json:"name"`
	Op       string  `json:"op"`
	Start    float64 `json:"start"`
	Duration float64 `json:"duration"`
}

var (
	//go:embed page.html
	pageSource string
	//go:embed page.css
	style string
	//go:embed page.js
	script string
)

// Write writes the page.
func Write(w io.Writer, data Data) error {
	page, err := template.New("page").Parse(pageSource)
	if err != nil {
		return err
	}
	return page.Execute(w, map[string]any{
		"Data": data, "Style": template.CSS(style), "Script": template.JS(script),
		"Policy": "default-src 'none'; base-uri 'none'; img-src data:; style-src " + hashSource(style) + "; script-src " + hashSource(script),
	})
}

func hashSource(text string) string {
	sum := sha256.Sum256([]byte(text))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}
