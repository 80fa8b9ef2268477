package asmgen

import "math"

// logisticBook holds the sigmoid, its integral and its likes.
var logisticBook = book{name: "logistic", recipes: []recipe{
	{name: "Softplus", body: softplus, cutOn: []arch{avx2}},
	{name: "SoftplusGrad", body: func(f format, x, g *expr) *expr { return timesSigmoid(f, g, x.neg()) }, safeBelow: 64},
	{name: "SoftplusBeta", body: softplusBeta, cutOn: []arch{avx2}},
	{name: "SoftplusBetaGrad", body: softplusBetaGrad},
	{name: "LogSigmoid", body: logSigmoid, cutOn: []arch{avx2}},
	{name: "LogSigmoidGrad", body: func(f format, x, g *expr) *expr { return timesSigmoid(f, g, x) }, safeBelow: 64},
	{name: "Sigmoid", body: sigmoid, safeBelow: 64},
	{name: "SigmoidGrad", body: func(f format, x, g *expr) *expr { return shrink(g, sigmoidSlope(f, x, 0)) }, safeBelow: 64},
	{name: "ScaledSigmoidGrad", body: scaledSigmoidGrad, cutOn: []arch{avx2}},
	{name: "Tanh", body: tanh},
	{name: "TanhGrad", body: func(f format, x, g *expr) *expr { return shrink(g, sigmoidSlope(f, x.add(x), 2)) }, safeBelow: 32},
	{name: "Softsign", body: softsign},
	{name: "SoftsignGrad", body: softsignGrad},
	{name: "SoftsignGradGrad", body: softsignGradGrad},
}}

// softplus is max(x, 0) + log(1 + e^−|x|) in float64. In float32 it is a table, and the
// maximum with x supplies the results past the table's end, and NaN.
func softplus(f format, x, _ *expr) *expr {
	if f.bits == 32 {
		return x.atLeast(f.lower(liftedSoftplus(x)))
	}
	return fma(f.log1pExp(f.decay(x)), pow2(-f.lift), x.atLeast(num(0)))
}

// liftedSoftplus returns 2^lift·softplus(x) from the table, which stays level past both of its ends.
func liftedSoftplus(x *expr) *expr {
	return softplusTable.at(single.clamp(x, softplusTable.first, softplusTable.last))
}

// logSigmoid is −softplus(−x).
func logSigmoid(f format, x, _ *expr) *expr {
	if f.bits == 32 {
		return x.atMost(shrink(liftedSoftplus(x.neg()), num(-math.Ldexp(1, -f.lift))))
	}
	return softplus(f, x.neg(), nil).neg()
}

// softplusBeta is softplus(beta·x)/beta. It takes the parameters beta and 1/beta.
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
	vanishes := f.rescaledWhere(num(f.ceiling()).less(z))
	return f.overOnePlusExp(g.mul(drop(vanishes, num(1))), exactly(f.clamp(z, -saturated, f.ceiling())))
}

// sigmoid is 1/(1 + e^−x). Each step is a monotonic function of the step before, and so is the
// result. The denominator is scaled down, so that it is finite for as long as the result is not 0.
func sigmoid(f format, x, _ *expr) *expr {
	shift, vanishes := f.lift/2, float64(f.bias+f.mantissa+2)*math.Ln2
	s, p := f.exp(exactly(f.clamp(x.neg(), -saturated, vanishes)), f.rounder(-shift))
	one := pow2(-shift)
	return shrink(num(1).div(fma(p, s, s.add(one))), one)
}

// onePlusSquared returns (1 + e)².
func onePlusSquared(e *expr) *expr { return fma(e, e.add(num(2)), num(1)) }

// sigmoidSlope returns 2^n times the sigmoid's derivative q − q², with q = sigmoid(−|x|).
func sigmoidSlope(f format, x *expr, n int) *expr {
	above, below := f.liftedSigmoid(f.decay(x))
	q := above.div(below)
	return shrink(fnma(f.addend(q), q, q), pow2(n-f.lift))
}

// tanh is ±m/(2 − m), with m = 1 − e^−2|x|. The numerator rises with m and the denominator
// falls, however each is rounded, so the result is monotonic.
//
// The range reduction leaves out the low part of ln 2. Its error grows with k, but is multiplied by 2^−k.
func tanh(f format, x, _ *expr) *expr {
	z, rounder := x.add(x).negAbs().atLeast(num(-saturated)), f.rounder(0)
	sum := fma(z, num(math.Log2E), rounder)
	s, p := f.exponentField(sum), f.smallExpm1(fnma(sum.sub(rounder), num(math.Ln2), z))
	m := fnma(p, s, num(1).sub(s))
	return node(opOr, m.div(num(2).sub(m)), node(opAnd, signBit(), x))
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
