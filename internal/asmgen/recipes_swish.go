package asmgen

import "math"

// swishFamily holds the activations that multiply x by a smooth gate between 0 and 1.
var swishFamily = family{name: "swish", recipes: []recipe{
	{name: "SiLU", formula: "x·sigmoid(x)", body: silu, safeBelow: 32},
	{name: "SiLUGrad", formula: "g·sigmoid(x)·(1 + x·sigmoid(−x))", body: siluGrad, safeBelow: 64},
	{name: "Swish", formula: "x·sigmoid(p0·x), given p0 > 0 and p1 = 1/p0", body: swish},
	{name: "SwishGrad", formula: "g·SiLU′(p0·x), given p0 > 0 and p1 = 1/p0", body: swishGrad, cutOn: []arch{avx2}},
	{name: "Mish", formula: "x·tanh(log(1 + exp(x)))", body: mish, cutOn: []arch{avx2}, safeBelow: 32},
	{name: "MishGrad", formula: "g·Mish′(x)", body: mishGrad, cutOn: []arch{avx2}, safeBelow: 16},
	{name: "MishFactor", formula: "Mish″(x)/exp(min(x, −2·x)), given g = exp(−|x|), with x clamped to ±2048", body: mishFactor},
}}

// gated returns x·sigmoid(z(x)) for an increasing z. lowest is the x at which z is expFloor, and
// highest is the x at which z is saturated. Above highest, the result is x.
func gated(f format, x, lowest, highest *expr, z func(x *expr) exponent) *expr {
	bounded := x.atLeast(lowest).atMost(highest)
	above, below := f.liftedSigmoid(z(bounded))
	return choose(highest.less(x), x, f.unlift(bounded.mul(above).div(below)))
}

// silu returns x·sigmoid(x). It is faster than gated, because it needs no comparison. It clamps x
// at a power of 2 (32 or 64), where the sigmoid has rounded to 1. The factor max(x,
// highest)/highest is then exact, and restores what the clamp removed.
func silu(f format, x, _ *expr) *expr {
	highest := float64(f.bits)
	bounded := f.clamp(x, f.expFloor(), highest)
	above, below := f.liftedSigmoid(exactly(bounded))
	beyond := x.atLeast(num(highest)).mul(num(math.Ldexp(1/highest, -f.lift)))
	return underflowMul(bounded.mul(above).div(below), f.guard(beyond, num(1)))
}

// swishSlope returns the derivative of x·sigmoid(z(x)) for an odd z, given −|z| and
// u = −|x|·z′. At −|x| it is q·(1 + u − u·q), with q = sigmoid(−|z|).
func swishSlope(f format, x *expr, z exponent, u *expr) *expr {
	above, below := f.liftedSigmoid(z)
	q := above.div(below)
	return reflected(f, x, q.mul(fnma(u, f.unliftBesideOne(q), u.add(num(1)))))
}

// reflected returns the derivative at x of a function with y(x) − y(−x) = x, given left, the lifted
// derivative at −|x|. Such a function has y′(x) = 1 − y′(−x).
func reflected(f format, x, left *expr) *expr {
	right := positive(x)
	lowered := fma(left, choose(right, num(-math.Ldexp(1, -f.lift)), pow2(-f.lift)), choose(right, num(1), signBit()))
	return f.guard(lowered, choose(right, num(1).sub(left), left))
}

// siluGrad returns g times the derivative of silu.
func siluGrad(f format, x, g *expr) *expr {
	z := f.negAbsExponent(x)
	return g.mul(swishSlope(f, x, z, z.hi))
}

// swish returns x·sigmoid(beta·x). Its parameters are beta and 1/beta.
func swish(f format, x, _ *expr) *expr {
	z := func(x *expr) exponent { return product(x, param(0)) }
	return gated(f, x, param(1).mul(num(f.expFloor())), param(1).mul(num(saturated)), z)
}

// swishGrad returns g times the derivative of swish, and has the same parameters.
func swishGrad(f format, x, g *expr) *expr {
	z := product(x.negAbs().atLeast(param(1).mul(num(f.expFloor()))), param(0))
	return g.mul(swishSlope(f, x, z, z.hi))
}

// mishLimit is where Mish's gate and derivative round to 1 in any format.
const mishLimit = 22

// mish is x·t, with t = tanh(softplus(x)). With e = e^x and d = e² + 2e + 2, t is
// e − e·e·(e + 1)/d for x < 0, and 1 − 2/d elsewhere. What is subtracted is at
// most 0.4 of the whole, which damps its rounding errors.
func mish(f format, x, _ *expr) *expr {
	x = f.guard(x.atLeast(num(f.expFloor())), x)
	lifted := cut(f.lifted(exactly(f.guard(x.atMost(num(mishLimit)), x))))
	e, left := f.unliftBesideOne(lifted), negative(x)

	// Near 0 the product is not scaled, since a subnormal result would be rounded twice.
	scaled := f.rescaledWhere(x.less(num(-1)))
	whole := choose(scaled, lifted, e.atMost(num(1)))
	part := choose(left, fma(e, e, e), num(2)).div(fma(e, e.add(num(2)), num(2)))
	y := x.mul(fnma(whole, part, whole))
	return choose(scaled, f.unlift(y), y)
}

// mishGrad returns g times the derivative of mish. The derivative is a polynomial in x and e = e^x,
// divided by d²/4 with mish's d. For x > 0 the recipe computes the derivative minus 1, which is
// small, and then adds the 1.
func mishGrad(f format, x, g *expr) *expr {
	x = f.clamp(x, f.expFloor(), mishLimit)
	lifted := cut(f.lifted(exactly(x)))
	e, right := f.unliftBesideOne(lifted), positive(x)
	h := fma(e, num(0.25), num(1))
	whole := lifted.mul(fma(fma(h, e, x.add(num(1.5))), e, x.add(num(1))))
	lessOne := fma(fma(x.sub(num(0.5)), e, x.sub(num(1))), e, num(-1))
	q := choose(right, lessOne, whole).div(fma(fma(fma(h, e, num(2)), e, num(2)), e, num(1)))
	return g.mul(choose(right, q.add(num(1)), f.unlift(q)))
}

// mishFactor returns the second derivative of mish divided by e^min(x, −2x), which is the part of
// it that can underflow. Its second input is e = e^−|x|. The result is a ratio of polynomials in e,
// with different coefficients on each side of 0.
func mishFactor(_ format, x, e *expr) *expr {
	right := positive(x)
	x = x.atLeast(num(-2048)).atMost(num(2048))
	top := fma(x, choose(right, poly(e, []float64{-8, -12, 8, 8}), poly(e, []float64{8, 8, -12, -8})),
		choose(right, poly(e, []float64{8, 24, 32, 16}), poly(e, []float64{16, 32, 24, 8})))
	d := choose(right, poly(e, []float64{1, 2, 2}), poly(e, []float64{2, 2, 1}))
	return top.div(d.mul(d).mul(d))
}
