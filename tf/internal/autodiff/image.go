package autodiff

import "github.com/tflow-go/tflow/third_party/tfpb"

var imageRules = map[string]rule{
	"ResizeBilinear": resize("ResizeBilinearGrad"),
	"ResizeBicubic":  resize("ResizeBicubicGrad"),
	"ResizeNearestNeighbor": func(b *builder) *Tensor {
		return b.op("ResizeNearestNeighborGrad", b.g, b.span(b.shape(b.x), 1, 3), b.attrs("align_corners", "half_pixel_centers"))
	},
	"CropAndResize": each(
		func(b *builder) *Tensor {
			attrs := b.attrs("method")
			attrs["T"] = typeAttr(tfpb.DataType_DT_FLOAT)
			return b.like(b.op("CropAndResizeGradImage", b.g, b.in(1), b.in(2), b.shape(b.x), attrs), b.x)
		},
		func(b *builder) *Tensor {
			if attr[string](b, "method") == "nearest" {
				return zeros(b)
			}
			return b.op("CropAndResizeGradBoxes", b.g, b.in(0), b.x, b.in(2))
		}),
	"ScaleAndTranslate": func(b *builder) *Tensor {
		if b.i > 0 {
			return b.refuse("the scale or the translation")
		}
		return b.like(b.op("ScaleAndTranslateGrad", b.g, b.like(b.x, b.y), b.in(2), b.in(3), b.attrs("kernel_type", "antialias")), b.x)
	},
}

// resize works in float32, as the op's output is for any type of image.
func resize(kernel string) rule {
	return func(b *builder) *Tensor {
		return b.like(b.op(kernel, b.g, b.like(b.x, b.y), b.attrs("align_corners", "half_pixel_centers")), b.x)
	}
}
