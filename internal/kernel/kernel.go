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

import (
	"unsafe"

	"github.com/activation/activation/internal/simd"
)

// Float is the set of element types.
type Float = simd.Float

func sizeOf[T Float]() int { return int(unsafe.Sizeof(T(0))) }

// IsDouble reports whether T is float64.
func IsDouble[T Float]() bool { return sizeOf[T]() == 8 }

// past returns the address n elements after p.
func past[T Float](p *T, n int) *T { return (*T)(unsafe.Add(unsafe.Pointer(p), n*sizeOf[T]())) }

// as gives a slice the type that T is known to be. Go has no switch on a type parameter.
func as[Known, T Float](s []T) []Known { return *(*[]Known)(unsafe.Pointer(&s)) }

// byDtype is the like for two fields that hold one thing for either dtype.
func byDtype[T Float, V func(*tile[T]) | func(*meanRun[T], *tile[T], *exactSum)](f32, f64 unsafe.Pointer) V {
	if IsDouble[T]() {
		return *(*V)(f64)
	}
	return *(*V)(f32)
}
