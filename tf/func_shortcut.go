package tf

import (
	"context"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/tflow-go/tflow/internal/native/capi"
	"github.com/tflow-go/tflow/internal/tuning"
	"github.com/tflow-go/tflow/third_party/tfpb"
)

func init() {
	tuning.Load = func(dir string, tags []string, options any, shortcuts []tuning.Shortcut, cleanUp func()) (any, error) {
		model, err := loadFromDisk(context.Background(), dir, LoadOptions{Tags: tags, Session: options.(*SessionOptions)}, cleanUp)
		if err == nil {
			model.Session.model.shortcuts = shortcuts
		}
		return model, err
	}
}

// A shortcut is a faster form of a Func, which package optimize made for
// ordinary inputs. A compiled one serves only a few shapes, so that nothing is compiled while serving.
type shortcut struct {
	fn *Func
	// shapes has, for each kind of call, the shapes of the inputs in the Func's order. It is nil if any will do.
	shapes [][][]int64
	// dtypes are those of the tensors that a run feeds.
	dtypes []tfpb.DataType
}

// newShortcuts prepares those that the session has for f. A compiled call
// computes every output, so it is left out unless f fetches them all.
func (f *Func) newShortcuts(allOutputs bool) (shortcuts []shortcut, err error) {
	for _, given := range f.session.model.shortcuts {
		if given.Signature != f.name || given.Shapes != nil && !allOutputs {
			continue
		}
		var s shortcut
		if s.fn, err = f.fetching(given.Outputs); err != nil {
			return nil, err
		}
		if s.fn.router != nil && given.Bounded {
			s.fn.router.boundedCost = true
		}
		for _, shapes := range given.Shapes {
			s.shapes = append(s.shapes, mapSlice(f.inputs, func(e entry) []int64 { return shapes[e.key] }))
		}
		for _, part := range partsOf(f.inputs) {
			s.dtypes = append(s.dtypes, tfpb.DataType(part.DType))
		}
		shortcuts = append(shortcuts, s)
	}
	return shortcuts, nil
}

// fetching returns a copy of f that fetches other tensors in place of its outputs.
func (f *Func) fetching(replacements map[string]string) (*Func, error) {
	other, graph := *f, f.session.graph
	other.plan.Warm, other.router, other.shortcuts = new(atomic.Bool), f.newRouter(), nil
	err := graph.use(func(native capi.Graph) (err error) {
		other.plan.Fetches, err = tryMapSlice(partsOf(f.outputs), func(part TensorInfo) (capi.Port, error) {
			return graph.findPort(native, replacements[part.Name])
		})
		return err
	})
	return &other, err
}

func partsOf(entries []entry) (all []TensorInfo) {
	for _, e := range entries {
		parts, _ := e.info.denseParts() // They have been resolved once.
		all = append(all, parts...)
	}
	return all
}

// fastestFor returns the first shortcut that suits the run's inputs, or else f.
func (f *Func) fastestFor(r *run) *Func {
	for i := range f.shortcuts {
		if s := &f.shortcuts[i]; s.takesShapes(r) && s.takesValues(r) {
			return s.fn
		}
	}
	return f
}

func (s *shortcut) takesShapes(r *run) bool {
	return s.shapes == nil || slices.ContainsFunc(s.shapes, func(shapes [][]int64) bool {
		return slices.EqualFunc(r.held, shapes, func(b *buffer, shape []int64) bool { return slices.Equal(b.shape, shape) })
	})
}

func (s *shortcut) takesValues(r *run) bool {
	return slices.EqualFunc(r.held, s.dtypes, func(b *buffer, dtype tfpb.DataType) bool {
		return tuning.IsOrdinary(dtype, b.bytes())
	})
}

// declined reports that a run took a shortcut, and must be made again without it.
func declined(err error) bool {
	return CodeOf(err) == InvalidArgument && strings.Contains(err.Error(), tuning.Declined)
}

func (f *Func) callWithoutShortcut(ctx context.Context, inputs Tensors, options []RunOption) (Tensors, error) {
	general := *f
	general.shortcuts = nil
	return general.call(ctx, inputs, options)
}
