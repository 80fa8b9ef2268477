package asmgen

import "math"

// geluBook holds GELU and its approximation.
var geluBook = book{name: "gelu", recipes: []recipe{
	{name: "GELU", body: gelu, cutOn: []arch{avx512, avx2}},
	{name: "GELUGrad", body: geluGrad, cutOn: []arch{avx512, avx2}},
	{name: "GELUTanh", body: geluTanh, cutOn: []arch{avx512, avx2}},
	{name: "GELUTanhGrad", body: geluTanhGrad, cutOn: []arch{avx2}},
}}

// gaussTail returns a = |x|, bounded, and s, p and d such that
// 2^lift·e^(−a²/2) = s·(1 + p) and Φ(−a) = e^(−a²/2)/d.
//
// The polynomial is only a correction to d's straight asymptote, so its
// rounding errors fade as a grows.
func gaussTail(f format, x *expr) (a, s, p, d *expr) {
	a = x.abs().atMost(num(math.Sqrt(-2 * f.floor())))
	s, p = f.exp(f.square(a, -0.5), f.rounder(f.lift))
	t := cut(a.div(a.add(num(millsPivot))))
	return a, s, p, fma(a, num(math.Sqrt2*math.SqrtPi), fma(poly(t, f.millsPoly), t, num(2)))
}

// gelu is max(x, −0) − |x|·Φ(−|x|).
func gelu(f format, x, _ *expr) *expr {
	a, s, p, d := gaussTail(f, x)
	as := a.mul(s)
	return fnma(fma(as, p, as).div(d), pow2(-f.lift), x.atLeast(signBit()))
}

func geluGrad(f format, x, g *expr) *expr {
	a, s, p, d := gaussTail(f, x)
	ws := fnma(a, num(1/(math.Sqrt2*math.SqrtPi)), num(1).div(d)).mul(s)
	return g.mul(mirror(f, x, fma(ws, p, ws)))
}

// GELUTanh is x·sigmoid(z), with z = c1·x + c3·x³.
const (
	geluC1 = "1.595769121605730711759784239737527474" // 2·√(2/π)
	geluC3 = "0.071354816272600248776338752279863541" // 0.044715·c1
)

// geluCubic returns sign·z(x) for |x| < 28, to about twice the format's precision.
func geluCubic(f format, x *expr, sign float64) exponent {
	c1, c1Lo := f.split(geluC1, 6) // short enough that c1 − w is exact
	c3, c3Lo := f.split(geluC3, 0)
	c1, c1Lo, c3, c3Lo = sign*c1, sign*c1Lo, sign*c3, sign*c3Lo
	x2 := f.square(x, 1)
	w := fma(x2.hi, num(c3), num(c1))
	wLo := fma(x2.hi, num(c3), num(c1).sub(w))
	wLo = fnma(x2.excess, num(c3), wLo).add(fma(x2.hi, num(c3Lo), num(c1Lo)))
	z := product(x, w)
	return exponent{hi: cut(z.hi), excess: cut(fnma(x, wLo, z.excess))}
}

// geluInverse returns the x at which the cubic is z, by Newton's method.
func geluInverse(z float64) *expr {
	c1, _ := double.split(geluC1, 0)
	c3, _ := double.split(geluC3, 0)
	x := z
	for i := 0; i < 50; i++ {
		x -= math.FMA(x, math.FMA(c3*x, x, c1), -z) / math.FMA(3*c3*x, x, c1)
	}
	return num(x)
}

func geluTanh(f format, x, _ *expr) *expr {
	x = x.atLeast(geluInverse(-f.ceiling()))
	return f.logistic(x, geluCubic(f, x.atMost(geluInverse(saturated)), -1))
}

func geluTanhGrad(f format, x, g *expr) *expr {
	left := x.negAbs().atLeast(geluInverse(f.floor()))
	z := geluCubic(f, left, 1)
	c1, c1Lo := f.split(geluC1, 0)
	// x·z′ = 3z − 2·c1·x, in an order that cancels before it rounds.
	u := fma(z.hi.sub(left), num(3), fnma(z.excess, num(3), left.mul(num(3-2*c1-2*c1Lo))))
	return g.mul(swishSlope(f, x, z, u))
}
