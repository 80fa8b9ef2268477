package kernel

import (
	"slices"

	"github.com/activation/activation/internal/simd"
)

// A Layout says where a tensor's elements are in memory: at Offset + Σ index·stride. Slices,
// transposes and broadcasts only change those numbers. An axis of length 1 has the stride 0.
type Layout struct {
	Offset  int
	Strides []int
}

// RowMajor returns the contiguous row-major layout of a shape.
func RowMajor(shape []int) Layout {
	l := Layout{Strides: make([]int, len(shape))}
	setRowMajor(l.Strides, shape)
	return l
}

// setRowMajor sets the row-major strides of a shape. It skips axes of length 1, so strides must start as zeros.
func setRowMajor(strides, shape []int) {
	for axis, stride := len(shape)-1, 1; axis >= 0; axis-- {
		if shape[axis] > 1 {
			strides[axis] = stride
		}
		stride *= shape[axis]
	}
}

// Broadcast returns l with new leading axes of stride 0, so that it has at least the given rank.
func (l Layout) Broadcast(rank int) Layout {
	if rank > len(l.Strides) {
		l.Strides = append(make([]int, rank-len(l.Strides), rank), l.Strides...)
	}
	return l
}

// Transpose returns the layout whose axis i is l's axis order[i].
func (l Layout) Transpose(order []int) Layout {
	return Layout{Offset: l.Offset, Strides: Reorder(l.Strides, order)}
}

// Reorder returns the list whose element i is list[order[i]].
func Reorder(list, order []int) []int {
	result := make([]int, len(order))
	for to, from := range order {
		result[to] = list[from]
	}
	return result
}

// A Walk iterates over the positions of a shape in row-major order, and gives each position's offset
// in two layouts, A and B.
type Walk struct {
	offsetA, offsetB int
	axes             []WalkAxis
}

// A WalkAxis is one axis of a Walk. It merges adjacent axes of the shape, if one stride steps through them in each layout.
type WalkAxis struct{ Length, StrideA, StrideB int }

// NewWalk returns the walk over a shape in the layouts a and b. It merges as many axes as it can.
func NewWalk(shape []int, a, b Layout) (w Walk) {
	w.set(shape, a, b)
	return w
}

// set is NewWalk, but reuses w's memory.
func (w *Walk) set(shape []int, a, b Layout) {
	w.offsetA, w.offsetB, w.axes = a.Offset, b.Offset, w.axes[:0]
	for axis, n := range shape {
		next, last := WalkAxis{Length: n, StrideA: a.Strides[axis], StrideB: b.Strides[axis]}, len(w.axes)-1
		switch {
		case n == 1:
		case last >= 0 && w.axes[last].StrideA == n*next.StrideA && w.axes[last].StrideB == n*next.StrideB:
			next.Length *= w.axes[last].Length
			w.axes[last] = next
		default:
			w.axes = append(w.axes, next)
		}
	}
}

// Len returns the number of positions that w visits.
func (w Walk) Len() int {
	places := 1
	for _, axis := range w.axes {
		places *= axis.Length
	}
	return places
}

// Split separates the last axis from the others, for a caller that has its own inner loop. If w has
// no axes, the last axis is a single element.
func (w Walk) Split() (outer Walk, last WalkAxis) {
	if len(w.axes) == 0 {
		return w, WalkAxis{Length: 1, StrideA: 1, StrideB: 1}
	}
	w.axes, last = w.axes[:len(w.axes)-1], w.axes[len(w.axes)-1]
	return w, last
}

// Each calls visit with the two offsets of each position from first up to end.
func (w Walk) Each(first, end int, visit func(a, b int)) {
	_, last := w.Split()
	for first < end {
		a, b := w.offsetA, w.offsetB
		for i, rest := len(w.axes)-1, first; rest > 0; i-- {
			index := rest % w.axes[i].Length
			a, b, rest = a+index*w.axes[i].StrideA, b+index*w.axes[i].StrideB, rest/w.axes[i].Length
		}
		for stop := min(end, first-first%last.Length+last.Length); first < stop; first++ {
			visit(a, b)
			a, b = a+last.StrideA, b+last.StrideB
		}
	}
}

// Copy copies a tensor from one layout to another. The two must not overlap.
func Copy[T Number](shape []int, dst []T, to Layout, src []T, from Layout) {
	outer, last := NewWalk(shape, to, from).Split()
	inner := func(a, b int) { CopyLine(dst, src, a, b, last) }

	// If dst is contiguous along the last axis and src along another, the inner loop transposes those
	// two axes in blocks. That is much faster than a strided copy.
	transpose, isFloat := floatTranspose[T]()
	across := slices.IndexFunc(outer.axes, func(axis WalkAxis) bool { return axis.StrideB == 1 })
	if isFloat && across >= 0 && last.StrideA == 1 && last.StrideB > 1 {
		other := outer.axes[across]
		outer.axes = slices.Delete(outer.axes, across, across+1)
		inner = func(a, b int) { transpose(dst[a:], src[b:], other.StrideA, last.StrideB, last.Length, other.Length) }
	}
	if Size(shape) > 0 {
		InParts(outer.Len(), Size(shape), func(first, end int) { outer.Each(first, end, inner) })
	}
}

// CopyLine copies the elements along an axis, from offset b of src to offset a of dst.
func CopyLine[T Number](dst, src []T, a, b int, along WalkAxis) {
	if along.StrideA == 1 && along.StrideB == 1 {
		copy(dst[a:][:along.Length], src[b:])
		return
	}
	for i := 0; i < along.Length; i++ {
		dst[a+i*along.StrideA] = src[b+i*along.StrideB]
	}
}

type transposeFunc[T Number] func(dst, src []T, dstPitch, srcPitch, rows, columns int)

// floatTranspose returns transposeInBands for T if T is a float type. Package simd has no transpose for integers.
func floatTranspose[T Number]() (f transposeFunc[T], isFloat bool) {
	if f, isFloat = any(transposeFunc[float32](transposeInBands[float32])).(transposeFunc[T]); !isFloat {
		f, isFloat = any(transposeFunc[float64](transposeInBands[float64])).(transposeFunc[T])
	}
	return f, isFloat
}

// transposeInBands transposes a matrix in squares that fit the cache. It cuts each slice to its exact
// length, because [simd.Transpose] may otherwise use the elements past the matrix as padding.
func transposeInBands[T Float](dst, src []T, dstPitch, srcPitch, rows, columns int) {
	const band = 128
	for i := 0; i < rows; i += band {
		for j := 0; j < columns; j += band {
			height, width := min(rows-i, band), min(columns-j, band)
			to := simd.Matrix[T]{Data: dst[j*dstPitch+i:][:(width-1)*dstPitch+height], Pitch: dstPitch}
			from := simd.Matrix[T]{Data: src[i*srcPitch+j:][:(height-1)*srcPitch+width], Pitch: srcPitch}
			simd.Transpose(to, from, height, width)
		}
	}
}
