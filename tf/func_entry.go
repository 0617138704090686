package tf

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/tflow-go/tflow/internal/native/capi"
	"github.com/tflow-go/tflow/internal/status"
)

// An entry is one input or output of a signature. TensorFlow feeds and fetches only dense
// tensors, so a sparse or ragged entry stands for several tensors of the graph.
type entry struct {
	// key is the entry's name in the signature.
	key  string
	info TensorInfo
	// ports are the graph's tensors, in the order of info.denseParts.
	ports []capi.Port
}

// findEntries looks up the tensors of a signature's inputs or outputs, and sorts the entries by key. It is called inside g.use.
func findEntries(g *Graph, native capi.Graph, infos map[string]TensorInfo) ([]entry, error) {
	infos = expandExtensions(infos)
	return tryMapSlice(slices.Sorted(maps.Keys(infos)), func(key string) (entry, error) {
		e := entry{key: key, info: infos[key]}
		parts, err := e.info.denseParts()
		if err == nil {
			e.ports, err = tryMapSlice(parts, func(part TensorInfo) (capi.Port, error) { return g.findPort(native, part.Name) })
		}
		if err == nil && e.info.Layout == Dense && e.info.DType == 0 {
			e.info.DType = DataType(e.ports[0].OutputType()).base()
		}
		return e, status.Wrapf(err, "entry %q", key)
	})
}

// portsOf lists the ports of all the entries, in order.
func portsOf(entries []entry) (ports []capi.Port) {
	for _, e := range entries {
		ports = append(ports, e.ports...)
	}
	return ports
}

// densePartsOf lists the graph's tensors behind the entries, in the order of their ports.
func densePartsOf(entries []entry) (all []TensorInfo) {
	for _, e := range entries {
		parts, _ := e.info.denseParts() // It succeeded when the entry was made.
		all = append(all, parts...)
	}
	return all
}

// tensorNamesOf lists the names of the tensors that densePartsOf gives.
func tensorNamesOf(entries []entry) []string {
	return mapSlice(densePartsOf(entries), func(part TensorInfo) string { return part.Name })
}

// infosOf describes the entries as a Signature does.
func infosOf(entries []entry) map[string]TensorInfo {
	infos := make(map[string]TensorInfo, len(entries))
	for _, e := range entries {
		infos[e.key] = e.info
	}
	return infos
}

// denseParts returns the dense tensors that make up an entry: the entry itself if it is dense, or else its components.
func (info *TensorInfo) denseParts() ([]TensorInfo, error) {
	switch n := len(info.Components); {
	case info.Layout == Dense:
		return []TensorInfo{*info}, nil
	case info.Layout == Sparse && n == 3, info.Layout == Ragged && n > 1 && n == info.RaggedRank+1:
		return info.Components, nil
	}
	return nil, invalidf("a %v entry cannot have %d components", info.Layout, len(info.Components))
}

// feed checks t against the entry, and adds its dense tensors to the run.
func (e *entry) feed(r *run, t *Tensor) error {
	switch {
	case !t.exists():
		return invalidf("the tensor is nil")
	case t.Layout() != e.info.Layout:
		return invalidf("got a %v tensor, but the signature takes a %v one", t.Layout(), e.info.Layout)
	case t.state.dtype != e.info.DType:
		return invalidf("got %v, but the signature takes %v", t.state.dtype, e.info.DType)
	case e.info.Layout == Sparse:
		return e.feedSparse(r, t)
	case e.info.Layout == Ragged:
		return e.feedRagged(r, t)
	}
	b, err := r.feed(t)
	if err != nil {
		return err
	}
	return e.checkShape(b.shape)
}

func (e *entry) checkShape(dims []int64) error {
	if !e.info.Shape.Accepts(dims) {
		return invalidf("got shape %v, but the signature takes %v", MakeShape(dims...), e.info.Shape)
	}
	return nil
}

// feedSparse adds the indices, the values and the dense shape of t to the run.
func (e *entry) feedSparse(r *run, t *Tensor) error {
	c := t.state.composite
	if err := e.checkShape(c.shape); err != nil {
		return err
	}
	indicesErr := r.feedOwned(FromSlice(c.indices, t.NumElements(), int64(len(c.shape))))
	_, valuesErr := r.feed(t)
	return cmp.Or(indicesErr, valuesErr, r.feedOwned(FromSlice(c.shape, -1)))
}

// feedRagged adds the values of t to the run, and then its row splits, outermost first.
func (e *entry) feedRagged(r *run, t *Tensor) error {
	c := t.state.composite
	if len(c.rowSplits) != e.info.RaggedRank {
		return invalidf("got %d ragged dimensions, but the signature takes %d", len(c.rowSplits), e.info.RaggedRank)
	}
	// A signature may fix the length of a dimension that is stored as ragged.
	dims := slices.Clone(c.shape)
	for d, splits := range c.rowSplits {
		if size := e.info.Shape.Size(d + 1); size >= 0 && rowsHaveLength(splits, size) {
			dims[d+1] = size
		}
	}
	if err := e.checkShape(dims); err != nil {
		return err
	}
	if _, err := r.feed(t); err != nil {
		return err
	}
	for d, splits := range c.rowSplits {
		if err := r.feedOwned(splitsTensor(splits, e.info.Components[d+1].DType)); err != nil {
			return err
		}
	}
	return nil
}

// rowsHaveLength reports whether every row that the splits mark out has that length.
func rowsHaveLength(splits []int64, length int64) bool {
	for i := 1; i < len(splits); i++ {
		if splits[i]-splits[i-1] != length {
			return false
		}
	}
	return true
}

// splitsTensor makes a tensor of row splits, of the type that the signature takes: int32 or int64.
func splitsTensor(splits []int64, dt DataType) (*Tensor, error) {
	if dt != Int32 {
		return FromSlice(splits, -1)
	}
	if last := splits[len(splits)-1]; last > math.MaxInt32 {
		return nil, invalidf("row split %d does not fit the signature's int32", last)
	}
	return FromSlice(mapSlice(splits, func(split int64) int32 { return int32(split) }), -1)
}

// takeOutput takes the entry's tensors out of the run's results, where they begin at index first.
// It joins the parts of a sparse or ragged output into one Tensor.
func (e *entry) takeOutput(r *run, first int) (*Tensor, error) {
	if e.info.Layout == Dense {
		return r.take(first), nil
	}
	parts := make([]*Tensor, len(e.ports))
	for i := range parts {
		parts[i] = r.take(first + i)
	}
	valuesAt := 0
	if e.info.Layout == Sparse {
		valuesAt = 1
	}
	values := parts[valuesAt]
	parts = slices.Delete(parts, valuesAt, valuesAt+1)
	defer closeAll(parts)
	lists, err := tryMapSlice(parts, readIndices)
	switch {
	case err != nil:
	case e.info.Layout == Sparse:
		values.state.composite, err = sparseStructure(lists[0], int(values.NumElements()), values.ValuesShape(), lists[1])
	default:
		values.state.composite, err = raggedStructure(lists, values.ValuesShape())
	}
	if err != nil {
		values.Close()
		return nil, err
	}
	return values, nil
}

// readIndices returns the elements of an int32 or int64 tensor.
func readIndices(t *Tensor) ([]int64, error) {
	if t.DataType() != Int32 {
		return ToSlice[int64](t)
	}
	narrow, err := ToSlice[int32](t)
	return mapSlice(narrow, func(index int32) int64 { return int64(index) }), err
}
