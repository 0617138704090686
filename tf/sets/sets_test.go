package sets_test

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tflow-go/tflow/internal/dev/tftest"
	"github.com/tflow-go/tflow/tf"
	"github.com/tflow-go/tflow/tf/op"
	"github.com/tflow-go/tflow/tf/sets"
)

func TestMain(m *testing.M) { tftest.Main(m) }

// The operands of scripts/record_training.py.
var (
	setsA = [][][]int64{{{9, 1, 9, 4}, {0, 0, 0, 0}}, {{7, 0, 100, 3}, {5, 6, 0, 0}}}
	setsB = [][][]int64{{{4, 2, 9}, {8, 0, 8}}, {{0, 0, 0}, {6, 5, 5}}}
)

// operand returns the numbers as dense sets, and without their zeros as sparse ones.
func operand(s *op.Scope, numbers [][][]int64, dtype tf.DataType) (tf.Output, sets.Sparse) {
	all := op.Const(s, numbers)
	var dense tf.Output
	if dtype == tf.String {
		dense = op.AsString(s, all)
	} else {
		dense = op.Cast(s, all, dtype)
	}
	present := op.Where(s, all)
	return dense, sets.Sparse{Indices: present, Values: op.GatherNd(s, dense, present), Shape: op.Shape(s, all, op.ShapeOutType(tf.Int64))}
}

func apply[A, B sets.Operand](s *op.Scope, operation string, a A, b B) sets.Sparse {
	return map[string]func(*op.Scope, A, B) sets.Sparse{
		"union": sets.Union[A, B], "intersection": sets.Intersection[A, B], "difference": sets.Difference[A, B],
	}[operation](s, a, b)
}

// run closes the scope's graph.
func run(s *op.Scope, fetches ...tf.Output) (values []any, err error) {
	defer s.Graph().Close()
	if s.Err() != nil {
		return nil, s.Err()
	}
	session, err := tf.NewSession(s.Graph(), nil)
	if err != nil {
		return nil, err
	}
	defer session.Close()
	out, err := session.Run(nil, fetches, nil)
	for _, tensor := range out {
		values = append(values, tensor.Value())
		tensor.Close()
	}
	return values, err
}

func TestOperationsMatchPython(t *testing.T) {
	text, err := os.ReadFile("testdata/python_sets.json")
	require.NoError(t, err)
	var recorded map[string]map[string]struct {
		Indices       [][]int64
		Values, Shape []int64
		Sizes         [][]int32
	}
	require.NoError(t, json.Unmarshal(text, &recorded))
	require.Len(t, recorded, 3*4)

	for name, byType := range recorded {
		operation, layouts, _ := strings.Cut(name, "/")
		for _, dtype := range []tf.DataType{tf.Int8, tf.Int16, tf.Int32, tf.Int64, tf.Uint8, tf.Uint16, tf.String} {
			t.Run(name+"/"+dtype.String(), func(t *testing.T) {
				s := op.NewScope()
				denseA, sparseA := operand(s, setsA, dtype)
				denseB, sparseB := operand(s, setsB, dtype)
				result := map[string]sets.Sparse{
					"dense/dense": apply(s, operation, denseA, denseB), "dense/sparse": apply(s, operation, denseA, sparseB),
					"sparse/dense": apply(s, operation, sparseA, denseB), "sparse/sparse": apply(s, operation, sparseA, sparseB),
				}[layouts]
				values := result.Values
				assert.Equal(t, dtype, values.DataType())
				if dtype == tf.String {
					values = op.StringToNumber(s, values)
				}
				got, err := run(s, result.Indices, op.Cast(s, values, tf.Int64), result.Shape, sets.Size(s, result))
				require.NoError(t, err)
				want := byType[dtype.String()]
				assert.Equal(t, []any{want.Indices, want.Values, want.Shape, want.Sizes}, got)
			})
		}
	}
}

func TestSizeCountsRepeatsOnce(t *testing.T) {
	s := op.NewScope()
	dense, sparse := operand(s, setsA, tf.Int32)
	got, err := run(s, sets.Size(s, dense), sets.Size(s, sparse), sets.Size(s, sets.Difference(s, dense, dense)))
	require.NoError(t, err)
	assert.Equal(t, []any{[][]int32{{3, 1}, {4, 3}}, [][]int32{{3, 0}, {3, 2}}, [][]int32{{0, 0}, {0, 0}}}, got)
}

func TestBadOperandsAreRefused(t *testing.T) {
	pair := [][]int32{{1}, {2}}
	for message, operands := range map[string][2]any{
		"rank 2 or more":         {[]int32{1}, []int32{1}},
		"list of allowed values": {[][]float32{{1}}, [][]float32{{1}}},
		"int64":                  {pair, [][]int64{{1}, {2}}},
		"must be equal":          {pair, [][]int32{{1}}},
	} {
		s := op.NewScope()
		_, err := run(s, sets.Union(s, op.Const(s, operands[0]), op.Const(s, operands[1])).Values)
		assert.ErrorIs(t, err, tf.InvalidArgument)
		assert.ErrorContains(t, err, message)
	}

	s := op.NewScope()
	unordered := sets.Sparse{Indices: op.Const(s, [][]int64{{1, 0}, {0, 0}}), Values: op.Const(s, []int32{1, 2}), Shape: op.Const(s, []int64{2, 1})}
	_, err := run(s, sets.Size(s, unordered))
	assert.ErrorContains(t, err, "out of order")
	assert.Zero(t, sets.Union(nil, tf.Output{}, sets.Sparse{}))
}

func ExampleIntersection() {
	s := op.NewScope()
	liked := op.Const(s, [][]string{{"tea", "jam", "figs"}, {"rye", "rye", "oats"}})
	stocked := op.Const(s, [][]string{{"tea", "figs"}, {"tea", "figs"}})
	both := sets.Intersection(s, liked, stocked)
	fmt.Println(run(s, both.Values, sets.Size(s, both)))
	// Output: [[figs tea] [2 0]] <nil>
}
