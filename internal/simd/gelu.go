package simd

import "math"

// The loops of GELU and its approximation. A Grad is g times the slope.
var (
	// GELU is x·Φ(x), where Φ is the normal distribution function.
	GELU = valueLoop(geluTable.value, nil, func(x float64, _ scalarParams) scaled {
		_, tail, k := gauss(math.Abs(bounded(x)))
		return reflected(x, tail, k).times(max(x, -expLimit))
	})
	GELUGrad = gradLoop(geluGradTable.slope, nil, func(x float64, _ scalarParams) scaled {
		a := math.Abs(bounded(x))
		density, tail, k := gauss(a)
		return reflected(x, tail.add(density.mul(exact(-a))), k)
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

// A table holds a float32 function as one cubic around each multiple of 1/steps, from first to last.
type table struct {
	steps, first, last float64
	rows               *tableRows
}

// tableRows has room for every row that the assembly can address.
type tableRows = [1 << 12][4]float32

// Tables has the rows of each by their name, for the tests that interpret a recipe.
var Tables = map[string][][4]float32{
	"geluRows": geluRows[:], "geluGradRows": geluGradRows[:], "geluTanhRows": geluTanhRows[:], "geluTanhGradRows": geluTanhGradRows[:],
	"softplusRows": softplusRows[:],
}

// at returns 0 past the last node, with the last row's sign.
func (t *table) at(a float64) float64 {
	if a > t.last {
		return 0 * t.at(t.last)
	}
	node := int(a*t.steps + 0.5)
	c, d := &t.rows[node], a-float64(node)/t.steps
	return (float64(c[0]) + d*(float64(c[1])+d*(float64(c[2])+d*float64(c[3])))) / lift32
}

// value and slope are the quick forms of a function with y(x) − y(−x) = x.
func (t *table) value(x, _ float64, _ scalarParams) float64 {
	tail := t.at(math.Abs(x))
	return choose(x < 0, -tail, x-tail)
}

func (t *table) slope(x, g float64, _ scalarParams) float64 {
	left := t.at(math.Abs(x))
	return g * choose(x > 0, 1-left, left)
}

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
