package kernel_test

import (
	"fmt"
	"math"
	"testing"

	"github.com/activation/activation/internal/kernel"
	"github.com/activation/activation/internal/optest"
)

// splitMix64 holds the first outputs of the reference implementation for the seed 1234567.
var splitMix64 = []uint64{6457827717110365317, 3203168211198807973, 9817491932198370423, 4593380528125082431, 16408922859458223821}

func TestDrawUniformFollowsSplitMix64(t *testing.T) {
	var want []float64
	for _, bits := range splitMix64 {
		want = append(want, 10+3*float64(int64(bits))/(1<<63))
	}
	got := make([]float64, len(want))
	kernel.DrawUniform(got, 1234567, 10, 3)
	optest.WantClose(t, "the draws", got, want, 1e-15)
}

func TestDrawBernoulliFollowsSplitMix64(t *testing.T) {
	var fractions []float64
	for _, bits := range splitMix64 {
		fractions = append(fractions, float64(bits>>32)/(1<<32), float64(bits&math.MaxUint32)/(1<<32))
	}
	for _, p := range []float64{0, 0.2, 0.4, 0.6, 0.85, 1} {
		for length := range len(fractions) + 1 {
			got, want := optest.Repeat(optest.NaN, length), make([]float64, length)
			for i := range want {
				want[i] = optest.When(fractions[i] < p, 0, 7)
			}
			kernel.DrawBernoulli(got, 1234567, p, 7)
			optest.WantSame(t, fmt.Sprint("p = ", p), got, want)
		}
	}
}
