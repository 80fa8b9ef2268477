package operand

import (
	"runtime"
	"testing"
)

func TestSizeClassesHaveRoomAndWasteLittle(t *testing.T) {
	sizes := map[int]int{}
	for n := minSpare; n < 1<<28; n += 1 + n/1000 {
		class, size := sizeClass(n)
		if size < n || size > n+n/16 || class >= len(spares) {
			t.Fatalf("%d bytes get class %d, of %d bytes", n, class, size)
		}
		if other, seen := sizes[class]; seen && other != size {
			t.Fatalf("class %d has both %d and %d bytes", class, other, size)
		}
		sizes[class] = size
	}
}

// A smaller piece in a class would be handed out as the whole of it.
func TestOnlyWholeClassesAreRecycled(t *testing.T) {
	_, size := sizeClass(5000)
	odd := make([]byte, size-8)
	Recycle(odd)
	if got := take(size); &got[0] == &odd[0] {
		t.Errorf("%d bytes were handed out as %d", len(odd), size)
	}
}

func TestIdleMemoryGoesBackToTheCollector(t *testing.T) {
	class, size := sizeClass(70_000)
	Recycle(take(size))
	runtime.GC()
	runtime.GC()
	if spares[class].Get() != nil {
		t.Error("memory is still spare after two collections")
	}
}
