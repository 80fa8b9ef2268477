package asmgen

// piecewise holds the activations that are made of straight lines or parabolas.
var piecewise = book{name: "piecewise", recipes: []recipe{
	{name: "Leaky", body: func(_ format, x, _ *expr) *expr { return rectify(x, x, param(0)) }},
	{name: "LeakyGrad", body: func(_ format, x, g *expr) *expr { return rectify(x, g, param(0)) }},
	{name: "LeakyEach", body: func(_ format, x, _ *expr) *expr { return rectify(x, x, input(inA)) }},
	{name: "LeakyGradEach", body: func(_ format, x, g *expr) *expr { return rectify(x, g, input(inA)) }},
	{name: "SlopeSum", body: slopeTerm, sum: true},
	{name: "Threshold", body: func(_ format, x, _ *expr) *expr { return drop(x.lessEq(param(0)), x) }},
	{name: "ThresholdTo", body: func(_ format, x, _ *expr) *expr { return choose(x.lessEq(param(0)), param(1), x) }},
	{name: "ThresholdGrad", body: func(_ format, x, g *expr) *expr { return drop(x.lessEq(param(0)), g) }},
	{name: "Outside", body: func(_ format, x, g *expr) *expr { return drop(x.abs().lessEq(param(0)), g) }},
	{name: "SoftShrink", body: softShrink},
	{name: "Clamp", body: clamp},
	{name: "Window", body: func(_ format, x, g *expr) *expr { return window(x, g) }},
	{name: "ScaledWindow", body: func(_ format, x, g *expr) *expr { return window(x, g.mul(param(2))) }},
	{name: "Round", body: round},
	{name: "Floor", body: floor},
	{name: "HardSigmoid", body: hardSigmoid},
	{name: "HardSwish", body: hardSwish},
	{name: "HardSwishGrad", body: hardSwishGrad},
}}

func softShrink(_ format, x, _ *expr) *expr {
	return drop(x.abs().lessEq(param(0)), x.sub(param(0).withSign(x)))
}

func rectify(x, v, slope *expr) *expr { return choose(positive(x), v, v.mul(slope)) }

func slopeTerm(_ format, x, g *expr) *expr { return drop(positive(x), g.mul(x)) }

func clamp(_ format, x, _ *expr) *expr {
	lo, hi := param(0), param(1)
	return choose(x.lessEq(lo), lo, x).atMost(hi)
}

func window(x, v *expr) *expr { return keep(param(0).less(x), keep(x.less(param(1)), v)) }

// round adds a number whose last place is 1. From that number on, x is an integer already.
func round(f format, x, _ *expr) *expr {
	a, large := x.abs(), pow2(f.mantissa)
	return node(opOr, choose(a.less(large), a.add(large).sub(large), a), node(opAnd, signBit(), x))
}

func floor(f format, x, _ *expr) *expr {
	nearest := round(f, x, nil)
	return nearest.sub(keep(x.less(nearest), num(1)))
}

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
