package asmgen

import "math"

// geluFamily holds GELU and its tanh approximation. The float32 recipes read tables, and the
// float64 recipes compute the functions. Φ is the standard normal distribution function.
var geluFamily = family{name: "gelu", recipes: []recipe{
	{name: "GELU", formula: "x·Φ(x), where Φ is the normal distribution function", body: gelu, cutOn: []arch{avx512, avx2, neon{}}},
	{name: "GELUGrad", formula: "g·(Φ(x) + x·Φ′(x)), where Φ is the normal distribution function", body: geluGrad, cutOn: []arch{avx512, avx2, neon{}}},
	{name: "GELUTanh", formula: "x·(1 + tanh(√(2/π)·(x + 0.044715·x³)))/2", body: geluTanh, cutOn: []arch{avx512, avx2, neon{}}},
	{name: "GELUTanhGrad", formula: "g·GELUTanh′(x)", body: geluTanhGrad, cutOn: []arch{avx512, avx2, neon{}}},
}}

// gaussTail returns the parts of the normal distribution's tail: a = |x|, clamped to where the tail
// vanishes, and s, p and d such that 2^lift·e^(−a²/2) = s·(1 + p) and Φ(−a) = e^(−a²/2)/d.
//
// For a large a, d approaches the straight line √(2π)·a. The polynomial is only a correction to
// that line, so its rounding errors matter less as a grows.
func gaussTail(f format, x *expr) (a, s, p, d *expr) {
	a = x.abs().atMost(num(math.Sqrt(-2 * f.expFloor())))
	s, p = f.exp(f.square(a, -0.5), f.rounder(f.lift))
	t := cut(a.div(a.add(num(millsPivot))))
	return a, s, p, fma(a, num(math.Sqrt2*math.SqrtPi), fma(poly(t, f.millsPoly), t, num(2)))
}

// rectified returns max(x, −0) − tail/2^lift. GELU has that form, with a lifted |x|·Φ(−|x|) for
// tail.
func rectified(f format, x, tail *expr) *expr { return fnma(tail, pow2(-f.lift), x.atLeast(signBit())) }

// gelu returns x·Φ(x). It evaluates only the tail Φ(−|x|), which does not suffer from cancellation.
func gelu(f format, x, _ *expr) *expr {
	if f.bits == 32 {
		return rectified(f, x, geluTable.atMagnitude(x))
	}
	a, s, p, d := gaussTail(f, x)
	as := a.mul(s)
	return rectified(f, x, fma(as, p, as).div(d))
}

// geluGrad returns g·(Φ(x) + x·Φ′(x)). It evaluates the derivative at −|x|, and reflects it.
func geluGrad(f format, x, g *expr) *expr {
	if f.bits == 32 {
		return g.mul(reflected(f, x, geluGradTable.atMagnitude(x)))
	}
	a, s, p, d := gaussTail(f, x)
	ws := fnma(a, num(1/(math.Sqrt2*math.SqrtPi)), num(1).div(d)).mul(s)
	return g.mul(reflected(f, x, fma(ws, p, ws)))
}

// GELUTanh is x·sigmoid(z), with z = c1·x + c3·x³.
const (
	geluC1 = "1.595769121605730711759784239737527474" // 2·√(2/π)
	geluC3 = "0.071354816272600248776338752279863541" // 0.044715·c1
)

// geluCubic returns z(x) for |x| < 28, to about twice the format's precision.
func geluCubic(f format, x *expr) exponent {
	c1, c1Lo := f.split(geluC1, 6) // short enough that c1 − w is exact
	c3, c3Lo := f.split(geluC3, 0)
	x2 := f.square(x, 1)
	w := fma(x2.hi, num(c3), num(c1))
	wLo := fma(x2.hi, num(c3), num(c1).sub(w))
	wLo = fnma(x2.excess, num(c3), wLo).add(fma(x2.hi, num(c3Lo), num(c1Lo)))
	z := product(x, w)
	return exponent{hi: cut(z.hi), excess: cut(fnma(x, wLo, z.excess))}
}

// geluInverse returns the constant x at which geluCubic is z. It runs Newton's method while the
// code is generated.
func geluInverse(z float64) *expr {
	c1, _ := double.split(geluC1, 0)
	c3, _ := double.split(geluC3, 0)
	x := z
	for i := 0; i < 50; i++ {
		x -= math.FMA(x, math.FMA(c3*x, x, c1), -z) / math.FMA(3*c3*x, x, c1)
	}
	return num(x)
}

// geluTanh returns the tanh approximation of GELU, in the form x·sigmoid(z), which does not cancel
// for a negative x as 1 + tanh does.
func geluTanh(f format, x, _ *expr) *expr {
	if f.bits == 32 {
		return rectified(f, x, geluTanhTable.atMagnitude(x))
	}
	return gated(f, x, geluInverse(f.expFloor()), geluInverse(saturated), func(x *expr) exponent { return geluCubic(f, x) })
}

// geluTanhGrad returns g times the derivative of geluTanh.
func geluTanhGrad(f format, x, g *expr) *expr {
	if f.bits == 32 {
		return g.mul(reflected(f, x, geluTanhGradTable.atMagnitude(x)))
	}
	left := x.negAbs().atLeast(geluInverse(f.expFloor()))
	z := geluCubic(f, left)
	c1, c1Lo := f.split(geluC1, 0)
	// x·z′ = 3z − 2·c1·x, in an order that cancels before it rounds.
	u := fma(z.hi.sub(left), num(3), fnma(z.excess, num(3), left.mul(num(3-2*c1-2*c1Lo))))
	return g.mul(swishSlope(f, x, z, u))
}
