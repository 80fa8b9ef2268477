package backprop

import (
	"fmt"

	G "gorgonia.org/gorgonia"

	"github.com/activation/activation/internal/engine"
	"github.com/activation/activation/internal/kernel"
)

// This file has the rules of the stock ops that slide a window over images: convolutions and max pools.
// It also has the rule of Max, which is a max pool with one window for each row.

// windowsOf returns the windows of a stock convolution or pool, without padding or dilation. placesDown
// and placesAcross are the numbers of positions that the window takes.
func windowsOf(w windowFields, image []int, placesDown, placesAcross int) kernel.Windows {
	return kernel.Windows{
		Images: image[0], Channels: image[1],
		Down:   kernel.Slide{Length: image[2], Places: placesDown, Taps: w.Height, Stride: w.StrideDown, Dilation: 1},
		Across: kernel.Slide{Length: image[3], Places: placesAcross, Taps: w.Width, Stride: w.StrideAcross, Dilation: 1},
	}
}

// im2colRule is the rule of Im2Col, which Conv2d applies before a matrix product.
func im2colRule(s engine.Site) []*value {
	op := decode[im2colFields](s.Stock)
	w := windowsOf(op.windowFields, inputShape(s), s.Output.Shape[1], s.Output.Shape[2])
	w.Down.Pad, w.Down.Dilation = op.PadDown, op.DilationDown
	w.Across.Pad, w.Across.Dilation = op.PadAcross, op.DilationAcross
	return adjointOf(s, linear{
		name:    fmt.Sprint("Im2Col", w),
		forward: engine.OnFloats(1, unfolding[float32](w), unfolding[float64](w)),
		back:    engine.OnFloats(1, folding[float32](w), folding[float64](w)),
	})
}

// unfolding copies each window of the images to a row of a matrix.
func unfolding[T kernel.Float](w kernel.Windows) engine.SliceFunc[T] {
	return func(dst []T, in [][]T) { kernel.Unfold(w, dst, in[0], false) }
}

// folding is the adjoint of unfolding. It adds each row back into its window.
func folding[T kernel.Float](w kernel.Windows) engine.SliceFunc[T] {
	return func(dst []T, in [][]T) { kernel.Unfold(w, in[0], dst, true) }
}

// poolWindows returns the windows of a stock max pool, given the shapes of its input and its result.
func poolWindows(op G.Op, image, pooled []int) kernel.Windows {
	pool := decode[poolFields](op)
	w := windowsOf(pool.windowFields, image, pooled[2], pooled[3])
	w.Down.Pad, w.Across.Pad = pool.PadDown, pool.PadAcross
	return w
}

func maxPoolRule(s engine.Site) []*value {
	return adjointOf(s, largest(poolWindows(s.Stock, inputShape(s), s.Output.Shape)), s.Inputs[0], s.Output)
}

// maxRule moves the reduced axes to the end, which makes Max a max pool over the rows of a matrix.
func maxRule(s engine.Site) []*value {
	axes, shape := sortedAxes(s.Stock), inputShape(s)
	order, rows := axesLast(len(shape), axes), s.Output.Size()
	width := kernel.Size(shape) / rows
	matrix := s.Upstream.WithShape(rows, width)
	eachRow := largest(kernel.Windows{
		Images: rows, Channels: 1,
		Down:   kernel.Slide{Length: 1, Places: 1, Taps: 1, Stride: 1, Dilation: 1},
		Across: kernel.Slide{Length: width, Places: 1, Taps: width, Stride: 1, Dilation: 1},
	})
	x := permute(s.Inputs[0], shape, order, matrix)
	return []*value{unpermute(eachRow.adjoint().of(matrix, s.Upstream, x, s.Output), shape, order, s.Inputs[0].Type)}
}

// largest returns the linear map that selects one element of each window. Its further inputs are the images and
// their pooled maxima. It selects the first position at which the image equals the window's maximum.
func largest(w kernel.Windows) linear {
	return linear{
		name:    fmt.Sprint("Largest", w),
		forward: engine.OnFloats(3, pooling[float32](w, false), pooling[float64](w, false)),
		back:    engine.OnFloats(3, pooling[float32](w, true), pooling[float64](w, true)),
	}
}

func pooling[T kernel.Float](w kernel.Windows, back bool) engine.SliceFunc[T] {
	return func(dst []T, in [][]T) { kernel.Pool(w, dst, in[0], in[1], in[2], back) }
}
