package asmgen

import "math"

// A formula is what one kernel computes for each element. The comments on the
// constructors in package kernel say what the parameters are.
type formula struct {
	name string
	body func(f format, x, g *expr) *expr
	sum  bool // the body is added to dst, which is float64 for either dtype
}

var formulas = []formula{
	{name: "leaky", body: func(_ format, x, _ *expr) *expr { return rectify(x, x, param(0)) }},
	{name: "leakyGrad", body: func(_ format, x, g *expr) *expr { return rectify(x, g, param(0)) }},
	{name: "leakyEach", body: func(_ format, x, _ *expr) *expr { return rectify(x, x, input(inA)) }},
	{name: "leakyGradEach", body: func(_ format, x, g *expr) *expr { return rectify(x, g, input(inA)) }},
	{name: "shift", body: func(_ format, x, _ *expr) *expr { return x.add(param(0)) }},
	{name: "shiftEach", body: func(_ format, x, _ *expr) *expr { return x.add(input(inA)) }},
	{name: "slopeSum", body: slopeTerm, sum: true},
	{name: "plainSum", body: func(_ format, x, _ *expr) *expr { return x }, sum: true},

	{name: "threshold", body: func(_ format, x, _ *expr) *expr { return drop(x.lessEq(param(0)), x) }},
	{name: "thresholdGrad", body: func(_ format, x, g *expr) *expr { return drop(x.lessEq(param(0)), g) }},
	{name: "clamp", body: clamp},
	{name: "window", body: func(_ format, x, g *expr) *expr { return window(x, g) }},
	{name: "hardSigmoid", body: hardSigmoid},
	{name: "hardSigmoidGrad", body: func(_ format, x, g *expr) *expr { return window(x, g.mul(param(2))) }},
	{name: "hardSwish", body: hardSwish},
	{name: "hardSwishGrad", body: hardSwishGrad},

	{name: "softplus", body: softplus},
	{name: "softplusGrad", body: func(f format, x, g *expr) *expr { return timesSigmoid(f, g, x.neg()) }},
	{name: "softplusBeta", body: softplusBeta},
	{name: "softplusBetaGrad", body: softplusBetaGrad},
	{name: "logSigmoid", body: func(f format, x, _ *expr) *expr { return softplus(f, x.neg(), nil).neg() }},
	{name: "logSigmoidGrad", body: func(f format, x, g *expr) *expr { return timesSigmoid(f, g, x) }},
	{name: "sigmoid", body: sigmoid},
	{name: "sigmoidGrad", body: func(f format, x, g *expr) *expr { return shrink(g, bell(f, x, 0)) }},
	{name: "tanh", body: tanh},
	{name: "tanhGrad", body: func(f format, x, g *expr) *expr { return shrink(g, bell(f, x.add(x), 2)) }},
	{name: "softsign", body: softsign},
	{name: "softsignGrad", body: softsignGrad},

	{name: "elu", body: elu},
	{name: "eluGrad", body: eluGrad},
	{name: "celu", body: celu},
	{name: "celuGrad", body: celuGrad},

	{name: "silu", body: silu},
	{name: "siluGrad", body: siluGrad},
	{name: "mish", body: mish},
	{name: "mishGrad", body: mishGrad},
	{name: "gelu", body: gelu},
	{name: "geluGrad", body: geluGrad},
	{name: "geluTanh", body: geluTanh},
	{name: "geluTanhGrad", body: geluTanhGrad},
}

// build returns the format that the formula computes in when its inputs are in
// format in, and the value that it stores in dst.
func (fm formula) build(in format) (format, *expr) {
	if fm.sum {
		return double, input(dst).add(fm.body(double, input(inX), input(inG)))
	}
	return in, fm.body(in, input(inX), input(inG))
}

func positive(x *expr) *expr { return num(0).less(x) }
func negative(x *expr) *expr { return x.less(num(0)) }

func rectify(x, v, slope *expr) *expr { return choose(positive(x), v, v.mul(slope)) }

func slopeTerm(_ format, x, g *expr) *expr { return drop(positive(x), g.mul(x)) }

func clamp(_ format, x, _ *expr) *expr {
	lo, hi := param(0), param(1)
	return choose(x.lessEq(lo), lo, x).atMost(hi)
}

func window(x, v *expr) *expr { return keep(param(0).less(x), keep(x.less(param(1)), v)) }

func hardSigmoid(_ format, x, _ *expr) *expr {
	y := fma(x, param(0), param(1))
	return drop(y.lessEq(num(0)), y.atMost(num(1)))
}

func hardSwish(_ format, x, _ *expr) *expr {
	x = x.atLeast(num(-3))
	return x.mul(x.add(num(3)).atMost(num(6)).mul(num(1.0 / 6)))
}

func hardSwishGrad(_ format, x, g *expr) *expr {
	slope := choose(num(3).lessEq(x), num(1), x.add(num(1.5)).mul(num(1.0/3)))
	return drop(x.lessEq(num(-3)), g.mul(slope))
}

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
	return f.logistic(drop(top.less(w), g), z)
}

// logisticRange bounds z to the arguments of logistic.
func (f format) logisticRange(z *expr) *expr {
	return z.atLeast(num(-saturated)).atMost(num(f.ceiling()))
}

// timesSigmoid returns g·sigmoid(−z). However large g is, that reaches 0.
func timesSigmoid(f format, g, z *expr) *expr {
	return f.logistic(drop(num(f.ceiling()).less(z), g), exactly(f.logisticRange(z)))
}

// sigmoid is s/(1 + e), where e is e^−|x|, and s is e for x < 0 and 1 elsewhere.
func sigmoid(f format, x, _ *expr) *expr {
	e := f.lifted(f.decay(x))
	return f.lower(choose(negative(x), e, pow2(f.lift)).div(fma(e, pow2(-f.lift), num(1))))
}

// onePlusSquared returns (1 + e)².
func onePlusSquared(e *expr) *expr { return fma(e, e.add(num(2)), num(1)) }

// bell returns 2^n times the sigmoid's derivative e/(1 + e)², with e = e^−|x|.
func bell(f format, x *expr, n int) *expr {
	e := f.lifted(f.decay(x))
	return shrink(e.div(onePlusSquared(f.addend(e))), pow2(n-f.lift))
}

// tanh is ±m/(m + 2), with m = e^−2|x| − 1.
func tanh(f format, x, _ *expr) *expr {
	m := f.expm1(x.add(x).negAbs())
	return m.div(m.add(num(2))).withSign(x)
}

func softsign(_ format, x, _ *expr) *expr {
	x = x.atLeast(num(-0x1p60)).atMost(num(0x1p60)) // Inf/Inf would be NaN
	return x.div(x.abs().add(num(1)))
}

func softsignGrad(_ format, x, g *expr) *expr {
	r := num(1).div(x.abs().add(num(1)))
	return g.mul(r).mul(r)
}

// elu takes the parameters gamma and gamma·alpha.
func elu(f format, x, _ *expr) *expr {
	return choose(positive(x), x.mul(param(0)), f.expm1(x).mul(param(1)))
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
	return shrink(g, f.lower(f.lifted(exponent{z, excess})))
}

func silu(f format, x, _ *expr) *expr {
	x = x.atLeast(num(-f.ceiling()))
	return f.logistic(x, exactly(x.neg().atLeast(num(-saturated))))
}

// gateSlope returns the derivative of x·sigmoid(z(x)) for an odd z, given −|z|
// and u = −|x|·z′. At −|x| it is e·(1 + u + e)/(1 + e)², with e = e^−|z|.
func gateSlope(f format, x *expr, z exponent, u *expr) *expr {
	lifted := f.lifted(z)
	e := f.addend(lifted)
	return mirror(f, x, lifted.mul(u.add(num(1)).add(e)).div(onePlusSquared(e)))
}

// mirror returns the derivative at x of a function with y(x) − y(−x) = x, given
// the lifted derivative at −|x|.
func mirror(f format, x, left *expr) *expr {
	right := positive(x)
	return fma(left, choose(right, num(-math.Ldexp(1, -f.lift)), pow2(-f.lift)), keep(right, num(1)))
}

func siluGrad(f format, x, g *expr) *expr {
	z := f.decay(x)
	return g.mul(gateSlope(f, x, z, z.hi))
}

// mishLimit is where Mish's gate and derivative round to 1 in any format.
const mishLimit = 22

// mish is x·t, with t = tanh(softplus(x)). With e = e^x and d = e² + 2e + 2, t is
// e − e·e·(e + 1)/d for x < 0, and 1 − 2/d elsewhere. What is subtracted is at
// most 0.4 of the whole, which damps its rounding errors.
func mish(f format, x, _ *expr) *expr {
	x = x.atLeast(num(f.floor()))
	lifted := f.lifted(exactly(x.atMost(num(mishLimit))))
	e, left := f.addend(lifted), negative(x)
	whole := choose(left, lifted, num(1))
	part := choose(left, fma(e, e, e), num(2)).div(fma(e, e.add(num(2)), num(2)))
	y := x.mul(fnma(whole, part, whole))
	return choose(left, f.lower(y), y)
}

// mishGrad expands the derivative into polynomials in e = e^x, over d²/4. For
// x > 0 it computes the derivative's distance from 1.
func mishGrad(f format, x, g *expr) *expr {
	x = x.atLeast(num(f.floor())).atMost(num(mishLimit))
	lifted := f.lifted(exactly(x))
	e, right := f.addend(lifted), positive(x)
	h := fma(e, num(0.25), num(1))
	whole := lifted.mul(fma(fma(h, e, x.add(num(1.5))), e, x.add(num(1))))
	excess := fma(fma(x.sub(num(0.5)), e, x.sub(num(1))), e, num(-1))
	q := choose(right, excess, whole).div(fma(fma(fma(h, e, num(2)), e, num(2)), e, num(1)))
	return g.mul(choose(right, q.add(num(1)), f.lower(q)))
}

// gaussTail returns a = |x|, bounded, and s, p and d such that
// 2^lift·e^(−a²/2) = s·(1 + p) and Φ(−a) = e^(−a²/2)/d.
//
// The polynomial is only a correction to d's straight asymptote, so its
// rounding errors fade as a grows.
func gaussTail(f format, x *expr) (a, s, p, d *expr) {
	a = x.abs().atMost(num(math.Sqrt(-2 * f.floor())))
	s, p = f.exp(product(a.mul(num(-0.5)), a), f.rounder(f.lift))
	t := a.div(a.add(num(millsPivot)))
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

// geluCubic returns z(x) for |x| < 28, to about twice the format's precision.
func geluCubic(f format, x *expr) exponent {
	c1, c1Lo := f.split(geluC1, 6) // short enough that c1 − w is exact
	c3, c3Lo := f.split(geluC3, 0)
	x2 := product(x, x)
	w := fma(x2.hi, num(c3), num(c1))
	wLo := fma(x2.hi, num(c3), num(c1).sub(w))
	wLo = fnma(x2.excess, num(c3), wLo).add(fma(x2.hi, num(c3Lo), num(c1Lo)))
	z := product(x, w)
	return exponent{z.hi, fnma(x, wLo, z.excess)}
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
	return f.logistic(x, geluCubic(f, x.neg().atLeast(geluInverse(-saturated))))
}

func geluTanhGrad(f format, x, g *expr) *expr {
	left := x.negAbs().atLeast(geluInverse(f.floor()))
	z := geluCubic(f, left)
	c1, c1Lo := f.split(geluC1, 0)
	// x·z′ = 3z − 2·c1·x, in an order that cancels before it rounds.
	u := fma(z.hi.sub(left), num(3), fnma(z.excess, num(3), left.mul(num(3-2*c1-2*c1Lo))))
	return g.mul(gateSlope(f, x, z, u))
}
