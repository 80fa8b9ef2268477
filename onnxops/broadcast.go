package onnxops

import (
	"slices"

	"github.com/pkg/errors"
	"gorgonia.org/tensor"

	"github.com/activation/activation/internal/kernel"
	"github.com/activation/activation/internal/operand"
)

// This file works out the shapes of results, and reads inputs that are broadcast to those shapes.

// maxElements limits the number of elements in an input or a result, so that a small file cannot
// ask for one tensor that takes all the memory.
const maxElements = 1 << 30

// checkSize refuses a shape that has a negative length or too many elements. A length of 0 counts
// as 1, so that the other axes of an empty tensor are limited too.
func checkSize(shape []int) error {
	count := 1.0 // Count in a float, because an int could overflow.
	for _, n := range shape {
		if n < 0 {
			return errors.Errorf("the result would have shape %v, with a negative length", shape)
		}
		count *= float64(max(n, 1))
	}
	if count > maxElements {
		return errors.Errorf("the result would have shape %v, want at most %d elements", shape, maxElements)
	}
	return nil
}

// commonShape returns the shape that all the given shapes broadcast to, by NumPy's rule, which ONNX
// calls multidirectional broadcasting. For example, (3, 1) and (4) give (3, 4).
func commonShape(shapes ...[]int) (common []int, err error) {
	for _, shape := range shapes {
		if more := len(shape) - len(common); more > 0 {
			common = append(append(make([]int, 0, len(shape)), shape[:more]...), common...)
		}
		for axis, n := range shape {
			switch length := &common[len(common)-len(shape)+axis]; {
			case *length == 1:
				*length = n
			case n != 1 && n != *length:
				return nil, errors.Errorf("the shapes %v do not broadcast", shapes)
			}
		}
	}
	return common, checkSize(common)
}

// broadcastsTo reports whether shape can be broadcast to exactly the shape to. ONNX calls that
// unidirectional broadcasting.
func broadcastsTo(shape, to []int) bool {
	common, err := commonShape(to, shape)
	return err == nil && slices.Equal(common, to)
}

// rowMajorCopy returns a contiguous, row-major copy of t.
func rowMajorCopy(t *tensor.Dense) *tensor.Dense { return operand.ViewOf(t).Copy() }

// rowMajor returns t itself if it is contiguous and row-major, and otherwise a copy that is.
func rowMajor(t *tensor.Dense) *tensor.Dense {
	if operand.IsRowMajor(t) {
		return t
	}
	return rowMajorCopy(t)
}

// A lineReader returns elements that lie a fixed stride apart as a contiguous slice. A stride of 0
// repeats one element, which is how a broadcast axis is read.
type lineReader[T kernel.Number] struct {
	memory []T
	stride int
	buffer []T
	at     int // the index in memory that buffer was last filled from
}

// read returns the n elements that start at memory[at]. It copies them unless the stride is 1, or
// the buffer already holds them. The result is valid until the next call.
func (r *lineReader[T]) read(at, n int) []T {
	if r.stride == 1 {
		return r.memory[at:][:n]
	}
	if r.at != at || len(r.buffer) < n {
		r.buffer, r.at = slices.Grow(r.buffer[:0], n)[:n], at
		kernel.CopyLine(r.buffer, r.memory, 0, at, kernel.WalkAxis{Length: n, StrideA: 1, StrideB: r.stride})
	}
	return r.buffer[:n]
}

// forEachChunk calls loop on successive chunks of dst, with the corresponding elements of a and b
// as contiguous slices. dst is row-major, and the two views have its shape.
func forEachChunk[R, T kernel.Number](dst []R, a, b operand.View, loop func(dst []R, a, b []T)) {
	// A chunk is long enough to pay for the call of loop, and short enough that the readers'
	// buffers stay in the cache.
	const chunkSize = 1024
	lines, along := kernel.NewWalk(a.Shape, a.Layout, b.Layout).Split()
	fromA := lineReader[T]{memory: operand.Memory[T](a.Of), stride: along.StrideA}
	fromB := lineReader[T]{memory: operand.Memory[T](b.Of), stride: along.StrideB}
	lines.Each(0, lines.Len(), func(atA, atB int) {
		for done := 0; done < along.Length; done += chunkSize {
			n := min(along.Length-done, chunkSize)
			loop(dst[:n], fromA.read(atA+done*along.StrideA, n), fromB.read(atB+done*along.StrideB, n))
			dst = dst[n:]
		}
	})
}
