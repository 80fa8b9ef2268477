package asmgen

// arithmetic holds the basic operations, from which other packages compose longer formulas.
var arithmetic = family{name: "arithmetic", recipes: []recipe{
	{name: "Fill", formula: "p0", body: func(_ format, _, _ *expr) *expr { return node(opOr, param(0), param(0)) }},
	{name: "Add", formula: "x + a", body: func(_ format, x, _ *expr) *expr { return x.add(input(inA)) }},
	{name: "Shift", formula: "x + p0", body: func(_ format, x, _ *expr) *expr { return x.add(param(0)) }},
	{name: "Sub", formula: "x − a", body: func(_ format, x, _ *expr) *expr { return x.sub(input(inA)) }},
	{name: "Mul", formula: "x·a", body: func(_ format, x, _ *expr) *expr { return x.mul(input(inA)) }},
	{name: "Scale", formula: "x·p0", body: func(_ format, x, _ *expr) *expr { return x.mul(param(0)) }},
	{name: "Div", formula: "x/a", body: func(_ format, x, _ *expr) *expr { return x.div(input(inA)) }},
	{name: "Inverse", formula: "p0/x", body: func(_ format, x, _ *expr) *expr { return param(0).div(x) }},
	{name: "MulAdd", formula: "x·a + g", body: func(_ format, x, g *expr) *expr { return fma(x, input(inA), g) }},
	{name: "ScaleAdd", formula: "x·p0 + g", body: func(_ format, x, g *expr) *expr { return fma(x, param(0), g) }},
	{name: "Affine", formula: "x·p0 + p1", body: func(_ format, x, _ *expr) *expr { return fma(x, param(0), param(1)) }},
	{name: "Cubic", formula: "p0·x³ + p1·x² + p2·x + p3", body: func(_ format, x, _ *expr) *expr { return horner(param(0), x, 1) }},
	{name: "Horner", formula: "g·x⁴ + p0·x³ + p1·x² + p2·x + p3", body: func(_ format, x, g *expr) *expr { return horner(g, x, 0) }},
	{name: "Abs", formula: "|x|", body: func(_ format, x, _ *expr) *expr { return x.abs() }},
	{name: "AbsGrad", formula: "g·sign(x), where sign(0) is 0", body: absGrad},
	{name: "IfPositive", formula: "g if x > 0, else a", body: func(_ format, x, g *expr) *expr { return choose(positive(x), g, input(inA)) }},
	{name: "Total", formula: "x", body: func(_ format, x, _ *expr) *expr { return x }, sum: true},
	{name: "Dot", formula: "x·g", body: func(_ format, x, g *expr) *expr { return x.mul(g) }, sum: true},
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
