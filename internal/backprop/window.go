package backprop

import (
	"fmt"
	"slices"

	G "gorgonia.org/gorgonia"

	"github.com/activation/activation/internal/engine"
	"github.com/activation/activation/internal/kernel"
)

// This file has the moves of a window that slides over images: convolutions and max pools.

// A slide is how a window moves along one axis of an image.
type slide struct {
	length   int // of the image
	places   int // of the window
	taps     int // the elements in a window
	stride   int
	dilation int
	pad      int // before the image
}

// index returns the element under a tap of the window at a place. It may be in the padding.
func (s slide) index(place, tap int) int { return place*s.stride + tap*s.dilation - s.pad }

// placesInside returns the places at which a tap is in the image.
func (s slide) placesInside(tap int) (first, end int) {
	ceil := func(n int) int { return max(n+s.stride-1, 0) / s.stride }
	return ceil(-s.index(0, tap)), min(ceil(s.length-s.index(0, tap)), s.places)
}

// indexesInside returns the elements of the image in the window at a place, without dilation.
func (s slide) indexesInside(place int) (first, end int) {
	return max(s.index(place, 0), 0), min(s.index(place, s.taps), s.length)
}

// windows are those of a batch of images.
type windows struct {
	images, channels int
	down, across     slide
}

func (w windows) planeLen() int { return w.down.length * w.across.length }

// windowsOf reads the fields that the stock convolution and the stock pools share.
func windowsOf(op G.Op, image []int, placesDown, placesAcross int) windows {
	return windows{
		images: image[0], channels: image[1],
		down:   slide{length: image[2], places: placesDown, taps: intField(op, "h"), stride: intField(op, "strideH"), dilation: 1},
		across: slide{length: image[3], places: placesAcross, taps: intField(op, "w"), stride: intField(op, "strideW"), dilation: 1},
	}
}

func im2colRule(s site, _ int) *G.Node {
	w := windowsOf(s.op, s.shape(), s.output.Shape()[1], s.output.Shape()[2])
	w.down.pad, w.down.dilation = intField(s.op, "padH"), intField(s.op, "dilationH")
	w.across.pad, w.across.dilation = intField(s.op, "padW"), intField(s.op, "dilationW")
	return s.undo(move{
		name:    fmt.Sprint("Im2Col", w),
		forward: onSlices(1, unfolding[float32](w, false), unfolding[float64](w, false)),
		back:    onSlices(1, unfolding[float32](w, true), unfolding[float64](w, true)),
	})
}

// unfolding copies each window of the images to a row or, if back is set, adds the
// rows into the images.
func unfolding[T kernel.Float](w windows, back bool) sliceFunc[T] {
	imageLen := w.channels * w.planeLen()
	bandLen := w.across.places * w.channels * w.down.taps * w.across.taps
	return func(dst []T, in [][]T) {
		images, rows := in[0], dst
		if back {
			images, rows = dst, in[0]
		}
		kernel.InParts(w.images, len(rows), func(first, end int) {
			for i := first; i < end; i++ {
				for place := 0; place < w.down.places; place++ {
					band := rows[(i*w.down.places+place)*bandLen:][:bandLen]
					unfoldBand(&w, images[i*imageLen:][:imageLen], band, place, back)
				}
			}
		})
	}
}

// unfoldBand is unfolding for the windows at one place down an image. The inner loop
// runs across the image, since that is far longer than a window is wide.
func unfoldBand[T kernel.Float](w *windows, image, band []T, place int, back bool) {
	rowLen, stride := w.channels*w.down.taps*w.across.taps, w.across.stride
	for tapAcross := 0; tapAcross < w.across.taps; tapAcross++ {
		first, end := w.across.placesInside(tapAcross)
		for tapDown := 0; tapDown < w.down.taps && first < end; tapDown++ {
			y := w.down.index(place, tapDown)
			if y < 0 || y >= w.down.length {
				continue
			}
			for channel := 0; channel < w.channels; channel++ {
				line := image[channel*w.planeLen()+y*w.across.length+w.across.index(first, tapAcross):]
				column := band[first*rowLen+(channel*w.down.taps+tapDown)*w.across.taps+tapAcross:]
				if back {
					addStrided(line, stride, column, rowLen, end-first)
				} else {
					addStrided(column, rowLen, line, stride, end-first)
				}
			}
		}
	}
}

//go:noinline
func addStrided[T kernel.Float](dst []T, dstStride int, src []T, srcStride, count int) {
	for to, from := 0, 0; count > 0; count-- {
		dst[to] += src[from]
		to, from = to+dstStride, from+srcStride
	}
}

// poolWindows returns those of a stock max pool.
func poolWindows(op G.Op, image, pooled []int) windows {
	w := windowsOf(op, image, pooled[2], pooled[3])
	// Given four pads, Gorgonia puts the southern and the eastern one before the image.
	w.down.pad, w.across.pad = intField(op, "padSouth"), intField(op, "padEast")
	return w
}

func maxPoolRule(s site, _ int) *G.Node {
	return s.undo(largest(poolWindows(s.op, s.shape(), s.output.Shape())), s.inputs[0], s.output)
}

// maxRule moves the reduced axes to the end, where each window is then a row.
func maxRule(s site, _ int) *G.Node {
	axes, shape := intsField(s.op, "along"), s.shape()
	slices.Sort(axes)
	order, rows := lastly(len(shape), axes), size(s.output)
	width := engine.Size(shape) / rows
	matrix := shaped(s.seed, rows, width)
	eachRow := largest(windows{
		images: rows, channels: 1,
		down:   slide{length: 1, places: 1, taps: 1, stride: 1, dilation: 1},
		across: slide{length: width, places: 1, taps: width, stride: 1, dilation: 1},
	})
	x := s.permute(s.inputs[0], shape, order, matrix)
	return s.unpermute(s.move(eachRow.adjoint(), matrix, s.seed, x, s.output), shape, order, typeOf(s.inputs[0]))
}

// largest returns the move that takes one element of each window. Its guides are the
// images and their maxima, and it takes the place of the first that is the maximum.
func largest(w windows) move {
	return move{
		name:    fmt.Sprint("Largest", w),
		forward: onSlices(3, pooling[float32](w, false), pooling[float64](w, false)),
		back:    onSlices(3, pooling[float32](w, true), pooling[float64](w, true)),
	}
}

func pooling[T kernel.Float](w windows, back bool) sliceFunc[T] {
	return func(dst []T, in [][]T) {
		src, images, maxima := in[0], in[1], in[2]
		kernel.InParts(w.images*w.channels, len(images), func(first, end int) {
			chosen := make([]int, w.across.places)
			for plane := first; plane < end; plane++ {
				for place := 0; place < w.down.places; place++ {
					start, line := plane*w.planeLen(), (plane*w.down.places+place)*len(chosen)
					firstLargest(&w, chosen, images[start:], maxima[line:], place)
					for i, at := range chosen {
						if back {
							dst[start+at] += src[line+i]
						} else {
							dst[line+i] = src[start+at]
						}
					}
				}
			}
		})
	}
}

// firstLargest finds the maximum of each window at one place down a plane. It looks at
// every element, from the last to the first, since a branch to stop early would be a
// coin toss. Where no element is the maximum, as with NaN, the first one counts.
func firstLargest[T kernel.Float](w *windows, chosen []int, plane, maxima []T, place int) {
	top, bottom := w.down.indexesInside(place)
	width := w.across.length
	for i := range chosen {
		left, right := w.across.indexesInside(i)
		at, maximum := top*width+left, maxima[i]
		for start := (bottom - 1) * width; start >= top*width; start -= width {
			for j := start + right - 1; j >= start+left; j-- {
				if plane[j] == maximum {
					at = j
				}
			}
		}
		chosen[i] = at
	}
}
