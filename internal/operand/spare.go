package operand

import (
	"math/bits"
	"sync"
	"unsafe"
)

// This file keeps the memory of results that nothing can read any more, for later results.
// What stays unused for two cycles of the collector goes back to it.

const (
	// minSpare is the size in bytes below which there are no size classes.
	minSpare = 32

	// classBits makes 16 size classes for each power of 2, so that a result wastes at most a sixteenth.
	classBits = 4
)

// spares has, for each size class, pointers to the first bytes of spare memory.
var spares [bits.UintSize << classBits]sync.Pool

// Poison makes new and spare memory hold NaN. Tests set it, to show an element that nothing
// wrote, or a result that was still in use.
var Poison bool

// sizeClass returns the least class that has room for n bytes, and the size of that class.
func sizeClass(n int) (class, size int) {
	shift := bits.Len(uint(n-1)) - 1 - classBits
	steps := (n-1)>>shift + 1
	return shift<<classBits + steps, steps << shift
}

// take returns n bytes that nothing else has, with any contents.
func take(n int) []byte {
	if n < minSpare {
		return poisoned(allocate(n))
	}
	class, size := sizeClass(n)
	if first, ok := spares[class].Get().(*byte); ok {
		return poisoned(unsafe.Slice(first, size)[:n])
	}
	return poisoned(allocate(size)[:n])
}

// Recycle takes back the memory of a tensor from [NewDense]. Nothing may use that memory again.
func Recycle(memory []byte) {
	if cap(memory) < minSpare {
		return
	}
	if class, size := sizeClass(cap(memory)); size == cap(memory) {
		spares[class].Put(unsafe.SliceData(poisoned(memory)))
	}
}

func poisoned(memory []byte) []byte {
	if Poison && len(memory) > 0 {
		memory[0] = 0xff
		for done := 1; done < len(memory); {
			done += copy(memory[done:], memory[:done])
		}
	}
	return memory
}
