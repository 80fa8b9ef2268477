package simd

import "math"

// The loops of GELU and its tanh approximation. A loop named Grad is g times the function's derivative.
var (
	// GELU is x·Φ(x), where Φ is the cumulative distribution function of the standard normal distribution.
	GELU = valueLoop(geluTable.value, nil, func(x float64, _ scalarParams) scaled {
		_, tail, k := gauss(math.Abs(clampToExpLimit(x)))
		return reflected(x, tail, k).times(max(x, -expLimit))
	})
	GELUGrad = gradLoop(geluGradTable.slope, nil, func(x float64, _ scalarParams) scaled {
		a := math.Abs(clampToExpLimit(x))
		density, tail, k := gauss(a)
		return reflected(x, tail.add(density.mul(exact(-a))), k)
	})

	// GELUTanh is x·sigmoid(z), with z = GELULinear·x + GELUCubic·x³.
	GELUTanh = valueLoop(geluTanh32, nil, func(x float64, _ scalarParams) scaled {
		return sigmoid(geluCubic(clampToExpLimit(x), 1)).times(max(x, -expLimit))
	})
	GELUTanhGrad = gradLoop(geluTanhGrad32, nil, func(x float64, _ scalarParams) scaled {
		left := -math.Abs(clampToExpLimit(x))
		return swishSlope(x, geluCubic(left, 1), geluCubic(left, 3))
	})
)

// The coefficients of the sigmoid's argument in GELUTanh. They are twice those of the usual form with
// tanh, because (1 + tanh(u))/2 = sigmoid(2u).
const (
	GELULinear = 2 * math.Sqrt2 / math.SqrtPi
	GELUCubic  = 0.044715 * GELULinear
)

// geluCubic returns GELULinear·x + n·GELUCubic·x³. That is GELUTanh's z for n = 1, and x·z′ for n = 3.
func geluCubic(x, n float64) dd {
	// These are the coefficients' leading bits. Go subtracts constants exactly, which gives the low parts.
	const linearHi, cubicHi = 0x1.988453p0, 0x1.2444f2p-4
	v := exact(x)
	return v.mul(v).mul(fastTwoSum(cubicHi, GELUCubic-cubicHi)).mul(exact(n)).add(fastTwoSum(linearHi, GELULinear-linearHi)).mul(v)
}

// gauss returns the standard normal density φ(a) and the tail probability Φ(−a), for a ≥ 0. Both are
// divided by 2^k, so that they cannot underflow.
//
// math.Erfc is not accurate enough in the tail. There, gauss uses the even part of Laplace's
// continued fraction for the Mills ratio Φ(−a)/φ(a).
func gauss(a float64) (density, tail dd, k int) {
	const (
		peak, peakHi = 1 / (math.Sqrt2 * math.SqrtPi), 0x1.988453p-2
		root, rootHi = 1 / math.Sqrt2, 0x1.6a09e6p-1
	)
	a2 := exact(a).mul(exact(a))
	density, k = exp(a2.ldexp(-1).neg())
	density = density.mul(fastTwoSum(peakHi, peak-peakHi))

	// Up to a = 1.19, a/√2 is below 0.84375, where math.Erfc needs no exponential and is accurate enough.
	if !(a > 1.19) { // A NaN takes this branch too.
		z := exact(a).mul(fastTwoSum(rootHi, root-rootHi))
		return density, exact(ldexp(math.Erfc(z.hi), -1-k)).plus(-z.lo * math.Sqrt2 * density.hi), k
	}
	// The fraction is evaluated from its last term. It converges more slowly for a smaller a, so the
	// number of terms grows with 1/a².
	rest := 0.0
	for n := math.Ceil(200/a2.hi) + 8; n >= 1; n-- {
		rest = 2 * n * (2*n - 1) / (a2.hi + 4*n + 1 - rest)
	}
	return density, density.mul(exact(a)).div(a2.plus(1).plus(-rest)), k
}
