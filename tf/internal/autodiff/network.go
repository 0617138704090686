package autodiff

import "slices"

var networkRules = map[string]rule{
	conv2D.forward: conv2D.ofForward, conv2D.byInput: conv2D.ofByInput, conv2D.byFilter: conv2D.ofByFilter,
	conv3D.forward: conv3D.ofForward, conv3D.byInput: conv3D.ofByInput, conv3D.byFilter: conv3D.ofByFilter,
	depthwise.forward: depthwise.ofForward, depthwise.byInput: depthwise.ofByInput, depthwise.byFilter: depthwise.ofByFilter,

	"AvgPool":   averagePool("AvgPoolGrad"),
	"AvgPool3D": averagePool("AvgPool3DGrad"),
	"MaxPool": func(b *builder) *Tensor {
		return b.op("MaxPoolGrad", b.x, b.y, b.g, b.attrs("ksize", "strides", "padding", "data_format", "explicit_paddings"))
	},
	"MaxPoolV2": func(b *builder) *Tensor {
		return b.op("MaxPoolGradV2", b.x, b.y, b.g, b.in(1), b.in(2), b.attrs("padding", "data_format"))
	},
	"MaxPool3D": func(b *builder) *Tensor { return b.op("MaxPool3DGrad", b.x, b.y, b.g, b.poolAttrs()) },
	"LRN": func(b *builder) *Tensor {
		return b.op("LRNGrad", b.g, b.x, b.y, b.attrs("depth_radius", "bias", "alpha", "beta"))
	},
	"FractionalAvgPool": func(b *builder) *Tensor {
		return b.op("FractionalAvgPoolGrad", b.int64(b.shape(b.x)), b.g, b.out(1), b.out(2), b.attrs("overlapping"))
	},
	"FractionalMaxPool": func(b *builder) *Tensor {
		return b.op("FractionalMaxPoolGrad", b.x, b.y, b.g, b.out(1), b.out(2), b.attrs("overlapping"))
	},

	"BiasAdd":          each(passOn, func(b *builder) *Tensor { return b.op("BiasAddGrad", b.g, b.attrs("data_format")) }),
	"BiasAddGrad":      func(b *builder) *Tensor { return b.op("BiasAdd", zeros(b), b.g, b.attrs("data_format")) },
	"FusedBatchNormV3": batchNorm,

	"Softmax":    func(b *builder) *Tensor { return b.throughSoftmax(b.g, b.y) },
	"LogSoftmax": func(b *builder) *Tensor { return b.sub(b.g, b.mul(b.sumLast(b.g), b.op("Exp", b.y))) },

	"SoftmaxCrossEntropyWithLogits": crossEntropy,
	"SparseSoftmaxCrossEntropyWithLogits": func(b *builder) *Tensor {
		return b.plusBackprop(b.mul(b.op("ExpandDims", b.g, -1), b.out(1)), b.x)
	},
}

func (b *builder) poolAttrs() Attrs { return b.attrs("ksize", "strides", "padding", "data_format") }

func averagePool(kernel string) rule {
	return func(b *builder) *Tensor { return b.op(kernel, b.shape(b.x), b.g, b.poolAttrs()) }
}

var channelsLast = map[string]struct {
	format string
	axes   []int32
}{"NCHW": {"NHWC", []int32{0, 2, 3, 1}}, "NCDHW": {"NDHWC", []int32{0, 2, 3, 4, 1}}}

func batchNorm(b *builder) *Tensor {
	if slices.ContainsFunc(b.Grads[1:], func(g *Tensor) bool { return g != nil }) {
		return b.refuse("the statistics that it returns")
	}
	training, scale := attr[bool](b, "is_training"), b.in(1)
	mean, variance := b.in(3), b.in(4)
	if training {
		mean, variance = b.out(3), b.out(4)
	}
	g, x, attrs := b.g, b.in(0), b.attrs("epsilon", "data_format", "is_training")
	order, isMoved := channelsLast[attr[string](b, "data_format")]
	if isMoved = isMoved && !training; isMoved { // The CPU's kernel for inference takes no other layout.
		g, x, attrs["data_format"] = b.op("Transpose", g, order.axes), b.op("Transpose", x, order.axes), order.format
	}
	grad := func(i int) *Tensor {
		return b.nth(i, "FusedBatchNormGradV3", g, x, scale, mean, variance, b.out(5), attrs)
	}
	switch {
	case b.i == 0 && isMoved:
		return b.op("Transpose", grad(0), b.op("InvertPermutation", order.axes))
	case b.i < 3:
		return grad(b.i)
	case training:
		return nil
	}
	padded := b.add(variance, float64(attr[float32](b, "epsilon")))
	if b.i == 3 {
		return b.neg(b.mul(b.mul(grad(2), scale), b.op("Rsqrt", padded)))
	}
	return b.div(b.mul(b.mul(grad(1), scale), -0.5), padded)
}

func (b *builder) sumLast(t *Tensor) *Tensor { return b.op("Sum", t, -1, Attrs{"keep_dims": true}) }

func (b *builder) throughSoftmax(g, softmax *Tensor) *Tensor {
	return b.mul(b.sub(g, b.sumLast(b.mul(g, softmax))), softmax)
}

// plusBackprop adds what flows through a cross entropy's second output, softmax - labels.
func (b *builder) plusBackprop(g, logits *Tensor) *Tensor {
	if second := b.at(b.Grads, 1); second != nil {
		return b.add(g, b.throughSoftmax(second, b.op("Softmax", logits)))
	}
	return g
}

// crossEntropy does not use the op's second output, which is the gradient only if the labels sum to one.
func crossEntropy(b *builder) *Tensor {
	full := func(i int) *Tensor { return b.op("BroadcastTo", b.in(i), b.shape(b.out(1))) }
	g, logits, labels := b.op("ExpandDims", b.g, -1), full(0), full(1)
	if b.i == 1 {
		return b.sumToInput(b.neg(b.add(b.mul(g, b.op("LogSoftmax", logits)), b.grad(1))))
	}
	slope := b.sub(b.mul(b.op("Softmax", logits), b.sumLast(labels)), labels)
	return b.sumToInput(b.plusBackprop(b.mul(g, slope), logits))
}
