package kernel

import (
	"unsafe"

	"github.com/activation/activation/internal/simd"
)

// Args are the inputs of a [Map]. A Map ignores the inputs that its formula does not use.
type Args[T Float] struct {
	X             View[T] // the activation's argument
	Second, Third View[T] // optional inputs with X's shape, such as the upstream gradient

	Size  int // the number of elements in X
	Width int // the length of a row in every View that has a Pitch; 0 if none has

	Serial bool // keeps RunMap on the calling goroutine

	Broadcast *Broadcast[T] // nil for a Map with no broadcast inputs and no totals
}

// complete points the omitted views at X, so that code can take an address in any view without a check.
func (a *Args[T]) complete() {
	if a.Second.Data == nil {
		a.Second = a.X
	}
	if a.Third.Data == nil {
		a.Third = a.X
	}
}

// SameOrApart reports whether two slices are exactly the same memory, or do not overlap at all.
func SameOrApart[T Float](a, b []T) bool {
	p, q := uintptr(unsafe.Pointer(unsafe.SliceData(a))), uintptr(unsafe.Pointer(unsafe.SliceData(b)))
	return p == q && len(a) == len(b) || p >= q+uintptr(len(b)*simd.SizeOf[T]()) || q >= p+uintptr(len(a)*simd.SizeOf[T]())
}

// Broadcast holds the inputs that vary along only some axes of X, such as slopes and biases.
type Broadcast[T Float] struct {
	Pairing
	Values [][]T // for each input, either Count values or a single one that every element uses
}

// isSingle reports whether an input has a single value in place of the Count that the pairing expects.
func (s *Broadcast[T]) isSingle(values []T) bool { return len(values) < s.Count }

// Forget drops the references to the caller's values, so that s can be pooled and reused. s may be nil.
func (s *Broadcast[T]) Forget() {
	if s != nil {
		clear(s.Values)
		s.Values = s.Values[:0]
	}
}

// A View is a tensor's elements in row-major order, possibly with gaps between the rows. For example,
// the first 3 columns of a matrix with 10 columns have a Pitch of 10 and an [Args] Width of 3.
type View[T Float] struct {
	Data  []T
	Pitch int // the distance in elements from the start of one row to the next; 0 if there are no gaps
}
