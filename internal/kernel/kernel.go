// Package kernel runs the loops and folds of package simd over whole tensors, on as
// many threads as pay. It knows shapes, and nothing of Gorgonia.
//
// The package's words:
//
//   - A [Map] computes each element of its result from the same element of its inputs.
//   - A [Term] is a value in a Map: an input, or a loop of other terms.
//   - A program is a Map compiled for one dtype, and an instruction is one call of a loop.
//   - A block is the elements that a program's instructions hand on, in the L1 cache.
//   - A shared input, such as a slope or a bias, has a value for many elements. A [Pairing] says which.
//   - A strip is such values, written out for a stretch of elements.
//   - A prelude is the part of a program that reads only shared inputs.
//   - A total is the sum of a term over the elements of each shared value.
//   - A [RowOp] works along an axis, and a tile is the rows that it holds at one time.
//   - A [View] is a tensor's elements in memory, perhaps with gaps between its rows.
package kernel

import "github.com/activation/activation/internal/simd"

// Float is the set of element types that kernels compute with.
type Float = simd.Float

// Number is the set of those that they only copy or convert.
type Number interface {
	Float | int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64
}

// Convert sets dst to the elements of src.
func Convert[D, S Number](dst []D, src []S) {
	for i, v := range src {
		dst[i] = D(v)
	}
}
