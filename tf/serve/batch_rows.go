package serve

import (
	"bytes"
	"encoding/binary"
	"maps"
	"slices"

	"github.com/tflow-go/tflow/tf"
)

// A block is a dense tensor in Go's memory. The zero block is an input that was left out.
type block struct {
	dtype tf.DataType
	shape []int64
	raw   []byte
	text  []string
}

// Write appends to the block's raw elements.
func (k *block) Write(raw []byte) (int, error) {
	k.raw = append(k.raw, raw...)
	return len(raw), nil
}

// read copies t, with its raw elements at the start of space if they fit, and returns the rest of space.
func (k *block) read(t *tf.Tensor, space []byte) (rest []byte, err error) {
	if k.dtype, k.shape = t.DataType(), t.Shape(); k.dtype == tf.String {
		k.text, err = tf.ToSlice[string](t)
		return space, err
	}
	k.raw = space[:0]
	_, err = t.WriteContentsTo(k)
	if len(k.raw) <= len(space) {
		space = space[len(k.raw):]
	}
	return space, err
}

// rows returns n rows from first on, which share the block's memory. Its shape stays the whole block's.
func (k block) rows(first, n int) block {
	raw, text := len(k.raw)/int(k.shape[0]), len(k.text)/int(k.shape[0])
	k.raw, k.text = k.raw[first*raw:][:n*raw], k.text[first*text:][:n*text]
	return k
}

func (k *block) add(rows block) {
	k.raw, k.text = append(k.raw, rows.raw...), append(k.text, rows.text...)
}

func (k *block) setRows(rows int) { k.shape = append([]int64{int64(rows)}, k.shape[1:]...) }

func (k *block) tensor() (*tf.Tensor, error) {
	if k.dtype == tf.String {
		return tf.FromSlice(k.text, k.shape...)
	}
	return tf.ReadTensor(k.dtype, k.shape, bytes.NewReader(k.raw))
}

// A layout is the order of a signature's inputs and outputs, in which a call's blocks lie.
type layout struct {
	inputs, outputs []string
	// fixed marks the inputs that cannot have more rows.
	fixed []bool
}

func isFixed(shape tf.Shape) bool { return shape.NumDimensions() == 0 || shape.Size(0) >= 0 }

func layoutOf(signature tf.Signature) (layout, error) {
	l := layout{inputs: slices.Sorted(maps.Keys(signature.Inputs)), outputs: slices.Sorted(maps.Keys(signature.Outputs))}
	for _, name := range l.inputs {
		info := signature.Inputs[name]
		if err := checkDense("input", name, info); err != nil {
			return l, err
		}
		l.fixed = append(l.fixed, isFixed(info.Shape))
	}
	if !slices.Contains(l.fixed, false) {
		return l, invalidf("no input has a first dimension of any size; export the model with None there")
	}
	for _, name := range l.outputs {
		info := signature.Outputs[name]
		if err := checkDense("output", name, info); err != nil {
			return l, err
		}
		if isFixed(info.Shape) {
			return l, invalidf("output %q has shape %v, so it has no row for each input row; leave it out with Func.Select", name, info.Shape)
		}
	}
	return l, nil
}

func checkDense(kind, name string, info tf.TensorInfo) error {
	if info.Layout != tf.Dense || info.DType != tf.String && info.DType.Size() == 0 {
		return invalidf("%s %q is a %v %v tensor, and only dense numbers and strings can be batched", kind, name, info.Layout, info.DType)
	}
	return nil
}

// isMerged reports whether input i of a call is joined with those of others.
func (l *layout) isMerged(i int, input *block) bool { return !l.fixed[i] && len(input.shape) > 0 }

// capture copies inputs into c, and appends to key what its batch must have in common. It reports false for a call that
// cannot be merged. That includes a wrong one, whose error the Func words.
func (l *layout) capture(c *batchedCall, inputs tf.Tensors, key []byte, maxRows int) ([]byte, bool) {
	space, used := c.space, 0
	for i, name := range l.inputs {
		input := &c.inputs[i]
		if t, given := inputs[name]; given {
			used++
			var err error
			if space, err = input.read(t, space); err != nil || t.Layout() != tf.Dense {
				return nil, false
			}
		} else if !l.fixed[i] {
			c.usesDefaultRows = true
		}
		key = append(key, byte(input.dtype), byte(len(input.shape)))
		common := input.shape
		if l.isMerged(i, input) {
			rows := int(input.shape[0])
			differs := c.rows != 0 && rows != c.rows
			if c.rows, common = rows, common[1:]; rows == 0 || rows > maxRows || differs {
				return nil, false
			}
		}
		for _, size := range common {
			key = binary.AppendUvarint(key, uint64(size))
		}
		if !l.isMerged(i, input) {
			key = append(key, input.raw...)
			for _, text := range input.text {
				key = append(binary.AppendUvarint(key, uint64(len(text))), text...)
			}
		}
	}
	return key, used == len(inputs) && c.rows > 0
}

// merge joins the calls' inputs, and pads them to size rows with a row that the model gets anyway.
func (l *layout) merge(calls []*batchedCall, size int) (tf.Tensors, error) {
	inputs := make(tf.Tensors, len(l.inputs))
	var joined block
	for i, name := range l.inputs {
		input := &calls[0].inputs[i]
		if input.dtype == 0 {
			continue
		}
		if l.isMerged(i, input) && size > calls[0].rows {
			row, rows := input.rows(0, 1), 0
			joined = block{input.dtype, input.shape, slices.Grow(joined.raw[:0], size*len(row.raw)), joined.text[:0]}
			for _, c := range calls {
				joined.add(c.inputs[i])
				rows += c.rows
			}
			for range size - rows {
				joined.add(row)
			}
			joined.setRows(size)
			input = &joined
		}
		var err error
		if inputs[name], err = input.tensor(); err != nil {
			inputs.Close()
			return nil, err
		}
	}
	return inputs, nil
}

// collect copies a run's outputs, so that no caller who has left owns native memory.
func (l *layout) collect(outputs tf.Tensors) ([]block, error) {
	blocks := make([]block, len(l.outputs))
	for i, name := range l.outputs {
		if _, err := blocks[i].read(outputs[name], nil); err != nil {
			return nil, err
		}
	}
	return blocks, nil
}

// deliver returns a call's own rows of the outputs.
func (l *layout) deliver(c *batchedCall) (tf.Tensors, error) {
	outputs := make(tf.Tensors, len(l.outputs))
	for i, output := range c.outputs {
		if c.firstRow != wholeOutputs {
			output = output.rows(c.firstRow, c.rows)
			output.setRows(c.rows)
		}
		var err error
		if outputs[l.outputs[i]], err = output.tensor(); err != nil {
			outputs.Close()
			return nil, err
		}
	}
	return outputs, nil
}
