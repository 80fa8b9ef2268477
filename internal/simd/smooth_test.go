package simd

import (
	"math"
	"math/rand"
	"testing"
	"unsafe"
)

// runLoop returns a loop's result for each x on the active path, with an upstream gradient of 1.
func runLoop[T Float](l *Loop, x []T) []T {
	dst, ones := make([]T, len(x)), make([]T, len(x))
	for i := range ones {
		ones[i] = 1
	}
	RoutinesOf[T](l)[active](&dst[0], &x[0], &ones[0], &x[0], &new([MaxParams]T)[0], len(x), CoreCache)
	return dst
}

func TestEveryRowOfATableIsRight(t *testing.T) {
	onEachPath(t, Paths(), func(t *testing.T) {
		for _, c := range []struct {
			loop  *Loop
			table table
			gate  func(x float64) float64
		}{
			{GELU, geluTable, func(x float64) float64 { return math.Erfc(-x/math.Sqrt2) / 2 }},
			{GELUTanh, geluTanhTable, func(x float64) float64 { return 1 / (1 + math.Exp(-x*(GELULinear+GELUCubic*x*x))) }},
		} {
			var xs []float32
			for quarter := 1.0; quarter < 4*c.table.steps*(c.table.last+1); quarter++ {
				xs = append(xs, float32(-quarter/4/c.table.steps))
			}
			for i, got := range runLoop(c.loop, xs) {
				want := float64(xs[i]) * c.gate(float64(xs[i]))
				if math.Abs(float64(got)-want) > max(0x1p-22*-want, 0x1p-149) {
					t.Fatalf("%s(%v) is %v, want %v", c.loop.name, xs[i], got, want)
				}
			}
		}
	})
}

// The assembly takes a row's offset from the low bits of a sum. For a NaN those are its payload,
// so the offset can be anything that fits 16 bits.
func TestNoLaneReadsOutsideATable(t *testing.T) {
	if size := unsafe.Sizeof(tableRows{}); size <= math.MaxUint16 {
		t.Fatalf("a table has %d bytes, and an offset has 16 bits", size)
	}
	nans := make([]float32, 1<<12+3)
	for i := range nans {
		nans[i] = math.Float32frombits(0x7fc00000 | uint32(i) | uint32(i)<<31)
	}
	onEachPath(t, Paths(), func(t *testing.T) {
		for _, l := range []*Loop{GELU, GELUGrad, GELUTanh, GELUTanhGrad, Softplus, LogSigmoid} {
			for i, got := range runLoop(l, nans) {
				if !math.IsNaN(float64(got)) {
					t.Fatalf("%s of the NaN %#x is %v", l.name, math.Float32bits(nans[i]), got)
				}
			}
		}
	})
}

func TestTanhIsOddAndBounded(t *testing.T) {
	onEachPath(t, Paths(), func(t *testing.T) {
		checkTanh[float32](t)
		checkTanh[float64](t)
	})
}

func checkTanh[T Float](t *testing.T) {
	xs := varied[T](rand.New(rand.NewSource(1)), 50_000)
	negated := make([]T, len(xs))
	for i, x := range xs {
		negated[i] = -x
	}
	opposite := runLoop(Tanh, negated)
	for i, y := range runLoop(Tanh, xs) {
		if !sameBits(y, -opposite[i]) || abs(y) > 1 || abs(xs[i]) > 20 && abs(y) != 1 {
			t.Fatalf("Tanh(±%v) is %v and %v", xs[i], y, opposite[i])
		}
	}
}
