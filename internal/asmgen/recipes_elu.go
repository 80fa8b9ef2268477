package asmgen

// eluFamily holds the exponential linear units.
var eluFamily = family{name: "elu", recipes: []recipe{
	{name: "ELU", formula: "p1·(exp(x) − 1) if x < 0, else p0·x", body: elu},
	{name: "ELUGrad", formula: "g·p0 if x > 0, else g·p1·exp(x)", body: eluGrad},
	{name: "CELU", formula: "p0·(exp(x/p0) − 1) if x < 0, else x, given p0 > 0", body: celu},
	{name: "CELUGrad", formula: "g·exp(min(x, 0)/p0), given p0 > 0 and p1 = 1/p0", body: celuGrad},
}}

// elu returns gamma·alpha·(e^x − 1) for x < 0, and gamma·x elsewhere. Its parameters are gamma and
// gamma·alpha.
func elu(f format, x, _ *expr) *expr {
	return choose(negative(x), f.expm1(x).mul(param(1)), x.mul(param(0)))
}

// eluGrad returns g times the derivative of elu, and has the same parameters. The exponential stays
// lifted until it has been multiplied by gamma·alpha.
func eluGrad(f format, x, g *expr) *expr {
	return underflowMul(g, choose(positive(x), param(0), f.unlift(f.lifted(f.negAbsExponent(x)).mul(param(1)))))
}

// celu returns alpha·(e^(x/alpha) − 1) for x < 0, and x elsewhere. Its parameter is alpha, which must
// be positive. Just below 0 it returns x too, since x/alpha could underflow there.
func celu(f format, x, _ *expr) *expr {
	z := x.div(param(0))
	return choose(num(-0x1p-60).less(z), x, f.expm1(z).mul(param(0)))
}

// celuGrad returns g·e^(min(x, 0)/alpha), for the parameters alpha and 1/alpha. It multiplies
// instead of dividing, and passes the quotient's rounding error to the exponential.
func celuGrad(f format, x, g *expr) *expr {
	x = x.atMost(num(0)).atLeast(param(0).mul(num(f.expFloor())))
	z := x.mul(param(1))
	excess := fnma(z, param(0), x).mul(param(1).neg())
	return underflowMul(g, f.unlift(f.lifted(exponent{hi: z, excess: excess})))
}
