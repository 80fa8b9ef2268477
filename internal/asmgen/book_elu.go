package asmgen

// eluBook holds the exponential linear units.
var eluBook = book{name: "elu", recipes: []recipe{
	{name: "ELU", body: elu},
	{name: "ELUGrad", body: eluGrad},
	{name: "CELU", body: celu},
	{name: "CELUGrad", body: celuGrad},
}}

// elu takes the parameters gamma and gamma·alpha.
func elu(f format, x, _ *expr) *expr {
	return choose(negative(x), f.expm1(x).mul(param(1)), x.mul(param(0)))
}

func eluGrad(f format, x, g *expr) *expr {
	return shrink(g, choose(positive(x), param(0), f.lower(f.lifted(f.decay(x)).mul(param(1)))))
}

// celu takes the parameters alpha and 1/alpha. Close to 0 it returns x, since
// x/alpha could underflow there.
func celu(f format, x, _ *expr) *expr {
	z := x.div(param(0))
	return choose(num(-0x1p-60).less(z), x, f.expm1(z).mul(param(0)))
}

func celuGrad(f format, x, g *expr) *expr {
	x = x.atMost(num(0)).atLeast(param(0).mul(num(f.floor())))
	z := x.mul(param(1))
	excess := fnma(z, param(0), x).mul(param(1).neg())
	return shrink(g, f.lower(f.lifted(exponent{hi: z, excess: excess})))
}
