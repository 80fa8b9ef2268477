package simd

import "math"

// The loops of GELU and its approximation. A Grad is g times the slope.
var (
	// GELU is x·Φ(x), where Φ is the normal distribution function.
	GELU = valueLoop(gelu32, nil, func(x float64, _ scalarParams) scaled {
		_, tail, k := gauss(math.Abs(bounded(x)))
		return mirror(x, tail, k).times(max(x, -expLimit))
	})
	GELUGrad = gradLoop(geluGrad32, nil, func(x float64, _ scalarParams) scaled {
		a := math.Abs(bounded(x))
		density, tail, k := gauss(a)
		return mirror(x, tail.add(density.mul(exact(-a))), k)
	})

	// GELUTanh is x·sigmoid(z), with z = GELULinear·x + GELUCubic·x³.
	GELUTanh = valueLoop(geluTanh32, nil, func(x float64, _ scalarParams) scaled {
		return sigmoid(geluCubic(bounded(x), 1)).times(max(x, -expLimit))
	})
	GELUTanhGrad = gradLoop(geluTanhGrad32, nil, func(x float64, _ scalarParams) scaled {
		left := -math.Abs(bounded(x))
		return swishSlope(x, geluCubic(left, 1), geluCubic(left, 3))
	})
)

// The coefficients of GELUTanh's z.
const (
	GELULinear = 2 * math.Sqrt2 / math.SqrtPi
	GELUCubic  = 0.044715 * GELULinear
)

// geluCubic returns z for n = 1, and x·z′ for n = 3.
func geluCubic(x, n float64) dd {
	const linearHi, cubicHi = 0x1.988453p0, 0x1.2444f2p-4
	v := exact(x)
	return v.mul(v).mul(normal(cubicHi, GELUCubic-cubicHi)).mul(exact(n)).add(normal(linearHi, GELULinear-linearHi)).mul(v)
}

// gauss returns φ(a) and Φ(−a) for a ≥ 0, both divided by 2^k.
//
// math.Erfc is not exact enough in the tail, so that uses the even part of
// Laplace's continued fraction for Φ(−a)/φ(a).
func gauss(a float64) (density, tail dd, k int) {
	const (
		peak, peakHi = 1 / (math.Sqrt2 * math.SqrtPi), 0x1.988453p-2
		root, rootHi = 1 / math.Sqrt2, 0x1.6a09e6p-1
	)
	a2 := exact(a).mul(exact(a))
	density, k = exp(a2.ldexp(-1).neg())
	density = density.mul(normal(peakHi, peak-peakHi))

	if !(a > 1.19) { // NaN too
		z := exact(a).mul(normal(rootHi, root-rootHi))
		return density, exact(ldexp(math.Erfc(z.hi), -1-k)).plus(-z.lo * math.Sqrt2 * density.hi), k
	}
	rest := 0.0
	for n := math.Ceil(200/a2.hi) + 8; n >= 1; n-- {
		rest = 2 * n * (2*n - 1) / (a2.hi + 4*n + 1 - rest)
	}
	return density, density.mul(exact(a)).div(a2.plus(1).plus(-rest)), k
}
