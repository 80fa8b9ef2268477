package operand

import (
	"github.com/activation/activation/internal/kernel"
)

// This file reads and writes operands that have gaps, or are not in row-major order.

// Gather returns a copy of o's elements as T, in row-major order.
func Gather[T kernel.Float](o *Operand) []T {
	if o.strided && holds[T](o) {
		return inOrder[T](o)
	}
	dst := make([]T, o.size)
	if o.Double {
		kernel.Convert(dst, inOrder[float64](o))
	} else {
		kernel.Convert(dst, inOrder[float32](o))
	}
	return dst
}

// inOrder returns o's elements in row-major order. They are a copy if o is strided. T must be o's dtype.
func inOrder[T kernel.Number](o *Operand) []T {
	if !o.strided {
		return memory[T](o)
	}
	return Memory[T](ViewOf(o.dense).Copy())
}

// Scatter sets the elements of a strided operand to src, and leaves any gaps between them alone.
// T must be o's dtype.
func Scatter[T kernel.Float](o *Operand, src []T) {
	kernel.Copy(o.Shape(), memory[T](o), ViewOf(o.dense).Layout, src, kernel.RowMajor(o.Shape()))
}

// Rows describes an operand that is a range of columns of a row-major matrix. The width is the length of each
// row, and the pitch is the distance from the start of one row to the start of the next. For example, columns
// 2 to 4 of a matrix of shape (5, 8) have the width 3 and the pitch 8. For any other operand, including a
// contiguous one, Rows returns the pitch 0.
func (o *Operand) Rows() (width, pitch int) {
	if !o.strided {
		return o.size, 0
	}
	shape, strides, rows := o.Shape(), o.dense.Strides(), 1
	width = 1
	for axis := len(shape) - 1; axis >= 0; axis-- {
		n, distance := shape[axis], stride(strides, shape, axis)
		switch {
		case n == 1:
		case pitch == 0 && distance == width:
			width *= n
		case pitch == 0 && distance > width:
			pitch, rows = distance, n
		case pitch != 0 && distance == pitch*rows:
			rows *= n
		default:
			return 0, 0
		}
	}
	return width, pitch
}

// InRows returns o's elements without copying them, if they are of type T and [Operand.Rows] finds
// rows of the given width.
func InRows[T kernel.Float](o *Operand, width int) (v kernel.View[T], ok bool) {
	if own, pitch := o.Rows(); pitch != 0 && own == width && holds[T](o) {
		return kernel.View[T]{Data: memory[T](o), Pitch: pitch}, true
	}
	return v, false
}
