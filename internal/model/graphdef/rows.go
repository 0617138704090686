package graphdef

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/tflow-go/tflow/third_party/tfpb"
)

// A RowVerdict says whether calls may be merged along the first dimension. A smaller one is more cautious.
type RowVerdict int

const (
	// RowsMixed means that merging may change an answer.
	RowsMixed RowVerdict = iota
	// RowsUnproved means that no known op mixes rows, but that some step could not be followed.
	RowsUnproved
	// RowsIndependent means that each output row depends on its own input row alone.
	RowsIndependent
)

// String returns "mixed", "unproved" or "independent".
func (v RowVerdict) String() string {
	switch v {
	case RowsIndependent:
		return "independent"
	case RowsUnproved:
		return "unproved"
	default:
		return "mixed"
	}
}

// A RowFinding is a verdict, with the node that decided it unless the rows are independent.
type RowFinding struct {
	Verdict          RowVerdict
	Node, Op, Reason string
}

// String gives the whole finding on one line.
func (f RowFinding) String() string {
	text := fmt.Sprintf("%v at node %q (%s): %s", f.Verdict, f.Node, f.Op, f.Reason)
	if f.Verdict == RowsIndependent {
		text = "independent: each output row depends on its own input row alone"
	} else if f.Node == "" {
		text = fmt.Sprintf("%v: %s", f.Verdict, f.Reason)
	}
	// Names come from the model's file, and must not start a line of their own.
	return strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return unicode.ReplacementChar
	}, text)
}

// MostCautious returns the first of the findings whose verdict is the smallest.
func MostCautious(findings []RowFinding) RowFinding {
	if len(findings) == 0 {
		return RowFinding{Reason: "the signature has no outputs"}
	}
	return slices.MinFunc(findings, func(a, b RowFinding) int { return int(a.Verdict - b.Verdict) })
}

// Rows follows the batch axis from a signature's inputs to each of its outputs, which it returns by key.
//
// It takes a batch to be made as follows. Inputs whose first dimension is open are
// concatenated along it, and have the same number of rows. All other inputs, and all other
// dimensions, are equal for the calls of a batch. The caller of the model checks that each
// output has as many rows as the batch, and that no input of unknown rank is a scalar.
func (m *Model) Rows(signature *tfpb.SignatureDef) map[string]RowFinding {
	keys := slices.Sorted(maps.Keys(signature.GetOutputs()))
	a := &rowAnalysis{model: m, nextSymbol: firstFreeSymbol, ratios: map[symbol]bool{}, active: map[*Body]bool{}}
	body, results := a.signature(signature)
	findings := make(map[string]RowFinding, len(keys))
	for i, key := range keys {
		if a.refusal != nil {
			findings[key] = a.refusal.finding(RowsMixed)
		} else {
			findings[key] = a.judgeOutput(key, body.Results[i].Node, results[i])
		}
	}
	return findings
}

// A rowAnalysis is the state of one call of [Model.Rows].
type rowAnalysis struct {
	model      *Model
	nextSymbol symbol
	// ratios holds the symbols that stand for a quotient which may not be whole.
	ratios map[symbol]bool
	// active holds the functions that are being followed, to find recursion.
	active map[*Body]bool
	work   int
	// refusal, once set, decides for every output.
	refusal *rowCause
}

// mostRowWork bounds the nodes and tensors that are visited, since a function is followed anew for each call.
const mostRowWork = 1 << 21

func (a *rowAnalysis) refuse(n *Node, format string, args ...any) {
	if a.refusal == nil {
		a.refusal = &rowCause{n, fmt.Sprintf(format, args...)}
	}
}

func (a *rowAnalysis) newSymbol() symbol {
	a.nextSymbol++
	return a.nextSymbol
}

// newDim returns a size that is not known, and that merging does not change.
func (a *rowAnalysis) newDim() dim { return symbolDim(a.newSymbol()) }

func (a *rowAnalysis) newDims(count int) []dim {
	dims := make([]dim, count)
	for i := range dims {
		dims[i] = a.newDim()
	}
	return dims
}

// mostRank is TensorFlow's limit.
const mostRank = 254

// ofShape returns a tensor of that shape that is the same for all calls. A nil shape has an unknown rank.
func (a *rowAnalysis) ofShape(shape *tfpb.TensorShapeProto) *traced {
	if shape == nil || shape.GetUnknownRank() || len(shape.GetDim()) > mostRank {
		return &traced{openRank: a.newSymbol()}
	}
	t := &traced{dims: make([]dim, len(shape.GetDim()))}
	for i, d := range shape.GetDim() {
		if t.dims[i] = fixedDim(d.GetSize()); d.GetSize() < 0 {
			t.dims[i] = a.newDim()
		}
	}
	return t
}

func (a *rowAnalysis) signature(signature *tfpb.SignatureDef) (*Body, []*traced) {
	for _, infos := range []map[string]*tfpb.TensorInfo{signature.GetInputs(), signature.GetOutputs()} {
		for _, key := range slices.Sorted(maps.Keys(infos)) {
			if infos[key].GetName() == "" {
				a.refuse(nil, "%q is not a dense tensor", key)
			}
		}
	}
	body, err := a.model.Subgraph(TensorNames(signature.GetInputs()), TensorNames(signature.GetOutputs()), nil)
	if err != nil {
		a.refuse(nil, "the graph cannot be read: %v", err)
	}
	if a.refusal != nil {
		return nil, nil
	}
	fed := map[string]*traced{}
	for _, key := range slices.Sorted(maps.Keys(signature.GetInputs())) {
		info := signature.GetInputs()[key]
		fed[WithIndex(info.GetName())] = a.input(info.GetTensorShape())
	}
	args := make([]*traced, len(body.Args))
	for i, arg := range body.Args {
		args[i] = fed[arg.Name]
	}
	if !slices.ContainsFunc(args, func(arg *traced) bool { return arg.kind == byRow }) {
		a.refuse(nil, "no input has a first dimension of any size")
	}
	return body, a.body(body, args)
}

func (a *rowAnalysis) input(shape *tfpb.TensorShapeProto) *traced {
	t := a.ofShape(shape)
	if t.hasRank() && (len(t.dims) == 0 || t.dims[0].isFixed()) {
		return t
	}
	rows := rowsFirst(append([]dim{batchDim}, t.dims[min(1, len(t.dims)):]...)...)
	rows.openRank, rows.data = t.openRank, true
	return rows
}

func (a *rowAnalysis) judgeOutput(key string, producer *Node, t *traced) RowFinding {
	fault := ""
	switch {
	case t.kind == acrossRows:
		return t.mixedAt.finding(RowsMixed)
	case t.kind == holdsBatchSize:
		fault = "holds the size of the batch"
	case t.kind != byRow:
		fault = "has no batch axis"
	case t.axis != 0 || t.outer != oneDim:
		fault = "does not have the batch as its first axis"
	case t.dims[0].batchPart() == flatDim:
		fault = "holds the ragged values of all rows, one after another"
	case !a.mayBeOnePerRow(t.dims[0]):
		fault = "does not have one row for each input row"
	case t.unprovedAt != nil:
		return t.unprovedAt.finding(RowsUnproved)
	default:
		return RowFinding{Verdict: RowsIndependent}
	}
	if t.madeAt != nil {
		producer = t.madeAt
	}
	return (&rowCause{producer, fmt.Sprintf("output %q %s", key, fault)}).finding(RowsMixed)
}

func (a *rowAnalysis) hasRatio(d dim) bool {
	return slices.ContainsFunc(d.symbols[:], func(s symbol) bool { return a.ratios[s] })
}

// mayBeOnePerRow allows a ratio that the graph leaves open, since the rows of an output are counted when it runs.
func (a *rowAnalysis) mayBeOnePerRow(rows dim) bool {
	perRow, _ := rows.over(batchDim)
	return perRow == oneDim || perRow == symbolDim(perRow.symbols[0]) && a.ratios[perRow.symbols[0]]
}

func (c *rowCause) finding(verdict RowVerdict) RowFinding {
	f := RowFinding{Verdict: verdict, Reason: c.reason}
	if c.node != nil {
		f.Node, f.Op = c.node.Name, c.node.Type()
	}
	return f
}
