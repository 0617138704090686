package flops

import "strings"

// einsum counts as the kernel works: it first sums over labels that only one
// operand has and the result lacks, and then multiplies the operands.
func einsum(e Execution) int64 {
	left, result, ok := strings.Cut(e.Equation, "->")
	operands := strings.SplitN(left, ",", 3)
	if !ok || len(operands) > 2 || len(operands) != len(e.Inputs) || e.Output == nil {
		return 0
	}
	var sizes [2]map[byte]int64
	for i, labels := range operands {
		if sizes[i] = labelSizes(labels, e.Inputs[i]); sizes[i] == nil {
			return 0
		}
	}
	var total int64
	inner, contracts := int64(1), false
	for i := range operands {
		summed, diagonal := int64(1), e.in(i)
		for label, size := range sizes[i] {
			// A repeated label takes the diagonal.
			for range strings.Count(operands[i], string(rune(label))) - 1 {
				diagonal /= max(size, 1)
			}
			switch _, shared := sizes[1-i][label]; {
			case strings.IndexByte(result, label) >= 0:
			case !shared:
				summed = product(summed, size)
			case i == 0:
				inner, contracts = product(inner, size), true
			}
		}
		total = Add(total, diagonal-diagonal/max(summed, 1))
	}
	switch {
	case contracts:
		return Add(total, product(2, inner, e.out()))
	case len(operands) == 2:
		return Add(total, e.out())
	}
	return total
}

// labelSizes pairs labels with sizes, or returns nil if they do not fit.
func labelSizes(labels string, shape []int64) map[byte]int64 {
	before, after, ellipsis := strings.Cut(labels, "...")
	spare := len(shape) - len(before) - len(after)
	if shape == nil || spare < 0 || spare > 0 && !ellipsis {
		return nil
	}
	sizes := map[byte]int64{}
	for i := range len(before) {
		sizes[before[i]] = shape[i]
	}
	for i := range len(after) {
		sizes[after[i]] = shape[len(before)+spare+i]
	}
	return sizes
}
