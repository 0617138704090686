package tf

import (
	"maps"
	"slices"
)

// WithInputShapes returns a Func that checks the named dense inputs against
// other shapes than the signature declares. The zero [Shape] accepts any.
//
// It suits a model that was exported with a batch of 1 but works on more, and a
// service that must accept less than its model does. The graph does not change:
// a shape that it cannot take fails in a kernel, and some kernels abort the process.
func (f *Func) WithInputShapes(shapes map[string]Shape) (*Func, error) {
	const action = "set input shapes"
	if f == nil || f.session == nil {
		return nil, fail(action, invalidf("the Func is nil"))
	}
	changed := *f
	changed.inputs = slices.Clone(f.inputs)
	for _, key := range slices.Sorted(maps.Keys(shapes)) {
		i := slices.IndexFunc(f.inputs, func(e entry) bool { return e.key == key })
		if i < 0 {
			return nil, fail(action, invalidf("there is no input %q; the inputs are %s", key, quotedKeys(infosOf(f.inputs))))
		}
		if layout := f.inputs[i].info.Layout; layout != Dense {
			return nil, fail(action, invalidf("input %q is %v, and only a dense input can take another shape", key, layout))
		}
		changed.inputs[i].info.Shape = shapes[key]
	}
	return &changed, nil
}
