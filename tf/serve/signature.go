package serve

import (
	"context"
	"maps"

	"github.com/tflow-go/tflow/tf"
)

// A signature is one of a version's, ready to call unless err says why not.
type signature struct {
	fn      *tf.Func
	info    tf.Signature
	batcher *Batcher
	// whyNoBatcher is set if batcher is nil.
	whyNoBatcher error
	// unchecked is fn for dense inputs of any shape.
	unchecked *tf.Func
	err       error
}

func newSignature(saved *tf.SavedModel, name string) *signature {
	fn, err := saved.Func(name)
	if err != nil {
		return &signature{err: err}
	}
	s := &signature{fn: fn, info: fn.Signature()}
	shapeless, twin := s.info, *saved
	shapeless.Inputs = maps.Clone(s.info.Inputs)
	for key, info := range shapeless.Inputs {
		if info.Layout == tf.Dense {
			info.Shape = tf.Shape{}
			shapeless.Inputs[key] = info
		}
	}
	twin.Signatures = map[string]tf.Signature{name: shapeless}
	s.unchecked, s.err = twin.Func(name)
	return s
}

func (s *signature) call(ctx context.Context, inputs tf.Tensors) (tf.Tensors, error) {
	if s.batcher != nil {
		return s.batcher.Call(ctx, inputs)
	}
	return s.fn.Call(ctx, inputs)
}

// needsLeeway reports whether inputs misfit the signature, but only as
// TensorFlow Serving's own examples do: it checks no shape, so its clients send
// [1, 2, 5] for [?, 1] and for [1]. Other misfits stay errors, since kernels may abort on them.
func (s *signature) needsLeeway(inputs tf.Tensors) bool {
	misfits := false
	for key, t := range inputs {
		info := s.info.Inputs[key]
		if dims := t.Shape(); info.Layout == tf.Dense && !info.Shape.Accepts(dims) {
			if misfits = true; !nearlyFits(info.Shape, dims) {
				return false
			}
		}
	}
	return misfits
}

// nearlyFits lets a first dimension of 1 have any size, and trailing dimensions of 1 be left out.
func nearlyFits(want tf.Shape, dims []int64) bool {
	if len(dims) == 0 || len(dims) > want.NumDimensions() {
		return false
	}
	for i := range want.NumDimensions() {
		switch size := want.Size(i); {
		case i >= len(dims) && size != 1:
			return false
		case i < len(dims) && size >= 0 && size != dims[i] && (i > 0 || size != 1):
			return false
		}
	}
	return true
}
