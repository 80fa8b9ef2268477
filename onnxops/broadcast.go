package onnxops

import (
	"slices"

	"github.com/pkg/errors"
	"gorgonia.org/tensor"

	"github.com/activation/activation/internal/kernel"
	"github.com/activation/activation/internal/operand"
)

// This file has the shapes of results, and reads inputs that broadcast to them.

// maxElements is the most in a result. It stops a small file from asking for all the memory.
const maxElements = 1 << 30

func checkSize(shape []int) error {
	count := 1.0 // an int could overflow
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

// commonShape is that of ONNX's multidirectional broadcasting.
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

// broadcastsTo reports whether a shape can be repeated to another, which stays as it is.
func broadcastsTo(shape, to []int) bool {
	common, err := commonShape(to, shape)
	return err == nil && slices.Equal(common, to)
}

// plain returns a row-major copy of t.
func plain(t *tensor.Dense) *tensor.Dense { return operand.ViewOf(t).Copy() }

// rowMajor is plain, but returns t itself if that will do.
func rowMajor(t *tensor.Dense) *tensor.Dense {
	if operand.IsRowMajor(t) {
		return t
	}
	return plain(t)
}

// A lineReader hands out an input's elements along an axis, without gaps.
type lineReader[T kernel.Number] struct {
	memory []T
	stride int
	buffer []T
	at     int // where the buffer's elements start in memory
}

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

// inPairs gives a loop like stretches of dst, which is row-major, and of two views of its shape.
func inPairs[R, T kernel.Number](dst []R, a, b operand.View, loop func(dst []R, a, b []T)) {
	const most = 1024
	lines, along := kernel.NewWalk(a.Shape, a.Layout, b.Layout).Split()
	fromA := lineReader[T]{memory: operand.Memory[T](a.Of), stride: along.StrideA}
	fromB := lineReader[T]{memory: operand.Memory[T](b.Of), stride: along.StrideB}
	lines.Each(0, lines.Len(), func(atA, atB int) {
		for done := 0; done < along.Length; done += most {
			n := min(along.Length-done, most)
			loop(dst[:n], fromA.read(atA+done*along.StrideA, n), fromB.read(atB+done*along.StrideB, n))
			dst = dst[n:]
		}
	})
}
