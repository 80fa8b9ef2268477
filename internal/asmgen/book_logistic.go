package asmgen

import "math"

// logisticBook holds the sigmoid, its integral and its likes.
var logisticBook = book{name: "logistic", recipes: []recipe{
	{name: "Softplus", body: softplus, cutOn: []arch{avx2}},
	{name: "SoftplusGrad", body: func(f format, x, g *expr) *expr { return timesSigmoid(f, g, x.neg()) }},
	{name: "SoftplusBeta", body: softplusBeta, cutOn: []arch{avx2}},
	{name: "SoftplusBetaGrad", body: softplusBetaGrad},
	{name: "LogSigmoid", body: func(f format, x, _ *expr) *expr { return softplus(f, x.neg(), nil).neg() }, cutOn: []arch{avx2}},
	{name: "LogSigmoidGrad", body: func(f format, x, g *expr) *expr { return timesSigmoid(f, g, x) }},
	{name: "Sigmoid", body: sigmoid},
	{name: "SigmoidGrad", body: func(f format, x, g *expr) *expr { return shrink(g, sigmoidSlope(f, x, 0)) }},
	{name: "ScaledSigmoidGrad", body: scaledSigmoidGrad, cutOn: []arch{avx2}},
	{name: "Tanh", body: tanh},
	{name: "TanhGrad", body: func(f format, x, g *expr) *expr { return shrink(g, sigmoidSlope(f, x.add(x), 2)) }},
	{name: "Softsign", body: softsign},
	{name: "SoftsignGrad", body: softsignGrad},
	{name: "SoftsignGradGrad", body: softsignGradGrad},
}}

// softplus is max(x, 0) + log(1 + e^−|x|).
func softplus(f format, x, _ *expr) *expr {
	return fma(f.log1pExp(f.decay(x)), pow2(-f.lift), x.atLeast(num(0)))
}

// softplusBeta takes the parameters beta and 1/beta.
func softplusBeta(f format, x, _ *expr) *expr {
	beta := param(0)
	z := product(x.negAbs().atLeast(param(1).mul(num(f.floor()))), beta)
	return fma(f.log1pExp(z).div(beta), pow2(-f.lift), x.atLeast(num(0)))
}

func softplusBetaGrad(f format, x, g *expr) *expr {
	w, top := x.neg(), param(1).mul(num(f.ceiling()))
	z := product(w.atLeast(param(1).mul(num(-saturated))).atMost(top), param(0))
	return f.overOnePlusExp(g.mul(drop(top.less(w), num(1))), z)
}

// timesSigmoid returns g·sigmoid(−z). However large a finite g is, that reaches 0.
// The 0 is a factor, so that an infinite or NaN g still shows.
func timesSigmoid(f format, g, z *expr) *expr {
	return f.overOnePlusExp(g.mul(drop(num(f.ceiling()).less(z), num(1))), exactly(z.atLeast(num(-saturated)).atMost(num(f.ceiling()))))
}

func sigmoid(f format, x, _ *expr) *expr {
	above, below := f.liftedSigmoid(exactly(x.atLeast(num(f.floor())).atMost(num(saturated))))
	return f.lower(above.div(below))
}

// onePlusSquared returns (1 + e)².
func onePlusSquared(e *expr) *expr { return fma(e, e.add(num(2)), num(1)) }

// sigmoidSlope returns 2^n times the sigmoid's derivative q − q², with q = sigmoid(−|x|).
func sigmoidSlope(f format, x *expr, n int) *expr {
	above, below := f.liftedSigmoid(f.decay(x))
	q := above.div(below)
	return shrink(fnma(f.addend(q), q, q), pow2(n-f.lift))
}

// tanh writes e^−2|x| as s·(1 − 2r/n), with n = r·coth(r) + r as in liftedSigmoid. The result is then
// ±m/(n − m), with m = n·(1 − s)/2 + s·r, in which nothing cancels at s = 1.
//
// It reduces |x| by half of ln 2, which saves doubling it. s damps the error of that constant.
func tanh(f format, x, _ *expr) *expr {
	a, rounder := x.abs().atMost(num(saturated/2)), f.rounder(0)
	sum := fma(a, num(-2*math.Log2E), rounder)
	r, s := fma(sum.sub(rounder), num(math.Ln2/2), a), f.exponentField(sum)
	doubled := make([]float64, len(f.cothPoly))
	for i, c := range f.cothPoly {
		doubled[i] = math.Ldexp(c, 2*i+1)
	}
	r2 := f.square(r, 1).hi
	n := fma(poly(r2, doubled), r2, r).add(num(1))
	m := fma(fnma(s, num(0.5), num(0.5)), n, s.mul(r))
	return node(opOr, m.div(n.sub(m)), node(opAnd, signBit(), x))
}

func softsign(_ format, x, _ *expr) *expr {
	x = x.atLeast(num(-0x1p60)).atMost(num(0x1p60)) // Inf/Inf would be NaN
	return x.div(x.abs().add(num(1)))
}

func softsignGrad(_ format, x, g *expr) *expr {
	r := num(1).div(x.abs().add(num(1)))
	return g.mul(r).mul(r)
}

func softsignGradGrad(f format, x, g *expr) *expr {
	r := num(1).div(x.abs().add(num(1)))
	return g.mul(absGrad(f, x, r.mul(num(-2))).mul(r).mul(r))
}

// scaledSigmoidGrad takes c and n, and is g·2^n·sigmoid′(c·x) for c > 0.
func scaledSigmoidGrad(f format, x, g *expr) *expr {
	k, m := f.wideExp(product(x.negAbs(), param(0)))
	e := m.mul(f.exponentField(k.atLeast(num(-float64(f.lift))).add(f.rounder(0))))
	return f.ldexp(g.mul(m.div(onePlusSquared(e))), k.add(param(1)))
}
