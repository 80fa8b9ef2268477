package optest

import (
	"flag"
	"math"
	"math/rand"

	"github.com/activation/activation/internal/kernel"
	"github.com/activation/activation/internal/simd"
)

// Samples is the number of random inputs for each op whose bounds are sampled.
var Samples = flag.Int("samples", 1000, "random inputs for each op in TestFloat64Bounds")

// Within RootWindow of a gradient's zero, terms of size 1 cancel, and the bound
// is RootBound ULP of 1.
const (
	RootWindow = 0.5
	RootBound  = 2
)

// NearRoot reports whether the gradient's bound at x is the absolute one.
func (r *Row) NearRoot(x float64) bool {
	return r.Root != 0 && math.Abs(x-r.Root) < RootWindow*r.Width()
}

// Width returns the scale of x over which the function bends.
// Width is the unit of x in which the function bends.
func (r *Row) Width() float64 { return When(r.Scale != 0, math.Abs(r.Scale), 1) }

// A Miss is the largest error seen, and the input that gave it.
type Miss struct{ ULPs, X float64 }

// Note keeps the error if it is the largest so far.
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

// Next returns the neighbour of x on the side of towards.
func Next[T kernel.Float](x T, towards float64) T {
	if simd.IsDouble[T]() {
		return T(math.Nextafter(float64(x), towards))
	}
	return T(math.Nextafter32(float32(x), float32(towards)))
}

// SpreadOver returns random inputs, most of them where the function bends or fades.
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

// AwayFromKinks also drops the inputs that are too large for the reference.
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
