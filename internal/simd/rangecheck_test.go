package simd

import (
	"flag"
	"math"
	"slices"
	"testing"
)

var stride = flag.Uint("stride", 40_009, "TestNeighboursChangeNoResult takes every so many float32; 1 takes them all")

// rangeChecked lists the loops whose recipes have a range check.
var rangeChecked = []*Loop{SoftplusGrad, LogSigmoidGrad, Sigmoid, SigmoidGrad, TanhGrad, SiLU, SiLUGrad, Mish, MishGrad, Exp}

// The range check tests a whole block, so an element's neighbours decide whether it takes the guarded
// or the unguarded form of a recipe. Both forms must give it the same bits.
func TestNeighboursChangeNoResult(t *testing.T) {
	const batch, beyondEveryRange = 1 << 12, 128
	onEachPath(t, vectorPaths(), func(t *testing.T) {
		for _, l := range rangeChecked {
			narrow, wide := make([]float32, batch), make([]float64, batch)
			for bits := uint(0); bits < uint(math.Float32bits(beyondEveryRange)); {
				for i := 0; i < batch; i, bits = i+2, bits+*stride {
					narrow[i] = math.Float32frombits(uint32(bits))
					narrow[i+1] = -narrow[i]
				}
				checkBesideNaN(t, l, narrow)
				if *stride > 1 {
					for i, x := range narrow { // These have all the digits of a float64, and some are as small as one can be.
						wide[i] = float64(x) * math.E / 3 * choose(i%6 == 0, 0x1p-925, 1)
					}
					checkBesideNaN(t, l, wide)
				}
			}
		}
	})
}

// checkBesideNaN checks that the results for xs stay the same when every second element is replaced
// by a NaN, which makes each block fail the range check.
func checkBesideNaN[T Float](t *testing.T, l *Loop, xs []T) {
	alone := runLoop(l, xs)
	for kept := range 2 {
		mixed := slices.Clone(xs)
		for i := 1 - kept; i < len(xs); i += 2 {
			mixed[i] = T(math.NaN())
		}
		got := runLoop(l, mixed)
		for i := kept; i < len(xs); i += 2 {
			if !sameBits(got[i], alone[i]) {
				t.Fatalf("%s(%v) is %v, but %v beside a NaN", l.name, xs[i], alone[i], got[i])
			}
		}
	}
}
