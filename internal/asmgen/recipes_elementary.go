package asmgen

import "math"

// elementary holds the elementary functions, from which users' own activations are composed.
var elementary = family{name: "elementary", recipes: []recipe{
	{name: "Exp", formula: "exp(x)", body: exponential, safeBelow: 64},
	{name: "ScaledExp", formula: "g·2^p2·exp((p0 + p1)·x), where p1 is tiny beside p0 and p2 is an integer", body: scaledExp, cutOn: []arch{avx512, avx2}},
	{name: "Log", formula: "log(x)", body: logarithm},
	{name: "Sqrt", formula: "sqrt(x)", body: func(_ format, x, _ *expr) *expr { return x.sqrt() }},
	{name: "NearSin", formula: "sin(x), if |x| ≤ 2^17 (float32) or 2^46 (float64)", body: sine},
	{name: "NearCos", formula: "cos(x), if |x| ≤ 2^17 (float32) or 2^46 (float64)", body: func(f format, x, _ *expr) *expr { return shiftedSine(f, x, 1) }},
}}

// exponential returns e^x. It computes a quarter of the result for a positive x, and the lifted
// result otherwise, so that the power of 2 is a normal number at both ends of the range. The last
// multiplication then overflows or underflows as it should.
func exponential(f format, x, _ *expr) *expr {
	right := f.rescaledWhere(positive(x))
	x = f.clamp(x, f.expFloor(), float64(f.bias+2)*math.Ln2)
	s, p := f.exp(exactly(x), choose(right, f.rounder(-2), f.rounder(f.lift)))
	return underflowMul(fma(p, s, s), choose(right, num(4), pow2(-f.lift)))
}

// scaledExp returns g·2^n·e^((c + d)·x), for the parameters c, d and n. d is the low part of a
// constant that does not fit c alone. The powers of 2 are applied last, so the exponential by
// itself may be out of range.
func scaledExp(f format, x, g *expr) *expr {
	z := product(x, param(0))
	k, m := f.wideExp(exponent{hi: z.hi, excess: fnma(x, param(1), z.excess)})
	return f.ldexp(g.mul(m), k.add(param(2)))
}

// logarithm returns log x for any x. It scales a subnormal x up before it calls format.log, and
// handles +Inf, NaN, zeros and negative numbers afterwards.
func logarithm(f format, x, _ *expr) *expr {
	tiny := x.less(pow2(1 - f.bias))
	y := f.log(x.mul(choose(tiny, pow2(f.mantissa), num(1))), num(0))
	y = y.sub(keep(tiny, num(float64(f.mantissa)*math.Ln2)))
	y = choose(x.less(num(math.Inf(1))), y, x)
	return choose(x.lessEq(num(0)), choose(negative(x), num(math.NaN()), num(math.Inf(-1))), y)
}

const halfPi = "1.57079632679489661923132169163975144209858469968755291048747229615"

// sine returns sin x. It computes sin |x| and then applies the sign of x, so that sin(−0) is −0.
func sine(f format, x, _ *expr) *expr {
	return node(opXor, shiftedSine(f, x.abs(), 0), node(opAnd, signBit(), x))
}

// shiftedSine returns sin(x + quarters·π/2), for quarters of 0 or 1 and |x| up to 2^(mantissa − 6).
//
// halfTurns takes half the time of quarterTurns, but its error comes very close to the bound of 2
// ULP. So it is used only for float32, where a test can check every input.
func shiftedSine(f format, x *expr, quarters float64) *expr {
	if f.bits == 32 {
		return halfTurns(f, x, quarters)
	}
	return quarterTurns(f, x, quarters)
}

// halfTurns is shiftedSine by the reduction x = k·π − quarters·π/2 + r, with |r| up to about π/2. The
// result is then sin r for an even k and −sin r for an odd one, so one polynomial is enough.
func halfTurns(f format, x *expr, quarters float64) *expr {
	rounder := num(math.Ldexp(1.5, f.mantissa))
	sum := fma(x, num(1/math.Pi), rounder)
	k := sum.sub(rounder)
	if quarters != 0 {
		sum = fma(x, num(1/math.Pi), num(0.5)).add(rounder)
		k = sum.sub(rounder).sub(num(0.5))
	}
	r := x
	for _, piece := range f.pieces(halfPi, 3) {
		r = fnma(k, num(2*piece), r)
	}
	r2 := r.mul(r)
	y := fma(poly(r2, f.sinPoly), r2.mul(r), r)
	y = y.atMost(num(1)).atLeast(num(-1)) // rounding may carry a peak past 1
	return node(opXor, y, sum.shl(f.bits-1))
}

// quarterTurns is Cody and Waite's reduction x = k·π/2 + r + lo, with π/2 in three pieces.
// The two lowest bits of k + quarters choose between ±sin r and ±cos r.
func quarterTurns(f format, x *expr, quarters float64) *expr {
	rounder := num(math.Ldexp(1.5, f.mantissa) + quarters)
	sum := fma(x, num(2/math.Pi), rounder)
	k, pieces := sum.sub(rounder), f.pieces(halfPi, 3)
	first := fnma(k, num(pieces[0]), x) // exact
	second := product(k, num(pieces[1]))
	r := first.sub(second.hi)
	lo := fnma(k, num(pieces[2]), first.sub(r).sub(second.hi).add(second.excess))

	r2 := r.mul(r)
	sin := r.add(fma(poly(r2, f.sinPoly), r2.mul(r), lo))
	cos := fma(poly(r2, f.cosPoly), r2, fnma(r, lo, num(0))).add(num(1))
	odd := negative(node(opOr, sum.shl(f.bits-1), num(1)))
	return node(opXor, choose(odd, cos, sin), node(opAnd, signBit(), sum.shl(f.bits-2)))
}
