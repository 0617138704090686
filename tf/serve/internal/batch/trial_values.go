package batch

import (
	"bytes"
	"hash/maphash"
	"slices"

	"github.com/tflow-go/tflow/tf"
)

// values are a dense tensor's elements in Go's memory, where a trial can compare them.
type values struct {
	dtype tf.DataType
	shape []int64
	// raw holds numbers, and text holds strings.
	raw  []byte
	text []string
}

func valuesOf(t *tf.Tensor) (v values, err error) {
	v.dtype, v.shape = t.DataType(), t.Shape()
	if v.dtype == tf.String {
		v.text, err = tf.ToSlice[string](t)
		return v, err
	}
	var raw bytes.Buffer
	_, err = t.WriteContentsTo(&raw)
	v.raw = raw.Bytes()
	return v, err
}

// rows returns count rows from first on, which share v's memory.
func (v values) rows(first, count int) values {
	raw, text := len(v.raw)/int(v.shape[0]), len(v.text)/int(v.shape[0])
	v.raw, v.text = v.raw[first*raw:][:count*raw], v.text[first*text:][:count*text]
	v.shape = append([]int64{int64(count)}, v.shape[1:]...)
	return v
}

func (v values) hasElementsOf(other values) bool {
	return bytes.Equal(v.raw, other.raw) && slices.Equal(v.text, other.text)
}

func (v values) addTo(hash *maphash.Hash) {
	_, _ = hash.Write(v.raw) // It cannot fail.
	for _, text := range v.text {
		maphash.WriteComparable(hash, text)
	}
}

// An inputDigest sums up a call's merged inputs. It outlasts them, since a
// caller takes its tensors back as soon as it has its answer.
type inputDigest struct {
	// isKnown is false if the inputs could not be read.
	isKnown bool
	// whole and firstRow are hashes.
	whole, firstRow uint64
	rowsDiffer      bool
}

func digestOf(c *call, seed maphash.Seed) (digest inputDigest) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.abandoned {
		return inputDigest{}
	}
	var whole, firstRow maphash.Hash
	whole.SetSeed(seed)
	firstRow.SetSeed(seed)
	for _, in := range c.inputs {
		if !in.isMerged {
			continue
		}
		all, err := valuesOf(in.tensor)
		if err != nil || len(all.shape) == 0 || all.shape[0] != int64(c.rows) {
			return inputDigest{}
		}
		first := all.rows(0, 1)
		all.addTo(&whole)
		first.addTo(&firstRow)
		for row := 1; row < c.rows && !digest.rowsDiffer; row++ {
			digest.rowsDiffer = !all.rows(row, 1).hasElementsOf(first)
		}
	}
	digest.isKnown, digest.whole, digest.firstRow = true, whole.Sum64(), firstRow.Sum64()
	return digest
}

// couldShowMixing reports whether agreement on these calls is evidence. It is
// not if they are one call, or copies of one call or of one row, since most ways
// of mixing rows leave such a batch as it is.
func couldShowMixing(calls []*call) bool {
	callsDiffer, rowsDiffer := false, false
	for _, c := range calls {
		if !c.digest.isKnown {
			return false
		}
		first := calls[0].digest
		callsDiffer = callsDiffer || c.digest.whole != first.whole
		rowsDiffer = rowsDiffer || c.digest.rowsDiffer || c.digest.firstRow != first.firstRow
	}
	return callsDiffer && rowsDiffer
}
