package graphdef

import (
	"math/bits"
	"slices"
)

// A symbol stands for an integer that the graph does not give.
type symbol int32

const (
	// batchSymbol is the number of rows in the batch.
	batchSymbol symbol = iota + 1
	// flatSymbol is the number of a ragged or sparse tensor's values, over all rows.
	flatSymbol
	// firstFreeSymbol and those after it are equal for a batch and for each of its calls.
	firstFreeSymbol
)

// A dim is a size or an index, as a number times a product of symbols, such as 12 × batch × length.
type dim struct {
	factor int64
	// symbols are in falling order, with zeros after them.
	symbols [6]symbol
}

func fixedDim(n int64) dim { return dim{factor: n} }

func symbolDim(s symbol) dim { return dim{factor: 1, symbols: [6]symbol{s}} }

var (
	zeroDim, oneDim, minusOneDim = fixedDim(0), fixedDim(1), fixedDim(-1)
	batchDim, flatDim            = symbolDim(batchSymbol), symbolDim(flatSymbol)
)

func (d dim) isFixed() bool { return d.symbols[0] == 0 }

// batchPart returns the symbols of d that change when calls are merged.
func (d dim) batchPart() dim {
	part, count := oneDim, 0
	for _, s := range d.symbols {
		if s == batchSymbol || s == flatSymbol {
			part.symbols[count] = s
			count++
		}
	}
	return part
}

func (d dim) hasBatch() bool { return d.batchPart() != oneDim }

func (d dim) hasFlat() bool { return slices.Contains(d.symbols[:], flatSymbol) }

// isBatchAxis reports that an axis of size d has an equal share for each row.
func (d dim) isBatchAxis() bool {
	return d.factor > 0 && (d.batchPart() == batchDim || d.batchPart() == flatDim)
}

// times reports false if a dim cannot hold the product.
func (d dim) times(e dim) (dim, bool) {
	const factorBits = 62
	if d.factor == 0 || e.factor == 0 {
		return zeroDim, true
	}
	if magnitudeBits(d.factor)+magnitudeBits(e.factor) > factorBits {
		return dim{}, false
	}
	d.factor *= e.factor
	for _, s := range e.symbols {
		if s == 0 {
			break
		}
		if d.symbols[len(d.symbols)-1] != 0 {
			return dim{}, false
		}
		at := slices.IndexFunc(d.symbols[:], func(other symbol) bool { return other < s })
		copy(d.symbols[at+1:], d.symbols[at:])
		d.symbols[at] = s
	}
	return d, true
}

func magnitudeBits(n int64) int { return bits.Len64(uint64(max(n, -n))) }

// over reports false unless e divides d whatever the symbols are.
func (d dim) over(e dim) (dim, bool) {
	if e.factor == 0 || d.factor%e.factor != 0 {
		return dim{}, false
	}
	d.factor /= e.factor
	for _, s := range e.symbols {
		if s == 0 {
			break
		}
		at := slices.Index(d.symbols[:], s)
		if at < 0 {
			return dim{}, false
		}
		copy(d.symbols[at:], d.symbols[at+1:])
		d.symbols[len(d.symbols)-1] = 0
	}
	return d, true
}

// plus reports false if a dim cannot hold the sum.
func (d dim) plus(e dim) (dim, bool) {
	const factorBits = 62
	switch {
	case d == zeroDim:
		return e, true
	case e == zeroDim:
		return d, true
	case d.symbols != e.symbols || max(magnitudeBits(d.factor), magnitudeBits(e.factor)) > factorBits:
		return dim{}, false
	case d.factor == -e.factor:
		return zeroDim, true
	}
	d.factor += e.factor
	return d, true
}

func productOfDims(dims []dim) (dim, bool) {
	product, ok := oneDim, true
	for i := 0; i < len(dims) && ok; i++ {
		product, ok = product.times(dims[i])
	}
	return product, ok
}

func anyHasBatch(dims []dim) bool { return slices.ContainsFunc(dims, dim.hasBatch) }

func allFixed(dims []dim) bool {
	return !slices.ContainsFunc(dims, func(d dim) bool { return !d.isFixed() })
}
