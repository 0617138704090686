package autodiff

import (
	"slices"
	"strings"
)

var (
	conv2D    = convolution{"Conv2D", "Conv2DBackpropInput", "Conv2DBackpropFilter", []string{"explicit_paddings", "use_cudnn_on_gpu"}}
	conv3D    = convolution{"Conv3D", "Conv3DBackpropInputV2", "Conv3DBackpropFilterV2", nil}
	depthwise = convolution{
		"DepthwiseConv2dNative", "DepthwiseConv2dNativeBackpropInput", "DepthwiseConv2dNativeBackpropFilter",
		[]string{"explicit_paddings"},
	}
)

// convolution names three ops, each of which has its gradients in the other two.
type convolution struct {
	forward, byInput, byFilter string
	ownAttrs                   []string
}

func (c convolution) attrs(b *builder) Attrs {
	return b.attrs(append([]string{"strides", "padding", "data_format"}, c.ownAttrs...)...)
}

func (b *builder) isDilated() bool {
	return slices.ContainsFunc(attr[[]int64](b, "dilations"), func(rate int64) bool { return rate != 1 })
}

// op refuses dilations, which some of these kernels ignore on the CPU, so that
// the function to differentiate depends on the device.
func (c convolution) op(b *builder, opType string, args ...any) *Tensor {
	if b.isDilated() {
		return b.refuse("dilations; use SpaceToBatchND and BatchToSpaceND around the op")
	}
	return b.op(opType, append(args, c.attrs(b))...)
}

func (c convolution) ofForward(b *builder) *Tensor {
	switch {
	case b.isDilated() && c.forward == conv2D.forward:
		return dilatedConv2D(b)
	case b.i == 0:
		return c.op(b, c.byInput, b.shape(b.x), b.in(1), b.g)
	}
	return c.op(b, c.byFilter, b.in(0), b.shape(b.x), b.g)
}

func (c convolution) ofByInput(b *builder) *Tensor {
	if b.i == 1 {
		return c.op(b, c.byFilter, b.g, b.shape(b.x), b.in(2))
	}
	return c.op(b, c.forward, b.g, b.in(1))
}

func (c convolution) ofByFilter(b *builder) *Tensor {
	if b.i == 0 {
		return c.op(b, c.byInput, b.shape(b.x), b.g, b.in(2))
	}
	return c.op(b, c.forward, b.in(0), b.g)
}

// dilatedConv2D does without dilated backward kernels, which most CPU builds
// lack. Moving each phase of the dilation into the batch leaves a plain, unpadded
// convolution of stride one. Its vectors have an entry for each of the four axes.
func dilatedConv2D(b *builder) *Tensor {
	image, filter := b.in(0), b.in(1)
	rates, strides := b.int32s("dilations"), b.int32s("strides")
	format, window := attr[string](b, "data_format"), b.span(b.shape(filter), 0, 2)
	isSpatial, taps := []int32{0, 1, 1, 0}, b.join([]int32{1}, window, []int32{1})
	if strings.HasPrefix(format, "NC") {
		isSpatial, taps = []int32{0, 0, 1, 1}, b.join([]int32{1, 1}, window)
	}
	sizes, reach := b.shape(image), b.mul(b.sub(taps, 1), rates)
	end := b.add(b.mul(b.sub(b.shape(b.y), 1), strides), 1) // of the outputs, at stride one

	before := b.operand([]int32{0, 0, 0, 0})
	missing := b.mul(b.op("Maximum", b.sub(b.add(end, reach), sizes), 0), isSpatial)
	switch attr[string](b, "padding") {
	case "SAME":
		before = b.op("FloorDiv", missing, 2)
	case "EXPLICIT":
		before = b.op("StridedSlice", b.int32s("explicit_paddings"), []int32{0}, []int32{8}, []int32{2})
	}
	padded := b.add(sizes, b.op("Maximum", missing, before))
	padded = b.add(padded, b.op("FloorMod", b.neg(padded), rates))
	block := b.span(rates, 1, 4)
	paddings := b.span(b.op("Pack", b.list(before, b.sub(b.sub(padded, sizes), before)), Attrs{"axis": 1}), 1, 4)

	full := b.where(b.op("Equal", isSpatial, 1), b.sub(padded, reach), b.shape(b.y))
	g := b.op("StridedSliceGrad", full, []int32{0, 0, 0, 0}, end, strides, b.g)
	g = b.op("SpaceToBatchND", g, block, b.op("ZerosLike", paddings))
	phases := b.op("SpaceToBatchND", image, block, paddings)
	plain := Attrs{"strides": []int64{1, 1, 1, 1}, "padding": "VALID", "data_format": format}
	if b.i == 0 {
		return b.reshaped(b.op("BatchToSpaceND", b.op(conv2D.byInput, b.shape(phases), filter, g, plain), block, paddings))
	}
	return b.op(conv2D.byFilter, phases, b.shape(filter), g, plain)
}

// int32s makes a constant of an attribute that lists integers.
func (b *builder) int32s(name string) *Tensor {
	var values []int32
	for _, value := range attr[[]int64](b, name) {
		values = append(values, int32(value))
	}
	return b.operand(values)
}
