package operand

import (
	"math/bits"
	"runtime"
	"sync/atomic"
	"unsafe"
)

// This file lets one run of a subgraph reuse the memory of the run before it.
//
// Between runs, that memory belongs to the subgraph's [Spare], so it is garbage collected with the subgraph.
// But an op does not know which subgraph it is running in. So when a run starts, the Spare lends its memory to
// global stacks, one for each size class, where [NewDense] finds it. When the run ends, [Spare.Keep] takes it back.
//
// A run normally allocates the same sizes as the run before it, so it leaves the stacks empty. Runs that overlap
// may take each other's memory, which does no harm.
//
// A sync.Pool cannot stand in for the stacks. It hides some items from other cores, so what a run allocated
// would depend on the scheduler.

const (
	// minSpare is the size in bytes of the smallest size class. Smaller results are not worth reusing.
	minSpare = 32

	// classBits makes 16 size classes for each power of 2, so that a result wastes at most a sixteenth.
	classBits = 4
)

// sizeClass returns the smallest size class that has room for n bytes, and its size in bytes. It rounds n up to
// between 17 and 32 steps of 2^shift bytes. For example, 1000 becomes 32 steps of 32 bytes, and 1025 becomes
// 17 steps of 64. n must be at least minSpare.
func sizeClass(n int) (class, size int) {
	shift := bits.Len(uint(n-1)) - 1 - classBits
	steps := (n-1)>>shift + 1
	return shift<<classBits + steps, steps << shift
}

// lent has the top of a lock-free stack for each size class.
var lent [bits.UintSize << classBits]atomic.Pointer[entry]

// An entry is one piece of memory on a stack.
//
// Each entry is pushed only once. So if a compare-and-swap finds the same entry still on top, the entry has not
// been popped and pushed again in between, and its next pointer is still right. This rules out the ABA problem.
type entry struct {
	first atomic.Pointer[byte] // the first byte of the memory, or nil once the memory is taken or withdrawn
	next  atomic.Pointer[entry]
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
		// Unlink the entry. It may point into an older loan, and a chain of such links would keep
		// every past loan's entries from being garbage collected.
		top.next.Store(nil)
		if first := top.first.Swap(nil); first != nil {
			return poisoned(unsafe.Slice(first, size)[:n])
		}
	}
	return poisoned(make([]byte, n, size))
}

// A Spare holds memory between two runs. The zero Spare is empty. It is not safe for concurrent use.
type Spare struct {
	kept [][]byte // the memory that Keep has got since the last Lend
	loan *loan
}

// A loan has the entries that a Spare lent last. A run that fails leaves some of them on the stacks, where
// their memory would outlive the subgraph. So the loan has a finalizer, which withdraws them. A finalizer on
// the Spare itself would keep all of the Spare's memory alive for one more garbage collection.
type loan struct{ entries []entry }

// withdraw drops the memory that was not taken. The empty entries stay on the stacks until take pops them.
func (l *loan) withdraw() {
	for i := range l.entries {
		l.entries[i].first.Store(nil)
	}
}

// Keep takes over the memory of a tensor from [NewDense]. Nothing may use that tensor again. Keep ignores
// memory whose capacity is not exactly a size class, because take would hand out the class's full size.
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
	s.loan.withdraw() // The last run may not have taken all of its loan.
	s.loan.entries = make([]entry, len(s.kept))
	for i, memory := range s.kept {
		class, _ := sizeClass(cap(memory))
		e := &s.loan.entries[i]
		e.first.Store(unsafe.SliceData(memory))
		for pushed := false; !pushed; {
			top := lent[class].Load()
			e.next.Store(top)
			pushed = lent[class].CompareAndSwap(top, e)
		}
	}
	clear(s.kept)
	s.kept = s.kept[:0]
}

// Poison fills the memory of each new result, and all spare memory, with NaN. Tests set it, to expose an
// element that a kernel did not write, or a result that was reused while something could still read it.
var Poison bool

// poisoned returns memory, after filling it if [Poison] is set. All bits set is a NaN in both float types.
func poisoned(memory []byte) []byte {
	if Poison && len(memory) > 0 {
		memory[0] = 0xff
		for done := 1; done < len(memory); {
			done += copy(memory[done:], memory[:done])
		}
	}
	return memory
}
