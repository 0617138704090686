package tf

import (
	"github.com/tflow-go/tflow/internal/native/capi"
	"github.com/tflow-go/tflow/third_party/tfpb"
)

// join makes a new eager context the task that def names, so that it can place ops on the cluster's other tasks.
func (c *Context) join(def *tfpb.ServerDef) error {
	return listen(def, func(serialized []byte) error {
		return c.use(func(native capi.Context, _ bool) error { return native.Join(serialized) })
	})
}
