package kernel

import (
	"sync"
	"unsafe"

	"github.com/activation/activation/internal/simd"
)

// Args are the inputs of a map or a sum, which reads only those that it needs.
type Args[T Float] struct {
	X             View[T] // the activation's argument
	Second, Third View[T] // two more like X, whose meaning is the op's

	Size  int // of X, in elements
	Width int // of the rows of every View that has a Pitch

	Shared  []T // a slope or a bias
	Pairing Pairing
}

// A View is the elements of a tensor in row-major order. Only a [Map] takes one with gaps.
type View[T Float] struct {
	Data  []T
	Pitch int // from the start of one row to the next; 0 if there are no gaps
}

// scratch is one goroutine's working memory.
type scratch[T Float] struct {
	strip   [stripLen + simd.SpreadSlack]T // slopes or biases, one for each element
	acc     [stripLen]float64              // running sums, one for each element
	keep    [maskLen]byte                  // a mask, one byte for each element
	classes [simd.SlotBytes / 4]int        // of a tile's lanes
	fill    T                              // what a mask puts in
	sums    []float64
	memory  []T
}

var scratchPools [2]sync.Pool // for float32 and float64

func getScratch[T Float]() *scratch[T] {
	if s, ok := scratchPools[sizeOf[T]()/8].Get().(*scratch[T]); ok {
		return s
	}
	return new(scratch[T])
}

func (s *scratch[T]) release() { scratchPools[sizeOf[T]()/8].Put(s) }

const cacheLine = 64

// reserve returns n elements that start on a cache line, with any contents.
func (s *scratch[T]) reserve(n int) []T {
	if len(s.memory) < n {
		memory := make([]T, n+cacheLine)
		s.memory = memory[toCacheLine(&memory[0])/sizeOf[T]():]
	}
	return s.memory[:n]
}

// toCacheLine returns the number of bytes from p to the next start of a line.
func toCacheLine[T Float](p *T) int { return int(-uintptr(unsafe.Pointer(p)) % cacheLine) }
