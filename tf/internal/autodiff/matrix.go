package autodiff

import (
	"slices"
	"strings"
)

var matrixRules = map[string]rule{
	"MatMul":        matMul,
	"BatchMatMul":   batchMatMul,
	"BatchMatMulV2": batchMatMul,
	"BatchMatMulV3": batchMatMul,
	"Einsum":        einsum,
	"MatrixInverse": func(b *builder) *Tensor {
		if attr[bool](b, "adjoint") {
			return b.neg(b.product(b.y, b.product(b.g, b.y, true, false), false, false))
		}
		return b.neg(b.product(b.y, b.product(b.g, b.y, false, true), true, false))
	},
}

func (b *builder) product(x, y *Tensor, adjointX, adjointY bool) *Tensor {
	return b.op("BatchMatMulV2", x, y, Attrs{"adj_x": adjointX, "adj_y": adjointY})
}

// factor differentiates a product of matrices, either of which may be flipped.
func (b *builder) factor(multiply func(x, y *Tensor, flipX, flipY bool) *Tensor, other *Tensor, flipA, flipB bool) *Tensor {
	switch {
	case b.i == 0 && flipA:
		return multiply(other, b.g, flipB, true)
	case b.i == 0:
		return multiply(b.g, other, false, !flipB)
	case flipB:
		return multiply(b.g, other, true, flipA)
	}
	return multiply(other, b.g, !flipA, false)
}

func matMul(b *builder) *Tensor {
	multiply := func(x, y *Tensor, flipX, flipY bool) *Tensor {
		return b.op("MatMul", x, y, Attrs{"transpose_a": flipX, "transpose_b": flipY})
	}
	return b.factor(multiply, b.conj(b.other()), attr[bool](b, "transpose_a"), attr[bool](b, "transpose_b"))
}

func batchMatMul(b *builder) *Tensor {
	if b.x.DType != b.other().DType || b.x.DType != b.y.DType {
		return b.refuse("matrices of different types")
	}
	return b.sumToInput(b.factor(b.product, b.other(), attr[bool](b, "adj_x"), attr[bool](b, "adj_y")))
}

// einsum swaps the input's subscripts with the output's. It writes an ellipsis as one dot.
func einsum(b *builder) *Tensor {
	equation := strings.NewReplacer("...", ".", " ", "").Replace(attr[string](b, "equation"))
	left, result, _ := strings.Cut(equation, "->")
	if !strings.Contains(result, ".") {
		left = strings.ReplaceAll(left, ".", "")
	}
	terms := strings.Split(left, ",")
	if len(terms) != len(b.Inputs) || len(terms) > 2 {
		return b.refuse("this equation")
	}
	own, sources, operands := terms[b.i], result, []*Tensor{b.g}
	if repeatsLabel(own) || repeatsLabel(result) {
		return b.refuse("a label that repeats within a term")
	}
	if len(terms) == 2 {
		other := terms[1-b.i]
		sources, operands = result+","+other, append(operands, b.conj(b.other()))
		isWidest := b.x.Dims != nil && b.other().Dims != nil && len(b.x.Dims)-len(own) >= len(b.other().Dims)-len(other)
		if strings.Index(own, ".") > 0 && strings.Contains(other, ".") && !isWidest {
			return b.refuse("an ellipsis that follows a label and may gain axes by broadcasting")
		}
	}
	if strings.Contains(result, ".") && !strings.Contains(own, ".") {
		own = "." + own // Axes that the input lacks, summed away below.
	}
	kept := slices.DeleteFunc([]rune(own), func(label rune) bool { return !strings.ContainsRune(sources, label) })
	g := b.op("Einsum", operands, Attrs{"equation": strings.ReplaceAll(sources+"->"+string(kept), ".", "...")})
	if len(kept) < len(own) {
		g = b.add(b.restoreAxes(g, own, sources), zeros(b))
	}
	return b.sumToInput(g)
}

func repeatsLabel(term string) bool {
	return strings.ContainsFunc(term, func(label rune) bool { return strings.Count(term, string(label)) > 1 })
}

// restoreAxes gives t an axis of size one for each label of term that is not in present.
func (b *builder) restoreAxes(t *Tensor, term, present string) *Tensor {
	before, after, _ := strings.Cut(term, ".")
	for i, label := range before {
		if !strings.ContainsRune(present, label) {
			t = b.op("ExpandDims", t, i)
		}
	}
	for i := 1; i <= len(after); i++ {
		if strings.IndexByte(present, after[len(after)-i]) < 0 {
			t = b.op("ExpandDims", t, -i)
		}
	}
	return t
}
