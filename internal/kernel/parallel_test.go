package kernel

import (
	"fmt"
	"math/rand"
	"runtime"
	"testing"
	"time"
)

// BenchmarkThreads reports how many times faster all threads are than one, by
// the size of the result. lightShare and heavyShare come from it.
func BenchmarkThreads(b *testing.B) {
	for name, m := range map[string]*Map[float32]{"light": Leaky[float32](0.01).Value, "heavy": Sigmoid[float32]().Value} {
		for kib := 32; kib <= 8192; kib *= 2 {
			x, dst := make([]float32, kib<<8), make([]float32, kib<<8)
			for i := range x {
				x[i] = rand.Float32()
			}
			args := Args[float32]{X: x, G: x, A: x}
			b.Run(fmt.Sprintf("%s/%dKiB", name, kib), func(b *testing.B) {
				start := time.Now()
				for i := 0; i < b.N; i++ {
					m.runRange(dst, &args, 0, len(dst))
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
