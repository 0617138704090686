package batch

import (
	"bytes"
	"encoding/binary"
	"errors"
	"slices"

	"github.com/tflow-go/tflow/tf"
)

// maxPaddingBytes bounds the padding of one batch, since one long input would otherwise be multiplied by the batch's size.
const maxPaddingBytes = 64 << 20

var errTooMuchPadding = errors.New("the batch would need too much padding")

// exactKey adds the sizes of the padded dimensions to a batch's key, which leaves them out.
func exactKey(key string, dims [][]int64) string {
	if dims == nil {
		return key
	}
	exact := []byte(key)
	for _, size := range slices.Concat(dims...) {
		exact = binary.AppendVarint(exact, size)
	}
	return string(exact)
}

// padAndRun is run for calls that may differ in length. A call that is shorter than
// others is replaced by a padded copy, so that merging and the trial see calls of one shape.
// If the copy fails, the padding may be the cause, so the caller is left to run its call as it is.
func (b *Batcher) padAndRun(key string, calls []*call) {
	if calls[0].paddableDims == nil || !b.mayMergeWith(calls[0]) {
		b.run(key, calls)
		return
	}
	dims := largestDims(calls)
	padded, err := padCalls(calls, dims)
	if err == nil {
		b.run(exactKey(key, dims), padded)
	}
	for i, p := range padded {
		if p != calls[i] {
			calls[i].setResult(p.outputs, nil)
			for _, in := range p.inputs {
				if in.tensor != nil {
					in.tensor.Close()
				}
			}
		}
	}
	if err != nil { // A call alone needs no padding, so this ends.
		b.padAndRun(key, calls[:len(calls)/2])
		b.padAndRun(key, calls[len(calls)/2:])
	}
}

func largestDims(calls []*call) [][]int64 {
	largest := make([][]int64, len(calls[0].paddableDims))
	for i := range largest {
		largest[i] = make([]int64, len(calls[0].paddableDims[i]))
		for _, c := range calls {
			for axis, size := range c.paddableDims[i] {
				largest[i][axis] = max(largest[i][axis], size)
			}
		}
	}
	return largest
}

// padCalls returns each call itself if it has those dimensions, or else a copy that
// owns its tensors. After an error it returns those so far, the last of them incomplete.
func padCalls(calls []*call, dims [][]int64) (padded []*call, err error) {
	room := float64(maxPaddingBytes)
	for _, c := range calls {
		if slices.EqualFunc(c.paddableDims, dims, slices.Equal) {
			padded = append(padded, c)
			continue
		}
		p := &call{ctx: c.ctx, rows: c.rows, hasScalarForRows: c.hasScalarForRows, inputs: make([]input, len(c.inputs))}
		padded = append(padded, p)
		if err := c.copyPadded(p.inputs, dims, &room); err != nil {
			return padded, err
		}
	}
	return padded, nil
}

// copyPadded fills inputs with copies of the call's, and takes the bytes of their padding from room.
func (c *call) copyPadded(inputs []input, dims [][]int64, room *float64) (err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.abandoned {
		return errCallerLeft
	}
	for i, in := range c.inputs {
		inputs[i].isMerged = in.isMerged
		switch {
		case in.tensor == nil:
		case slices.Equal(c.paddableDims[i], dims[i]):
			inputs[i].tensor, err = in.tensor.Clone()
		default:
			inputs[i].tensor, err = padTensor(in.tensor, append([]int64{int64(c.rows)}, dims[i]...), room)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// padTensor grows t to shape with copies of its first element, as TensorFlow Serving does.
// The padding is thus the caller's own data, and a value that the model accepts.
func padTensor(t *tf.Tensor, shape []int64, room *float64) (*tf.Tensor, error) {
	const stringSize = 24
	v, err := valuesOf(t)
	if err != nil {
		return nil, err
	}
	size := v.dtype.Size()
	if v.dtype == tf.String {
		size = stringSize + len(v.text[0])
	}
	count := countElements(shape)
	*room -= (count - countElements(v.shape)) * float64(size)
	if *room < 0 {
		return nil, errTooMuchPadding
	}
	if v.dtype == tf.String {
		text := slices.Repeat(v.text[:1], int(count))
		copyIntoCorner(text, shape, v.text, v.shape)
		return tf.FromSlice(text, shape...)
	}
	raw := bytes.Repeat(v.raw[:size], int(count))
	copyIntoCorner(raw, shape, v.raw, v.shape)
	return tf.ReadTensor(v.dtype, shape, bytes.NewReader(raw))
}

// countElements returns a float, since the largest dimensions of several calls can overflow an integer together.
func countElements(shape []int64) float64 {
	count := 1.0
	for _, size := range shape {
		count *= float64(size)
	}
	return count
}

// copyIntoCorner copies the array from into the start of each dimension of the larger array to.
func copyIntoCorner[T any](to []T, toShape []int64, from []T, fromShape []int64) {
	if len(fromShape) == 1 {
		copy(to, from)
		return
	}
	toStep, fromStep := len(to)/int(toShape[0]), len(from)/int(fromShape[0])
	for i := range int(fromShape[0]) {
		copyIntoCorner(to[i*toStep:][:toStep], toShape[1:], from[i*fromStep:][:fromStep], fromShape[1:])
	}
}
