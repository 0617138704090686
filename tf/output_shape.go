package tf

import (
	"fmt"

	"github.com/tflow-go/tflow/internal/native/capi"
)

// SetShape adds to what the graph knows of the tensor's shape, for the
// operations added afterwards. It fails if the two contradict each other.
// Nothing checks the claim when the graph runs; the EnsureShape op does.
func (p Output) SetShape(shape Shape) error {
	g := p.Op.orNone().graph
	return fail(fmt.Sprintf("set shape of %v", p), g.use(func(native capi.Graph) error {
		port, err := g.port(p)
		if err != nil || shape.NumDimensions() < 0 {
			return err
		}
		if _, err := product(shape.dims, -1); err != nil {
			return err
		}
		return native.SetShape(port, shape.dims)
	}))
}
