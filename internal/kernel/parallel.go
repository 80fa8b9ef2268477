package kernel

import (
	"math"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/activation/activation/internal/simd"
)

var (
	// A thread pays for its start once it has this many bytes of results to make,
	// about 100 µs of work. BenchmarkThreads measures where that is.
	lightShare, heavyShare = 2 << 20, 512 << 10

	// From the first size, a result and its inputs do not fit a core's own caches. From the
	// second, they would only push one another out of the one that cores share.
	farBytes, streamBytes = 512 << 10, 8 << 20
)

// cacheLevel returns that of a tensor of so many elements.
func cacheLevel[T Float](size int) simd.CacheLevel {
	switch bytes := size * simd.SizeOf[T](); {
	case bytes >= streamBytes:
		return simd.MainMemory
	case bytes >= farBytes:
		return simd.SharedCache
	default:
		return simd.CoreCache
	}
}

// Eager makes all but tiny tensors use threads and write past the cache, until
// restore is called. Like simd.Use, it is for tests.
func Eager() (restore func()) {
	light, heavy, stream := lightShare, heavyShare, streamBytes
	lightShare, heavyShare, streamBytes = 256, 256, 256
	return func() { lightShare, heavyShare, streamBytes = light, heavy, stream }
}

// threads returns how many threads a result of the given size deserves.
func threads(bytes int, heavy bool) int {
	share := lightShare
	if heavy {
		share = heavyShare
	}
	if bytes < 2*share {
		return 1 // GOMAXPROCS takes a lock, which a small call would feel
	}
	return min(runtime.GOMAXPROCS(0), bytes/share)
}

// parallel calls task for 0 to tasks−1 on the given number of goroutines, and
// returns when they have all finished.
//
// The caller only waits. Were it to work too, a lone helper would sit in the
// scheduler's run-next slot, which other threads are slow to take from.
func parallel(threads, tasks int, task func(i int)) {
	var next atomic.Int64
	var wg sync.WaitGroup
	work := func() {
		defer wg.Done()
		for i := int(next.Add(1)) - 1; i < tasks; i = int(next.Add(1)) - 1 {
			task(i)
		}
	}
	wg.Add(threads)
	for i := 0; i < threads; i++ {
		go work()
	}
	wg.Wait()
}

// InParts calls work on ranges that cover 0 to count, on as many threads as plain Go
// deserves for that many elements in all.
func InParts(count, elements int, work func(first, end int)) {
	threads := min(threads(8*elements, true), count)
	if threads <= 1 {
		work(0, count)
		return
	}
	share := ceilDiv(count, 4*threads)
	parallel(threads, ceilDiv(count, share), func(i int) { work(i*share, min((i+1)*share, count)) })
}

// shareOf returns the length of one of about n parts of size elements. Parts
// are whole cache lines, so that no two threads write to one.
func shareOf(size, n int) int { return ceilDiv(ceilDiv(size, n), 64) * 64 }

func ceilDiv(a, b int) int { return quotient(a+b-1, b) }

// quotient returns a/b for numbers that are not negative. Many CPUs divide 32 bits three times as fast as 64.
func quotient(a, b int) int {
	if uint64(a|b) <= math.MaxUint32 {
		return int(uint32(a) / uint32(b))
	}
	return a / b
}
