package kernel

import (
	"sync"
	"unsafe"

	"github.com/activation/activation/internal/simd"
)

// scratch is one goroutine's working memory. It is pooled, so that a steady stream of calls allocates nothing.
type scratch[T Float] struct {
	memory   []T       // see reserve
	sums     []float64 // see zeros
	operands [][]T     // the operands of a program, and then those of its hoisted program

	tile    tile[T]
	keep    [maskLen]byte           // a mask, one byte for each element
	classes [simd.SlotBytes / 4]int // the class of each of a tile's lanes
	fill    T                       // the value for masked elements; a local variable would escape to the heap
}

var scratchPools [2]sync.Pool // for float32 and float64

// getScratch takes a scratch from the pool. The caller must release it.
func getScratch[T Float]() *scratch[T] {
	if s, ok := scratchPools[simd.SizeOf[T]()/8].Get().(*scratch[T]); ok {
		return s
	}
	return new(scratch[T])
}

func (s *scratch[T]) release() {
	clear(s.operands) // The pool must not keep the caller's tensors alive.
	s.operands = s.operands[:0]
	scratchPools[simd.SizeOf[T]()/8].Put(s)
}

// cacheLine is the size of a cache line in bytes.
const cacheLine = 64

// reserve returns n elements that start on a cache line. They are not zeroed, and each call reuses the same memory.
func (s *scratch[T]) reserve(n int) []T {
	if len(s.memory) < n {
		memory := make([]T, n+cacheLine)
		s.memory = memory[toCacheLine(&memory[0])/simd.SizeOf[T]():]
	}
	return s.memory[:n]
}

// toCacheLine returns the number of bytes from p to the next cache line boundary, or 0 if p is on one.
func toCacheLine[T Float](p *T) int { return int(-uintptr(unsafe.Pointer(p)) % cacheLine) }
