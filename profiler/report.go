package profiler

import (
	"bufio"
	"fmt"
	"path"
	"strings"

	"github.com/tflow-go/tflow/internal/status"
	"github.com/tflow-go/tflow/profiler/internal/report"
)

// maxReportEvents keeps a page quick to open. The latest step is there whatever its size.
const maxReportEvents = 20_000

func (p *Profile) writeReport(out *bufio.Writer, opts WriteOptions) error {
	nodes, steps, err := p.stackedNodes(opts)
	if err != nil {
		return err
	}
	timeline, err := p.selectedTimeline(opts.Options)
	if err != nil {
		return err
	}
	flame := reportFlame(nodes, steps, opts.View)
	return status.Wrapf(report.Write(out, report.Data{
		Title: p.caption(opts.Step), Advice: advise(nodes, steps),
		Total: flame[0].Figures, Ops: reportOps(nodes, steps), Flame: flame, Timeline: reportTimeline(timeline),
	}), "profiler: write")
}

func reportFigures(n *node, steps int64) report.Figures {
	return report.Figures{
		Micros: perStep(n.sum.micros(), steps), Flops: perStep(n.sum.floatOps, steps),
		Bytes: perStep(n.sum.requestedBytes, steps), Runs: perStep(n.sum.runs, steps), Parameters: float64(n.parameters),
	}
}

func reportOps(nodes []node, steps int64) []report.Op {
	var ops []report.Op
	index := map[string]int{}
	for i := range nodes {
		n := &nodes[i]
		if _, ok := index[n.op]; !ok {
			index[n.op], ops = len(ops), append(ops, report.Op{Name: n.op})
		}
		op, figures := &ops[index[n.op]], reportFigures(n, steps)
		op.Add(figures)
		detail := strings.Fields(strings.Join(n.fused, "+") + " " + formatShapes(n.inputShapes) + " " + shortDevice(n.device))
		op.Nodes = append(op.Nodes, report.Node{Name: layerPath(n), Detail: strings.Join(detail, " "), Figures: figures})
	}
	return ops
}

// layerPath is a node's name without the parts that calls and loops add.
func layerPath(n *node) string {
	if len(n.layers) == 0 {
		return n.name
	}
	return strings.Join(n.layers, "/")
}

// shortDevice leaves out the job and task of a device in this process.
func shortDevice(device string) string {
	return strings.TrimPrefix(strings.TrimPrefix(device, "/job:localhost/replica:0/task:0"), "/device:")
}

func reportFlame(nodes []node, steps int64, view View) []report.Frame {
	frames := []report.Frame{{Name: "total", Parent: -1}}
	index := map[report.Frame]int{} // by name, parent and kind
	for i := range nodes {
		n, at := &nodes[i], 0
		figures := reportFigures(n, steps)
		frames[0].Add(figures)
		descend := func(name string, isOp bool) {
			key := report.Frame{Name: name, Parent: at, IsOp: isOp}
			if index[key] == 0 {
				index[key], frames = len(frames), append(frames, key)
			}
			at = index[key]
			frames[at].Add(figures)
		}
		if view == ViewCode {
			for _, f := range n.frames {
				descend(fmt.Sprintf("%s:%d:%s", path.Base(f.file), f.line, f.function), false)
			}
		} else {
			for _, layer := range enclosingLayers(n) {
				descend(layer, false)
			}
		}
		descend(n.op, true)
	}
	return frames
}

func reportTimeline(steps []stepEvents) []report.Step {
	first, events := len(steps), 0
	for ; first > 0; first-- {
		if events += len(steps[first-1].events); events > maxReportEvents && first < len(steps) {
			break
		}
	}
	var timeline []report.Step
	for _, step := range steps[first:] {
		origin, _ := step.extent()
		var lanes []report.Lane
		for _, lane := range packLanes(step.tagged()) {
			row := report.Lane{Name: shortDevice(lane.device) + " " + lane.name}
			for _, e := range lane.events {
				row.Events = append(row.Events, report.Event{
					Name: e.name, Op: e.op, Start: float64(e.startNanos-origin) / 1000, Duration: float64(e.durationNanos) / 1000,
				})
			}
			lanes = append(lanes, row)
		}
		timeline = append(timeline, report.Step{Number: step.step, Dropped: step.dropped, Lanes: lanes})
	}
	return timeline
}
