package graphdef_test

import (
	"cmp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tflow-go/tflow/internal/dev/tftest"
	"github.com/tflow-go/tflow/internal/model/graphdef"
	"github.com/tflow-go/tflow/internal/model/savedmodel"
	"github.com/tflow-go/tflow/tf"
	"github.com/tflow-go/tflow/tf/op"
)

func TestTakesAnyShape(t *testing.T) {
	for fixture, want := range map[string]bool{"affine": true, "loop": false} {
		saved, err := savedmodel.Read(tftest.Fixture(fixture))
		require.NoError(t, err)
		meta := saved.GetMetaGraphs()[0]
		assert.Equal(t, want, graphdef.Open(meta, nil).TakesAnyShape(meta.GetSignatureDef()["serving_default"]), fixture)
	}
}

// A kernel that aborts on one of these shapes ends the test's process.
func TestOpsThatTakeAnyShapeSurviveAll(t *testing.T) {
	shapes := [][]int64{{}, {3}, {2, 3}, {3, 1}, {2, 1, 2, 1, 2}}
	// These ops pass tensors on, or need a resource or a function. The rest get inputs and attributes from the lists below.
	plumbing := strings.Fields(`Const HashTableV2 IdentityN LookupTableFindV2 NoOp PartitionedCall Placeholder PlaceholderWithDefault
		ReadVariableOp StatefulPartitionedCall StringJoin VarHandleOp Variable VariableV2`)
	attrs := map[string]map[string]any{
		"Bucketize": {"boundaries": []float32{1}}, "Cast": {"DstT": tf.Int32},
		"StaticRegexFullMatch": {"pattern": "a"}, "StaticRegexReplace": {"pattern": "a", "rewrite": "b"}, "StringToHashBucketFast": {"num_buckets": int64(2)},
	}
	lookUp, s := runtimeOps(t), op.NewScope()
	type tried struct {
		inputs []tf.Output
		output tf.Output
	}
	var all []tried
	for _, name := range graphdef.OpsByColumn()["takes any shape"] {
		if slices.Contains(plumbing, name) {
			continue
		}
		def, err := lookUp(name)
		require.NoError(t, err)
		var fed []tf.Output
		spec := tf.OpSpec{Type: name, Name: "tried_" + name, Attrs: attrs[name]}
		for _, arg := range def.GetInputArg() {
			if slices.Contains([]string{"Tidx", "Tdim", "Tshape"}, arg.GetTypeAttr()) {
				spec.Input = append(spec.Input, op.Const(s, []int32{1}))
				continue
			}
			fed = append(fed, op.Placeholder(s, cmp.Or(tf.DataType(arg.GetType()), tf.Float)))
			spec.Input = append(spec.Input, fed[len(fed)-1])
		}
		operation := s.AddOperation(spec)
		require.NoError(t, s.Err())
		all = append(all, tried{fed, operation.Output(0)})
	}
	defer s.Graph().Close()
	session, err := tf.NewSession(s.Graph(), nil)
	require.NoError(t, err)
	defer session.Close()
	for _, c := range all {
		answers := 0
		for i := range len(shapes) * len(shapes) {
			feeds := map[tf.Output]*tf.Tensor{}
			for j, input := range c.inputs {
				feeds[input] = filledWithOnes(t, input.DataType(), shapes[[]int{i / len(shapes), i % len(shapes)}[min(j, 1)]])
			}
			if outputs, err := session.Run(feeds, []tf.Output{c.output}, nil); err == nil {
				answers++
				outputs[0].Close()
			}
			for _, feed := range feeds {
				feed.Close()
			}
		}
		assert.Positive(t, answers, c.output.Op.Type())
	}
}

func filledWithOnes(t *testing.T, dtype tf.DataType, shape []int64) (filled *tf.Tensor) {
	count := 1
	for _, size := range shape {
		count *= int(size)
	}
	var err error
	switch dtype {
	case tf.String:
		filled, err = tf.FromSlice(slices.Repeat([]string{"1111"}, count), int64(count))
	case tf.Bool:
		filled, err = tf.FromSlice(slices.Repeat([]bool{true}, count), int64(count))
	default:
		filled, err = tf.FromSlice(slices.Repeat([]float32{1}, count), int64(count))
	}
	require.NoError(t, err)
	require.NoError(t, filled.Reshape(shape))
	return filled
}
