package asmgen

// arithmetic holds the basic operations, from which other packages compose longer formulas.
var arithmetic = family{name: "arithmetic", recipes: []recipe{
	{name: "Fill", body: func(_ format, _, _ *expr) *expr { return node(opOr, param(0), param(0)) }},
	{name: "Add", body: func(_ format, x, _ *expr) *expr { return x.add(input(inA)) }},
	{name: "Shift", body: func(_ format, x, _ *expr) *expr { return x.add(param(0)) }},
	{name: "Sub", body: func(_ format, x, _ *expr) *expr { return x.sub(input(inA)) }},
	{name: "Mul", body: func(_ format, x, _ *expr) *expr { return x.mul(input(inA)) }},
	{name: "Scale", body: func(_ format, x, _ *expr) *expr { return x.mul(param(0)) }},
	{name: "Div", body: func(_ format, x, _ *expr) *expr { return x.div(input(inA)) }},
	{name: "Inverse", body: func(_ format, x, _ *expr) *expr { return param(0).div(x) }},
	{name: "MulAdd", body: func(_ format, x, g *expr) *expr { return fma(x, input(inA), g) }},
	{name: "ScaleAdd", body: func(_ format, x, g *expr) *expr { return fma(x, param(0), g) }},
	{name: "Affine", body: func(_ format, x, _ *expr) *expr { return fma(x, param(0), param(1)) }},
	{name: "Cubic", body: func(_ format, x, _ *expr) *expr { return horner(param(0), x, 1) }},
	{name: "Horner", body: func(_ format, x, g *expr) *expr { return horner(g, x, 0) }},
	{name: "Abs", body: func(_ format, x, _ *expr) *expr { return x.abs() }},
	{name: "AbsGrad", body: absGrad},
	{name: "IfPositive", body: func(_ format, x, g *expr) *expr { return choose(positive(x), g, input(inA)) }},
	{name: "Total", body: func(_ format, x, _ *expr) *expr { return x }, sum: true},
	{name: "Dot", body: func(_ format, x, g *expr) *expr { return x.mul(g) }, sum: true},
}}

// horner continues Horner's rule from sum, with the parameters first to 3 as the remaining
// coefficients, highest power first.
func horner(sum, x *expr, first int) *expr {
	for i := first; i < 4; i++ {
		sum = fma(sum, x, param(i))
	}
	return sum
}

// absGrad returns g·sign(x). Where x is 0 or NaN, it uses x itself as the sign.
func absGrad(_ format, x, g *expr) *expr {
	return g.mul(choose(positive(x.abs()), num(1).withSign(x), x))
}
