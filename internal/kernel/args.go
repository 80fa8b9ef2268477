package kernel

import (
	"unsafe"

	"github.com/activation/activation/internal/simd"
)

// Args are the inputs of a [Map], which reads only those that it needs.
type Args[T Float] struct {
	X             View[T] // the activation's argument
	Second, Third View[T] // two more like X, whose meaning is the op's; they may be left out

	Size  int // of X, in elements
	Width int // of the rows of every View that has a Pitch

	Serial bool // only the calling goroutine may run

	Broadcast *Broadcast[T] // nil for a Map that has no such inputs
}

// complete gives the views that a Map does not read something to point to.
func (a *Args[T]) complete() {
	if a.Second.Data == nil {
		a.Second = a.X
	}
	if a.Third.Data == nil {
		a.Third = a.X
	}
}

// SameOrApart reports whether two slices are the same elements, or share none.
func SameOrApart[T Float](a, b []T) bool {
	p, q := uintptr(unsafe.Pointer(unsafe.SliceData(a))), uintptr(unsafe.Pointer(unsafe.SliceData(b)))
	return p == q && len(a) == len(b) || p >= q+uintptr(len(b)*simd.SizeOf[T]()) || q >= p+uintptr(len(a)*simd.SizeOf[T]())
}

// Broadcast are the inputs that vary along only some axes of X, such as slopes and biases.
type Broadcast[T Float] struct {
	Pairing
	Values [][]T // of each input: Count of them, or one that stands for them all
}

// isSingle reports whether an input has one value that stands for several.
func (s *Broadcast[T]) isSingle(values []T) bool { return len(values) < s.Count }

// Forget empties s, which may be nil, and keeps its memory for other values.
func (s *Broadcast[T]) Forget() {
	if s != nil {
		clear(s.Values)
		s.Values = s.Values[:0]
	}
}

// A View is the elements of a tensor in row-major order. Only a [Map] takes one with gaps.
type View[T Float] struct {
	Data  []T
	Pitch int // from the start of one row to the next; 0 if there are no gaps
}
