package asmgen

import "math"

// logisticFamily holds the sigmoid, its integral Softplus, and the S-shaped Tanh and Softsign.
var logisticFamily = family{name: "logistic", recipes: []recipe{
	{name: "Softplus", formula: "log(1 + exp(x))", body: softplus, cutOn: []arch{avx2}},
	{name: "SoftplusGrad", formula: "g/(1 + exp(−x))", body: func(f format, x, g *expr) *expr { return timesSigmoid(f, g, x.neg()) }, safeBelow: 64},
	{name: "SoftplusBeta", formula: "log(1 + exp(p0·x))/p0, given p0 > 0 and p1 = 1/p0", body: softplusBeta, cutOn: []arch{avx2}},
	{name: "SoftplusBetaGrad", formula: "g/(1 + exp(−p0·x)), given p0 > 0 and p1 = 1/p0", body: softplusBetaGrad},
	{name: "LogSigmoid", formula: "−log(1 + exp(−x))", body: logSigmoid, cutOn: []arch{avx2}},
	{name: "LogSigmoidGrad", formula: "g/(1 + exp(x))", body: func(f format, x, g *expr) *expr { return timesSigmoid(f, g, x) }, safeBelow: 64},
	{name: "Sigmoid", formula: "1/(1 + exp(−x))", body: sigmoid, safeBelow: 64},
	{name: "SigmoidGrad", formula: "g·sigmoid(x)·sigmoid(−x)", body: func(f format, x, g *expr) *expr { return underflowMul(g, sigmoidSlope(f, x, 0)) }, safeBelow: 64},
	{name: "ScaledSigmoidGrad", formula: "g·2^p1·sigmoid′(p0·x), given p0 > 0 and an integer p1", body: scaledSigmoidGrad, cutOn: []arch{avx2}},
	{name: "Tanh", formula: "tanh(x)", body: tanh},
	{name: "TanhGrad", formula: "g·(1 − tanh(x)²)", body: func(f format, x, g *expr) *expr { return underflowMul(g, sigmoidSlope(f, x.add(x), 2)) }, safeBelow: 32},
	{name: "Softsign", formula: "x/(1 + |x|)", body: softsign},
	{name: "SoftsignGrad", formula: "g/(1 + |x|)²", body: softsignGrad},
	{name: "SoftsignGradGrad", formula: "−2·g·sign(x)/(1 + |x|)³", body: softsignGradGrad},
}}

// softplus returns log(1 + e^x). For float64 it computes max(x, 0) + log(1 + e^−|x|), which cannot
// overflow. For float32 it reads a table. Taking the maximum with x then gives the right result
// past the table's end, and for NaN.
func softplus(f format, x, _ *expr) *expr {
	if f.bits == 32 {
		return x.atLeast(f.unlift(liftedSoftplus(x)))
	}
	return fma(f.log1pExp(f.negAbsExponent(x)), pow2(-f.lift), x.atLeast(num(0)))
}

// liftedSoftplus returns 2^lift·softplus(x) for float32, with x clamped to the table's interval.
func liftedSoftplus(x *expr) *expr {
	return softplusTable.at(single.clamp(x, softplusTable.first, softplusTable.last))
}

// logSigmoid is −softplus(−x).
func logSigmoid(f format, x, _ *expr) *expr {
	if f.bits == 32 {
		return x.atMost(underflowMul(liftedSoftplus(x.neg()), num(-math.Ldexp(1, -f.lift))))
	}
	return softplus(f, x.neg(), nil).neg()
}

// softplusBeta is softplus(beta·x)/beta. It takes the parameters beta and 1/beta.
func softplusBeta(f format, x, _ *expr) *expr {
	beta := param(0)
	z := product(x.negAbs().atLeast(param(1).mul(num(f.expFloor()))), beta)
	return fma(f.log1pExp(z).div(beta), pow2(-f.lift), x.atLeast(num(0)))
}

// softplusBetaGrad returns g·sigmoid(beta·x), and has the parameters of softplusBeta. It is
// timesSigmoid with limits that are divided by beta, so that beta·x cannot overflow.
func softplusBetaGrad(f format, x, g *expr) *expr {
	w, top := x.neg(), param(1).mul(num(f.expCeiling()))
	z := product(w.atLeast(param(1).mul(num(-saturated))).atMost(top), param(0))
	return f.overOnePlusExp(g.mul(drop(top.less(w), num(1))), z)
}

// timesSigmoid returns g·sigmoid(−z). Past expCeiling it multiplies g by 0, so that the result is 0
// for any finite g, and NaN for an infinite or NaN g.
func timesSigmoid(f format, g, z *expr) *expr {
	vanishes := f.rescaledWhere(num(f.expCeiling()).less(z))
	return f.overOnePlusExp(g.mul(drop(vanishes, num(1))), exactly(f.clamp(z, -saturated, f.expCeiling())))
}

// sigmoid is 1/(1 + e^−x). Each step is a monotonic function of the step before, and so is the
// result. The denominator is scaled down, so that it is finite for as long as the result is not 0.
func sigmoid(f format, x, _ *expr) *expr {
	shift, vanishes := f.lift/2, float64(f.bias+f.mantissa+2)*math.Ln2
	s, p := f.exp(exactly(f.clamp(x.neg(), -saturated, vanishes)), f.rounder(-shift))
	one := pow2(-shift)
	return underflowMul(num(1).div(fma(p, s, s.add(one))), one)
}

// onePlusSquared returns (1 + e)².
func onePlusSquared(e *expr) *expr { return fma(e, e.add(num(2)), num(1)) }

// sigmoidSlope returns 2^n times the sigmoid's derivative q − q², with q = sigmoid(−|x|).
func sigmoidSlope(f format, x *expr, n int) *expr {
	above, below := f.liftedSigmoid(f.negAbsExponent(x))
	q := above.div(below)
	return underflowMul(fnma(f.unliftBesideOne(q), q, q), pow2(n-f.lift))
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

// softsign returns x/(1 + |x|).
func softsign(_ format, x, _ *expr) *expr {
	x = x.atLeast(num(-0x1p60)).atMost(num(0x1p60)) // Inf/Inf would be NaN
	return x.div(x.abs().add(num(1)))
}

// softsignGrad returns g/(1 + |x|)². It multiplies by the reciprocal twice, since the square could
// overflow.
func softsignGrad(_ format, x, g *expr) *expr {
	r := num(1).div(x.abs().add(num(1)))
	return g.mul(r).mul(r)
}

// softsignGradGrad returns g times the second derivative of softsign, which is −2·sign(x)/(1 +
// |x|)³.
func softsignGradGrad(f format, x, g *expr) *expr {
	r := num(1).div(x.abs().add(num(1)))
	return g.mul(absGrad(f, x, r.mul(num(-2))).mul(r).mul(r))
}

// scaledSigmoidGrad returns g·2^n·sigmoid′(c·x), for the parameters c > 0 and n. With e = e^−|c·x|,
// the derivative is e/(1 + e)². The numerator's power of 2 is applied last, together with 2^n, so
// that the derivative by itself may be too small for the format.
func scaledSigmoidGrad(f format, x, g *expr) *expr {
	k, m := f.wideExp(product(x.negAbs(), param(0)))
	e := m.mul(f.exponentField(k.atLeast(num(-float64(f.lift))).add(f.rounder(0))))
	return f.ldexp(g.mul(m.div(onePlusSquared(e))), k.add(param(1)))
}
