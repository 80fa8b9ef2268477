package asmgen

import "math"

// swishBook holds x times a function that is built on the sigmoid.
var swishBook = book{name: "swish", recipes: []recipe{
	{name: "SiLU", body: silu, safeBelow: 32},
	{name: "SiLUGrad", body: siluGrad, safeBelow: 64},
	{name: "Swish", body: swish},
	{name: "SwishGrad", body: swishGrad, cutOn: []arch{avx2}},
	{name: "Mish", body: mish, cutOn: []arch{avx2}, safeBelow: 32},
	{name: "MishGrad", body: mishGrad, cutOn: []arch{avx2}, safeBelow: 16},
	{name: "MishFactor", body: mishFactor},
}}

// gated returns x·sigmoid(z(x)), given the x at which z reaches its floor and at which it is saturated.
func gated(f format, x, lowest, highest *expr, z func(x *expr) exponent) *expr {
	bounded := x.atLeast(lowest).atMost(highest)
	above, below := f.liftedSigmoid(z(bounded))
	return choose(highest.less(x), x, f.lower(bounded.mul(above).div(below)))
}

// silu is quicker than gated, since it saturates at a power of 2. The last factor is then exactly what x has beyond that.
func silu(f format, x, _ *expr) *expr {
	highest := float64(f.bits)
	bounded := f.clamp(x, f.floor(), highest)
	above, below := f.liftedSigmoid(exactly(bounded))
	beyond := x.atLeast(num(highest)).mul(num(math.Ldexp(1/highest, -f.lift)))
	return shrink(bounded.mul(above).div(below), f.guard(beyond, num(1)))
}

// swishSlope returns the derivative of x·sigmoid(z(x)) for an odd z, given −|z| and
// u = −|x|·z′. At −|x| it is q·(1 + u − u·q), with q = sigmoid(−|z|).
func swishSlope(f format, x *expr, z exponent, u *expr) *expr {
	above, below := f.liftedSigmoid(z)
	q := above.div(below)
	return reflected(f, x, q.mul(fnma(u, f.addend(q), u.add(num(1)))))
}

// reflected returns the derivative at x of a function with y(x) − y(−x) = x, given
// the lifted derivative at −|x|.
func reflected(f format, x, left *expr) *expr {
	right := positive(x)
	lowered := fma(left, choose(right, num(-math.Ldexp(1, -f.lift)), pow2(-f.lift)), choose(right, num(1), signBit()))
	return f.guard(lowered, choose(right, num(1).sub(left), left))
}

func siluGrad(f format, x, g *expr) *expr {
	z := f.decay(x)
	return g.mul(swishSlope(f, x, z, z.hi))
}

// swish takes the parameters beta and 1/beta, as does its gradient.
func swish(f format, x, _ *expr) *expr {
	z := func(x *expr) exponent { return product(x, param(0)) }
	return gated(f, x, param(1).mul(num(f.floor())), param(1).mul(num(saturated)), z)
}

func swishGrad(f format, x, g *expr) *expr {
	z := product(x.negAbs().atLeast(param(1).mul(num(f.floor()))), param(0))
	return g.mul(swishSlope(f, x, z, z.hi))
}

// mishLimit is where Mish's gate and derivative round to 1 in any format.
const mishLimit = 22

// mish is x·t, with t = tanh(softplus(x)). With e = e^x and d = e² + 2e + 2, t is
// e − e·e·(e + 1)/d for x < 0, and 1 − 2/d elsewhere. What is subtracted is at
// most 0.4 of the whole, which damps its rounding errors.
func mish(f format, x, _ *expr) *expr {
	x = f.guard(x.atLeast(num(f.floor())), x)
	lifted := cut(f.lifted(exactly(f.guard(x.atMost(num(mishLimit)), x))))
	e, left := f.addend(lifted), negative(x)

	// Near 0 the product is not scaled, since a subnormal result would be rounded twice.
	scaled := f.rescaledWhere(x.less(num(-1)))
	whole := choose(scaled, lifted, e.atMost(num(1)))
	part := choose(left, fma(e, e, e), num(2)).div(fma(e, e.add(num(2)), num(2)))
	y := x.mul(fnma(whole, part, whole))
	return choose(scaled, f.lower(y), y)
}

// mishGrad expands the derivative into polynomials in e = e^x, over d²/4. For
// x > 0 it computes the derivative's distance from 1.
func mishGrad(f format, x, g *expr) *expr {
	x = f.clamp(x, f.floor(), mishLimit)
	lifted := cut(f.lifted(exactly(x)))
	e, right := f.addend(lifted), positive(x)
	h := fma(e, num(0.25), num(1))
	whole := lifted.mul(fma(fma(h, e, x.add(num(1.5))), e, x.add(num(1))))
	excess := fma(fma(x.sub(num(0.5)), e, x.sub(num(1))), e, num(-1))
	q := choose(right, excess, whole).div(fma(fma(fma(h, e, num(2)), e, num(2)), e, num(1)))
	return g.mul(choose(right, q.add(num(1)), f.lower(q)))
}

// mishFactor takes e^−|x| for g.
func mishFactor(_ format, x, e *expr) *expr {
	right := positive(x)
	x = x.atLeast(num(-2048)).atMost(num(2048))
	top := fma(x, choose(right, poly(e, []float64{-8, -12, 8, 8}), poly(e, []float64{8, 8, -12, -8})),
		choose(right, poly(e, []float64{8, 24, 32, 16}), poly(e, []float64{16, 32, 24, 8})))
	d := choose(right, poly(e, []float64{1, 2, 2}), poly(e, []float64{2, 2, 1}))
	return top.div(d.mul(d).mul(d))
}
