package tf

import (
	"context"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/tflow-go/tflow/internal/capi"
	"github.com/tflow-go/tflow/internal/tuning"
)

func init() {
	tuning.Load = func(dir string, tags []string, options any, shortcut *tuning.Shortcut, cleanUp func()) (any, error) {
		model, err := loadSavedModel(dir, tags, options.(*SessionOptions), cleanUp)
		if err == nil {
			model.Session.shortcut = shortcut
		}
		return model, err
	}
}

// A shortcut is the compiled form of a Func, which package optimize made for
// inputs of a few shapes. Others take the usual path, so nothing is compiled while serving.
type shortcut struct {
	compiled *Func
	// shapes has, for each kind of call, the shapes of the inputs in the Func's order.
	shapes [][][]int64
}

// newShortcut returns nil if the session has none for f.
func (f *Func) newShortcut() (*shortcut, error) {
	given, graph := f.session.shortcut, f.session.graph
	if given == nil || given.Signature != f.name {
		return nil, nil
	}
	compiled := *f
	compiled.plan.Fetches, compiled.plan.Warm = nil, new(atomic.Bool)
	err := graph.use(func(native capi.Graph) error {
		for _, e := range f.outputs {
			parts, _ := e.info.denseParts() // They have been resolved once.
			for _, part := range parts {
				port, err := graph.findPort(native, given.Outputs[part.Name])
				if err != nil {
					return err
				}
				compiled.plan.Fetches = append(compiled.plan.Fetches, port)
			}
		}
		return nil
	})
	if compiled.router = f.newRouter(); compiled.router != nil {
		compiled.router.boundedCost = true
	}
	return &shortcut{&compiled, mapSlice(given.Shapes, func(shapes map[string][]int64) [][]int64 {
		return mapSlice(f.inputs, func(e entry) []int64 { return shapes[e.key] })
	})}, err
}

// takes reports whether the run's inputs have shapes that were compiled.
func (s *shortcut) takes(r *run) bool {
	return slices.ContainsFunc(s.shapes, func(shapes [][]int64) bool {
		return slices.EqualFunc(r.held, shapes, func(b *buffer, shape []int64) bool { return slices.Equal(b.shape, shape) })
	})
}

// declined reports that a run took a shortcut, and must be made again without it.
func declined(err error) bool {
	return CodeOf(err) == InvalidArgument && strings.Contains(err.Error(), tuning.Declined)
}

func (f *Func) callWithoutShortcut(ctx context.Context, inputs Tensors, options []RunOption) (Tensors, error) {
	general := *f
	general.shortcut = nil
	return general.call(ctx, inputs, options)
}
