package optest

import (
	"flag"
	"math"
	"math/rand"

	"github.com/activation/activation/internal/kernel"
	"github.com/activation/activation/internal/simd"
)

// Samples is the number of random inputs on which each op's error bounds are tested.
var Samples = flag.Int("samples", 1000, "random inputs for each op in TestFloat64Bounds")

// Near a zero of a gradient, terms of size 1 cancel, so no bound on the relative error can hold.
// Within RootWindow of such a zero, the error may be RootBound times the ULP of 1.
const (
	RootWindow = 0.5
	RootBound  = 2
)

// NearRoot reports whether x is so close to the gradient's zero that RootBound applies.
func (r *Row) NearRoot(x float64) bool {
	return r.Root != 0 && math.Abs(x-r.Root) < RootWindow*r.Width()
}

// Width returns the scale of x on which the function bends. It is 1 unless a parameter stretches
// the function: for Softplus it is 1/beta.
func (r *Row) Width() float64 { return When(r.Scale != 0, math.Abs(r.Scale), 1) }

// A Miss records the largest error seen so far, in ULP, and the input that gave it.
type Miss struct{ ULPs, X float64 }

// Note records the error at x, if it is the largest so far.
func (m *Miss) Note(ulps, x float64) {
	if ulps > m.ULPs {
		*m = Miss{ulps, x}
	}
}

// ULP returns the unit in the last place of a T near v.
func ULP[T kernel.Float](v float64) float64 {
	_, e := math.Frexp(v)
	if simd.IsDouble[T]() {
		return When(v == 0, 0x1p-1074, math.Ldexp(1, max(e-53, -1074)))
	}
	return When(v == 0, 0x1p-149, math.Ldexp(1, max(e-24, -149)))
}

// Next returns the next T after x, in the direction of towards.
func Next[T kernel.Float](x T, towards float64) T {
	if simd.IsDouble[T]() {
		return T(math.Nextafter(float64(x), towards))
	}
	return T(math.Nextafter32(float32(x), float32(towards)))
}

// SpreadOver returns n random inputs for r's function. Most lie where it bends, or in its tails as
// far as they underflow. About every tenth comes from random bits, and may have any magnitude.
func SpreadOver[T kernel.Float](r Row, rng *rand.Rand, n int) []T {
	xs := make([]T, n)
	for i := range xs {
		widths := [...]float64{0.1, 1, 1, 4, 4, 16, 40, When(simd.IsDouble[T](), 800, 120), math.Exp2(-60 * rng.Float64())}
		xs[i] = T((2*rng.Float64() - 1) * widths[rng.Intn(len(widths))] * r.Width())
		if x := T(math.Float64frombits(rng.Uint64())); i%10 == 0 && math.Abs(float64(x)) < Inf {
			xs[i] = x
		}
	}
	return xs
}

// AwayFromKinks returns the inputs that are neither at a kink of r's function, nor at the negative
// of one, nor too large for the reference.
func AwayFromKinks[T kernel.Float](r Row, all []T) (xs []T) {
	for _, x := range all {
		keep := math.Abs(float64(x)) < 1500*r.Width() || r.Limits[1] != Inf && math.Abs(float64(x)) < Inf && len(r.Kinks) > 0
		for _, kink := range r.Kinks {
			keep = keep && math.Abs(float64(x)) != math.Abs(kink)
		}
		if keep {
			xs = append(xs, x)
		}
	}
	return xs
}
