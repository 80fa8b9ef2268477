package asmgen

import "math"

// geluBook holds GELU and its approximation. float32 reads them from tables, and float64 computes them.
var geluBook = book{name: "gelu", recipes: []recipe{
	{name: "GELU", body: gelu, cutOn: []arch{avx512, avx2, neon{}}},
	{name: "GELUGrad", body: geluGrad, cutOn: []arch{avx512, avx2, neon{}}},
	{name: "GELUTanh", body: geluTanh, cutOn: []arch{avx512, avx2, neon{}}},
	{name: "GELUTanhGrad", body: geluTanhGrad, cutOn: []arch{avx512, avx2, neon{}}},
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

// rectified returns max(x, −0) less a lifted tail. For GELU that is |x|·Φ(−|x|).
func rectified(f format, x, tail *expr) *expr { return fnma(tail, pow2(-f.lift), x.atLeast(signBit())) }

func gelu(f format, x, _ *expr) *expr {
	if f.bits == 32 {
		return rectified(f, x, geluTable.atMagnitude(x))
	}
	a, s, p, d := gaussTail(f, x)
	as := a.mul(s)
	return rectified(f, x, fma(as, p, as).div(d))
}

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
	if f.bits == 32 {
		return rectified(f, x, geluTanhTable.atMagnitude(x))
	}
	return gated(f, x, geluInverse(f.floor()), geluInverse(saturated), func(x *expr) exponent { return geluCubic(f, x) })
}

func geluTanhGrad(f format, x, g *expr) *expr {
	if f.bits == 32 {
		return g.mul(reflected(f, x, geluTanhGradTable.atMagnitude(x)))
	}
	left := x.negAbs().atLeast(geluInverse(f.floor()))
	z := geluCubic(f, left)
	c1, c1Lo := f.split(geluC1, 0)
	// x·z′ = 3z − 2·c1·x, in an order that cancels before it rounds.
	u := fma(z.hi.sub(left), num(3), fnma(z.excess, num(3), left.mul(num(3-2*c1-2*c1Lo))))
	return g.mul(swishSlope(f, x, z, u))
}
