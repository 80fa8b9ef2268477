package operand

import (
	"runtime"
	"sync"
	"testing"
	"time"
)

func TestSizeClassesHaveRoomAndWasteLittle(t *testing.T) {
	sizes := map[int]int{}
	for n := minSpare; n < 1<<28; n += 1 + n/1000 {
		class, size := sizeClass(n)
		if size < n || size > n+n/16 || class >= len(lent) {
			t.Fatalf("%d bytes get class %d, of %d bytes", n, class, size)
		}
		if other, seen := sizes[class]; seen && other != size {
			t.Fatalf("class %d has both %d and %d bytes", class, other, size)
		}
		sizes[class] = size
	}
}

// A smaller piece in a class would be handed out as the whole of it.
func TestOnlyWholeClassesAreKept(t *testing.T) {
	_, size := sizeClass(5000)
	odd := make([]byte, size-8)
	var s Spare
	s.Keep(odd)
	s.Lend()
	if got := take(size); &got[0] == &odd[0] {
		t.Errorf("%d bytes were handed out as %d", len(odd), size)
	}
}

func TestMemoryIsHandedOutOnceAndOnlyAfterLend(t *testing.T) {
	var s Spare
	memory := take(6000)
	s.Keep(memory)
	before := take(6000)
	s.Lend()
	s.Lend()
	first, second := take(6000), take(6000)
	if &before[0] == &memory[0] || &first[0] != &memory[0] || &second[0] == &memory[0] {
		t.Errorf("%p was kept, and %p, %p and %p were handed out", memory, before, first, second)
	}
	runtime.KeepAlive(&s)
}

func TestOverlappingRunsNeverGetTheSameMemory(t *testing.T) {
	const size = 64
	var all sync.WaitGroup
	for id := range byte(8) {
		all.Add(1)
		go func() {
			defer all.Done()
			var s Spare
			for range 2000 {
				s.Lend()
				results := [][]byte{take(size), take(size), take(size)}
				for _, memory := range results {
					memory[0] = id
				}
				runtime.Gosched()
				for _, memory := range results {
					if memory[0] != id {
						t.Error("another run has written to a result")
					}
					s.Keep(memory)
				}
			}
		}()
	}
	all.Wait()
	if class, _ := sizeClass(size); lent[class].Load() != nil {
		t.Error("memory is still lent after the last run")
	}
}

// A run that fails does not take all that it has lent.
func TestALoanEndsWithItsSpare(t *testing.T) {
	class, size := sizeClass(70_000)
	s := new(Spare)
	s.Keep(take(size))
	s.Lend()
	for tries := 0; lent[class].Load().first.Load() != nil; tries++ {
		if tries == 10_000 {
			t.Fatal("the memory is still lent")
		}
		runtime.GC()
		time.Sleep(time.Millisecond) // for the finalizer to run
	}
	if got := take(size); len(got) != size {
		t.Errorf("got %d bytes, want %d", len(got), size)
	}
}

// A run may need less than the run before it, such as when an input stops being a view.
func TestANewLoanEndsTheOneBeforeIt(t *testing.T) {
	var s Spare
	unneeded := take(90_000)
	s.Keep(unneeded)
	s.Lend()
	s.Keep(take(300))
	s.Lend()
	if got := take(90_000); &got[0] == &unneeded[0] {
		t.Error("the first loan's memory is still lent, and would outlive its Spare")
	}
	take(300)
	runtime.KeepAlive(&s)
}
