package asmgen

// piecewise holds the activations that are made of straight lines or parabolas.
var piecewise = family{name: "piecewise", recipes: []recipe{
	{name: "Leaky", formula: "x if x > 0, else p0·x", body: func(_ format, x, _ *expr) *expr { return rectify(x, x, param(0)) }},
	{name: "LeakyGrad", formula: "g if x > 0, else p0·g", body: func(_ format, x, g *expr) *expr { return rectify(x, g, param(0)) }},
	{name: "LeakyEach", formula: "x if x > 0, else a·x", body: func(_ format, x, _ *expr) *expr { return rectify(x, x, input(inA)) }},
	{name: "LeakyGradEach", formula: "g if x > 0, else a·g", body: func(_ format, x, g *expr) *expr { return rectify(x, g, input(inA)) }},
	{name: "SlopeSum", formula: "0 if x > 0, else g·x", body: slopeTerm, sum: true},
	{name: "Threshold", formula: "0 if x ≤ p0, else x", body: func(_ format, x, _ *expr) *expr { return drop(x.lessEq(param(0)), x) }},
	{name: "ThresholdTo", formula: "p1 if x ≤ p0, else x", body: func(_ format, x, _ *expr) *expr { return choose(x.lessEq(param(0)), param(1), x) }},
	{name: "ThresholdGrad", formula: "0 if x ≤ p0, else g", body: func(_ format, x, g *expr) *expr { return drop(x.lessEq(param(0)), g) }},
	{name: "Outside", formula: "0 if |x| ≤ p0, else g", body: func(_ format, x, g *expr) *expr { return drop(x.abs().lessEq(param(0)), g) }},
	{name: "SoftShrink", formula: "0 if |x| ≤ p0, else x − p0·sign(x)", body: softShrink},
	{name: "Clamp", formula: "min(max(x, p0), p1)", body: clamp},
	{name: "Window", formula: "g if p0 < x < p1, else 0", body: func(_ format, x, g *expr) *expr { return window(x, g) }},
	{name: "ScaledWindow", formula: "g·p2 if p0 < x < p1, else 0", body: func(_ format, x, g *expr) *expr { return window(x, g.mul(param(2))) }},
	{name: "Round", formula: "roundToEven(x)", body: round},
	{name: "Floor", formula: "floor(x)", body: floor},
	{name: "HardSigmoid", formula: "min(max(p0·x + p1, 0), 1)", body: hardSigmoid},
	{name: "HardSwish", formula: "x·min(max(x + 3, 0), 6)/6", body: hardSwish},
	{name: "HardSwishGrad", formula: "0 if x ≤ −3, g if x ≥ 3, else g·(x + 1.5)/3", body: hardSwishGrad},
}}

// softShrink moves x towards 0 by the parameter, and stops at 0.
func softShrink(_ format, x, _ *expr) *expr {
	return drop(x.abs().lessEq(param(0)), x.sub(param(0).withSign(x)))
}

// rectify returns v where x > 0, and v·slope elsewhere. That is LeakyReLU if v is x, and its
// gradient if v is the upstream gradient.
func rectify(x, v, slope *expr) *expr { return choose(positive(x), v, v.mul(slope)) }

// slopeTerm returns one element's contribution to the gradient of PReLU's slope.
func slopeTerm(_ format, x, g *expr) *expr { return drop(positive(x), g.mul(x)) }

// clamp limits x to the interval between the two parameters. The lower bound uses a comparison,
// because instruction sets disagree on the maximum of −0 and 0.
func clamp(_ format, x, _ *expr) *expr {
	lo, hi := param(0), param(1)
	return choose(x.lessEq(lo), lo, x).atMost(hi)
}

// window returns v where x is strictly between the first two parameters, and 0 elsewhere.
func window(x, v *expr) *expr { return keep(param(0).less(x), keep(x.less(param(1)), v)) }

// round returns the integer nearest to x, with ties to even. Adding 2^mantissa to |x| rounds the
// fraction away. An |x| that is at least that large is an integer already.
func round(f format, x, _ *expr) *expr {
	a, large := x.abs(), pow2(f.mantissa)
	return node(opOr, choose(a.less(large), a.add(large).sub(large), a), node(opAnd, signBit(), x))
}

// floor rounds x to the nearest integer, and subtracts 1 if that went up.
func floor(f format, x, _ *expr) *expr {
	nearest := round(f, x, nil)
	return nearest.sub(keep(x.less(nearest), num(1)))
}

// hardSigmoid returns a straight line, clamped to [0, 1]. The parameters are its slope and
// intercept.
func hardSigmoid(_ format, x, _ *expr) *expr {
	y := fma(x, param(0), param(1))
	return drop(y.lessEq(num(0)), y.atMost(num(1)))
}

// hardSwish returns x·min(max(x + 3, 0), 6)/6. It clamps x itself at −3, so that −Inf does not give
// NaN.
func hardSwish(_ format, x, _ *expr) *expr {
	x = x.atLeast(num(-3))
	return x.mul(x.add(num(3)).atMost(num(6)).mul(num(1.0 / 6)))
}

// hardSwishGrad returns g times the derivative of hardSwish: 0 up to −3, 1 from 3 on, and (x +
// 1.5)/3 between them.
func hardSwishGrad(_ format, x, g *expr) *expr {
	slope := choose(num(3).lessEq(x), num(1), x.add(num(1.5)).mul(num(1.0/3)))
	return drop(x.lessEq(num(-3)), g.mul(slope))
}
