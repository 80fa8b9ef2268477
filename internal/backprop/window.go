package backprop

import (
	"fmt"

	G "gorgonia.org/gorgonia"

	"github.com/activation/activation/internal/engine"
	"github.com/activation/activation/internal/kernel"
)

// This file has the moves of a window that slides over images: convolutions and max pools.

// windowsOf returns those of a stock convolution or pool, without padding or dilation.
func windowsOf(op G.Op, image []int, placesDown, placesAcross int) kernel.Windows {
	w := decode[windowFields](op)
	return kernel.Windows{
		Images: image[0], Channels: image[1],
		Down:   kernel.Slide{Length: image[2], Places: placesDown, Taps: w.Height, Stride: w.StrideDown, Dilation: 1},
		Across: kernel.Slide{Length: image[3], Places: placesAcross, Taps: w.Width, Stride: w.StrideAcross, Dilation: 1},
	}
}

func im2colRule(s site, _ int) *G.Node {
	w, op := windowsOf(s.op, s.shape(), s.output.Shape()[1], s.output.Shape()[2]), decode[im2colFields](s.op)
	w.Down.Pad, w.Down.Dilation = op.PadDown, op.DilationDown
	w.Across.Pad, w.Across.Dilation = op.PadAcross, op.DilationAcross
	return s.undo(move{
		name:    fmt.Sprint("Im2Col", w),
		forward: onSlices(1, unfolding[float32](w), unfolding[float64](w)),
		back:    onSlices(1, folding[float32](w), folding[float64](w)),
	})
}

func unfolding[T kernel.Float](w kernel.Windows) sliceFunc[T] {
	return func(dst []T, in [][]T) { kernel.Unfold(w, dst, in[0], false) }
}

func folding[T kernel.Float](w kernel.Windows) sliceFunc[T] {
	return func(dst []T, in [][]T) { kernel.Unfold(w, in[0], dst, true) }
}

// poolWindows returns those of a stock max pool.
func poolWindows(op G.Op, image, pooled []int) kernel.Windows {
	w, pads := windowsOf(op, image, pooled[2], pooled[3]), decode[poolFields](op)
	w.Down.Pad, w.Across.Pad = pads.PadDown, pads.PadAcross
	return w
}

func maxPoolRule(s site, _ int) *G.Node {
	return s.undo(largest(poolWindows(s.op, s.shape(), s.output.Shape())), s.inputs[0], s.output)
}

// maxRule moves the reduced axes to the end, where each window is then a row.
func maxRule(s site, _ int) *G.Node {
	axes, shape := sortedAxes(s.op), s.shape()
	order, rows := lastly(len(shape), axes), size(s.output)
	width := engine.Size(shape) / rows
	matrix := shaped(s.seed, rows, width)
	eachRow := largest(kernel.Windows{
		Images: rows, Channels: 1,
		Down:   kernel.Slide{Length: 1, Places: 1, Taps: 1, Stride: 1, Dilation: 1},
		Across: kernel.Slide{Length: width, Places: 1, Taps: width, Stride: 1, Dilation: 1},
	})
	x := s.permute(s.inputs[0], shape, order, matrix)
	return s.unpermute(s.move(eachRow.adjoint(), matrix, s.seed, x, s.output), shape, order, typeOf(s.inputs[0]))
}

// largest returns the move that takes one element of each window. Its guides are the
// images and their maxima, and it takes the place of the first that is the maximum.
func largest(w kernel.Windows) move {
	return move{
		name:    fmt.Sprint("Largest", w),
		forward: onSlices(3, pooling[float32](w, false), pooling[float64](w, false)),
		back:    onSlices(3, pooling[float32](w, true), pooling[float64](w, true)),
	}
}

func pooling[T kernel.Float](w kernel.Windows, back bool) sliceFunc[T] {
	return func(dst []T, in [][]T) { kernel.Pool(w, dst, in[0], in[1], in[2], back) }
}
