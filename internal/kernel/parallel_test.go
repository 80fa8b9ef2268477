package kernel

import (
	"fmt"
	"math/rand"
	"runtime"
	"sync/atomic"
	"testing"
	"time"

	"github.com/activation/activation/internal/simd"
)

func argsOf[T Float](x []T) Args[T] {
	v := View[T]{Data: x}
	return Args[T]{X: v, Second: v, Third: v, Size: len(x)}
}

func TestThreadsFollowTheSize(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(4))
	for _, c := range []struct {
		bytes int
		heavy bool
		want  int
	}{{1<<20 - 1, true, 1}, {1 << 20, true, 2}, {4<<20 - 1, false, 1}, {4 << 20, false, 2}, {1 << 30, false, 4}} {
		if got := threads(c.bytes, c.heavy); got != c.want {
			t.Errorf("threads(%d, %v) = %d, want %d", c.bytes, c.heavy, got, c.want)
		}
	}
}

// The loop returns only once two calls of it have run at the same time.
func TestALargeMapRunsOnSeveralThreads(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(2))
	var calls atomic.Int64
	met := make(chan struct{})
	meeting := simd.NewLoop(func(_, _, _, _, _ *float32, _ int, _ simd.CacheLevel) {
		if calls.Add(1) == 2 {
			close(met)
		}
		select {
		case <-met:
		case <-time.After(time.Minute):
			t.Error("the first call ran alone")
		}
	})
	args := argsOf(make([]float32, 1<<20))
	RunMap(NewMap(0, func(in Inputs) *Term { return in.X.Through(meeting) }), args.X, &args)
}

// BenchmarkThreads reports how many times faster all threads are than one, by
// the size of the result. lightThreadBytes and heavyThreadBytes come from it.
func BenchmarkThreads(b *testing.B) {
	for name, l := range map[string]*simd.Loop{"light": simd.Leaky, "heavy": simd.Sigmoid} {
		m := programOf[float32](NewMap(0, func(in Inputs) *Term { return in.X.Through(l, 0.01) }))
		for kib := 32; kib <= 8192; kib *= 2 {
			x, dst := make([]float32, kib<<8), View[float32]{Data: make([]float32, kib<<8)}
			for i := range x {
				x[i] = rand.Float32()
			}
			args := argsOf(x)
			b.Run(fmt.Sprintf("%s/%dKiB", name, kib), func(b *testing.B) {
				start := time.Now()
				for i := 0; i < b.N; i++ {
					m.runRange(dst, &args, 0, len(x))
				}
				serial := time.Since(start)
				for i := 0; i < b.N; i++ {
					m.runParallel(dst, args, runtime.GOMAXPROCS(0))
				}
				b.ReportMetric(float64(serial)/float64(time.Since(start)-serial), "speedup")
			})
		}
	}
}
