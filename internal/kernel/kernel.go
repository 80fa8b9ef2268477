// Package kernel runs the loops and folds of package simd over whole tensors, and uses several
// threads when a tensor is large enough. It knows about shapes, and nothing about Gorgonia.
//
// It has two main kinds of computation:
//
//   - A [Map] is elementwise. Its formula is an expression graph of [Term] values, which is compiled
//     to a program: a list of calls to simd loops. Read term.go, program.go and runner.go, in that order.
//   - A [RowOp], such as softmax, works on each row along one axis. It makes a few passes over a
//     tile, which is a batch of rows that fits the cache. Read rows.go and tile.go.
//
// The rest is support for other ops: strided copies, masks, random draws, matrix products, and the
// sliding windows of convolutions and pools.
//
// These words have a fixed meaning here:
//
//   - A broadcast input, such as a bias or a slope, uses each of its values for many elements.
//     A [Pairing] says which value goes with which element.
//   - An operand is a broadcast input, or a term computed from broadcast inputs alone, that a program reads.
//   - A strip is a buffer in which an operand's values are written out, one for each element.
//   - A total is a reduction: the sum of a term over all the elements that use one broadcast value.
//   - A block is the range of elements that a program computes at one time.
//   - A temp is a buffer that holds one intermediate result of a program, for one block.
//   - A part is the range of elements or rows that a thread takes at one time.
//   - A staging buffer holds a copy of some of a tensor's elements, in the layout that a loop or fold needs.
//   - A lane is a row's place in a tile. It is also a vector lane only if the tile's rows are short.
package kernel

import "github.com/activation/activation/internal/simd"

// Float is the set of element types that kernels compute with.
type Float = simd.Float

// Number is the set of element types that kernels can copy or convert.
type Number interface {
	Float | int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64
}

// Convert sets each element of dst to the same element of src, converted to dst's type.
func Convert[D, S Number](dst []D, src []S) {
	for i, v := range src {
		dst[i] = D(v)
	}
}
