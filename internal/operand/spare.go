package operand

import (
	"math/bits"
	"runtime"
	"sync/atomic"
	"unsafe"
)

// This file lets one run of a subgraph reuse the memory of the run before it.
//
// Between runs, that memory belongs to the subgraph's [Spare], so it goes to the collector with the subgraph.
// But an op does not know which subgraph it is running in. So when a run starts, the Spare lends its memory to
// global stacks, one for each size class, where [NewDense] finds it. A run takes at least as much as it has lent,
// so the stacks are empty when nothing is running. Runs that overlap may take each other's memory, which does no harm.
//
// A sync.Pool cannot stand in for the stacks. It hides some items from other cores, so what a run allocated
// would depend on the scheduler.

const (
	// minSpare is the size in bytes of the smallest size class. Smaller results are not worth reusing.
	minSpare = 32

	// classBits makes 16 size classes for each power of 2, so that a result wastes at most a sixteenth.
	classBits = 4
)

// sizeClass returns the smallest class that has room for n bytes, and the size of that class.
func sizeClass(n int) (class, size int) {
	shift := bits.Len(uint(n-1)) - 1 - classBits
	steps := (n-1)>>shift + 1
	return shift<<classBits + steps, steps << shift
}

// lent has the top of a lock-free stack for each size class.
var lent [bits.UintSize << classBits]atomic.Pointer[block]

// A block is an entry of a stack. It is pushed only once, which rules out the ABA problem.
type block struct {
	first atomic.Pointer[byte] // of the memory, or nil once that is taken or withdrawn
	next  atomic.Pointer[block]
}

// take returns n bytes that nothing else uses. They are not zeroed.
func take(n int) []byte {
	if n < minSpare {
		return poisoned(make([]byte, n))
	}
	class, size := sizeClass(n)
	for top := lent[class].Load(); top != nil; top = lent[class].Load() {
		if !lent[class].CompareAndSwap(top, top.next.Load()) {
			continue
		}
		top.next.Store(nil) // or else each loan could keep the one before it from the collector
		if first := top.first.Swap(nil); first != nil {
			return poisoned(unsafe.Slice(first, size)[:n])
		}
	}
	return poisoned(make([]byte, n, size))
}

// A Spare holds memory between two runs. The zero Spare is empty. It is not safe for concurrent use.
type Spare struct {
	kept [][]byte
	loan *loan
}

// A loan has the blocks that a Spare lent last. A run that fails leaves some of them on the stacks, so the
// loan's finalizer withdraws those. The Spare itself has no finalizer, since that would keep all of its
// memory for one more collection.
type loan struct{ blocks []block }

func (l *loan) withdraw() {
	for i := range l.blocks {
		l.blocks[i].first.Store(nil)
	}
}

// Keep takes over the memory of a tensor from [NewDense]. Nothing may use that tensor again.
func (s *Spare) Keep(memory []byte) {
	if cap(memory) < minSpare {
		return
	}
	if _, size := sizeClass(cap(memory)); size == cap(memory) {
		s.kept = append(s.kept, poisoned(memory))
	}
}

// Lend hands all of the memory to the next calls of [NewDense].
func (s *Spare) Lend() {
	if len(s.kept) == 0 {
		return
	}
	if s.loan == nil {
		s.loan = new(loan)
		runtime.SetFinalizer(s.loan, (*loan).withdraw)
	}
	s.loan.blocks = make([]block, len(s.kept))
	for i, memory := range s.kept {
		class, _ := sizeClass(cap(memory))
		b := &s.loan.blocks[i]
		b.first.Store(unsafe.SliceData(memory))
		for pushed := false; !pushed; {
			top := lent[class].Load()
			b.next.Store(top)
			pushed = lent[class].CompareAndSwap(top, b)
		}
	}
	clear(s.kept)
	s.kept = s.kept[:0]
}

// Poison fills the memory of each new result, and all spare memory, with NaN. Tests set it, to expose an
// element that a kernel did not write, or a result that was reused while something could still read it.
var Poison bool

func poisoned(memory []byte) []byte {
	if Poison && len(memory) > 0 {
		memory[0] = 0xff
		for done := 1; done < len(memory); {
			done += copy(memory[done:], memory[:done])
		}
	}
	return memory
}
