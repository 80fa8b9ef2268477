package kernel

import (
	"math"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/activation/activation/internal/simd"
)

// partsPerThread is about how many parts the work is cut into for each thread. With more parts, the
// other threads can make up for one that starts late or runs slowly, but each part has a setup cost.
const partsPerThread = 8

// These thresholds are variables only so that [Eager] can lower them.
var (
	// A thread is worth starting once it has this many bytes of results to compute, which is about
	// 100 µs of work. Light work is limited by memory, and heavy work by arithmetic. BenchmarkThreads
	// measures the break-even points.
	lightThreadBytes, heavyThreadBytes = 2 << 20, 512 << 10

	// From sharedCacheBytes on, a result and its inputs do not fit a core's own caches. From
	// mainMemoryBytes on, they do not fit the cache that the cores share either.
	sharedCacheBytes, mainMemoryBytes = 512 << 10, 8 << 20
)

// cacheLevel says whether a tensor of size elements fits a core's own caches, the shared cache, or
// neither. Loops use it to choose between plain access, prefetching and non-temporal stores.
func cacheLevel[T Float](size int) simd.CacheLevel {
	switch bytes := size * simd.SizeOf[T](); {
	case bytes >= mainMemoryBytes:
		return simd.MainMemory
	case bytes >= sharedCacheBytes:
		return simd.SharedCache
	default:
		return simd.CoreCache
	}
}

// Eager makes all but tiny tensors use threads and non-temporal stores, until restore is called. It is
// for tests, and must not be called while a kernel runs.
func Eager() (restore func()) {
	light, heavy, stream := lightThreadBytes, heavyThreadBytes, mainMemoryBytes
	lightThreadBytes, heavyThreadBytes, mainMemoryBytes = 256, 256, 256
	return func() { lightThreadBytes, heavyThreadBytes, mainMemoryBytes = light, heavy, stream }
}

// threads returns the number of threads to use for a result of the given size in bytes.
func threads(bytes int, heavy bool) int {
	perThread := lightThreadBytes
	if heavy {
		perThread = heavyThreadBytes
	}
	if bytes < 2*perThread {
		return 1 // GOMAXPROCS takes a lock, which would slow a small call down.
	}
	return min(runtime.GOMAXPROCS(0), bytes/perThread)
}

// parallel calls task for 0 to tasks−1 on the given number of goroutines, and returns when they have
// all finished.
//
// The calling goroutine only waits. If it worked too, a single new goroutine would sit in the
// scheduler's run-next slot, from which other threads are slow to steal.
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

// InParts calls work on ranges that together cover 0 up to count, in parallel if the job is large.
// elements is the size of the whole job. Each element is taken to cost as much as a float64 of heavy
// work, which suits a loop in plain Go.
func InParts(count, elements int, work func(first, end int)) {
	threads := min(threads(8*elements, true), count)
	if threads <= 1 {
		work(0, count)
		return
	}
	perPart := ceilDiv(count, 4*threads) // Several parts for each thread balance the load.
	parallel(threads, ceilDiv(count, perPart), func(i int) { work(i*perPart, min((i+1)*perPart, count)) })
}

// partLength returns the length of each part when size elements are cut into at most n parts. It is a
// multiple of 64 elements, so that in an aligned tensor no two threads write to one cache line.
func partLength(size, n int) int { return ceilDiv(ceilDiv(size, n), 64) * 64 }

// ceilDiv returns a/b rounded up, for numbers that are not negative.
func ceilDiv(a, b int) int { return quotient(a+b-1, b) }

// quotient returns a/b for numbers that are not negative. Many CPUs divide 32 bits three times as fast as 64.
func quotient(a, b int) int {
	if uint64(a|b) <= math.MaxUint32 {
		return int(uint32(a) / uint32(b))
	}
	return a / b
}
