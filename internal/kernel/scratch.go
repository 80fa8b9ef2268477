package kernel

import (
	"sync"
	"unsafe"

	"github.com/activation/activation/internal/simd"
)

// scratch is one goroutine's working memory.
type scratch[T Float] struct {
	memory   []T
	sums     []float64
	operands [][]T // of a program and its prelude, beside the views

	tile    tile[T]
	keep    [maskLen]byte           // a mask, one byte for each element
	classes [simd.SlotBytes / 4]int // of a tile's lanes
	fill    T                       // what a mask puts in
}

var scratchPools [2]sync.Pool // for float32 and float64

func getScratch[T Float]() *scratch[T] {
	if s, ok := scratchPools[simd.SizeOf[T]()/8].Get().(*scratch[T]); ok {
		return s
	}
	return new(scratch[T])
}

func (s *scratch[T]) release() {
	clear(s.operands) // which may be the caller's
	s.operands = s.operands[:0]
	scratchPools[simd.SizeOf[T]()/8].Put(s)
}

const cacheLine = 64

// reserve returns n elements that start on a cache line, with any contents.
func (s *scratch[T]) reserve(n int) []T {
	if len(s.memory) < n {
		memory := make([]T, n+cacheLine)
		s.memory = memory[toCacheLine(&memory[0])/simd.SizeOf[T]():]
	}
	return s.memory[:n]
}

// toCacheLine returns the number of bytes from p to the next start of a line.
func toCacheLine[T Float](p *T) int { return int(-uintptr(unsafe.Pointer(p)) % cacheLine) }
