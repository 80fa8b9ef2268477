package engine

// The small ops that derivatives are made of. Unlike Gorgonia's, they never write
// over an input, and they take a scalar in either of its forms. A result has the
// shape and the dtype of x.
var (
	// Cast is (y, x) → y.
	Cast = elementwise("Cast", func(in terms) *term { return in.Y }, inputY, inputX)

	// Copy is x → x.
	Copy = elementwise("Copy", func(in terms) *term { return in.X }, inputX)

	// Add is (x, y) → x + y.
	Add = elementwise("Add", func(in terms) *term { return in.X.Add(in.Y) }, inputX, inputY)

	// Mul is (x, y) → x·y.
	Mul = elementwise("Mul", func(in terms) *term { return in.X.Mul(in.Y) }, inputX, inputY)

	// Div is (x, y) → x/y.
	Div = elementwise("Div", func(in terms) *term { return in.X.Div(in.Y) }, inputX, inputY)

	// Neg is x → −x.
	Neg = elementwise("Neg", func(in terms) *term { return in.X.Scale(-1) }, inputX)

	subtract = elementwise("Sub", func(in terms) *term { return in.X.Sub(in.Y) }, inputX, inputY)

	// negatedProduct is (x, y) → −x·y.
	negatedProduct = elementwise("NegatedProduct", func(in terms) *term { return in.X.Mul(in.Y).Scale(-1) }, inputX, inputY)

	zeros, ones = Fill(0), Fill(1)
)

func elementwise(name string, result func(terms) *term, inputs ...input) *Definition {
	return &Definition{label: label{name: name}, inputs: inputs, runner: mapping{program: newMap(0, result)}}
}

// Fill returns the op x → v.
func Fill(v float64) *Definition {
	d := elementwise("Fill", func(in terms) *term { return in.X.Const(v) }, inputX)
	d.label = newLabel("Fill", []Parameter{{Name: "value", Value: v}})
	return d
}

// The derivatives refer to one another, which initializers may not.
func init() {
	Cast.derive = func(in arguments, seed *value) gradients { return gradients{DY: seed.like(in.Y)} }
	Copy.derive = func(_ arguments, seed *value) gradients { return gradients{DX: Copy.of(arguments{X: seed})} }
	Neg.derive = func(_ arguments, seed *value) gradients { return gradients{DX: seed.negated()} }
	Add.derive = func(_ arguments, seed *value) gradients { return gradients{DX: seed, DY: seed} }
	subtract.derive = func(_ arguments, seed *value) gradients { return gradients{DX: seed, DY: seed.negated()} }
	Mul.derive = func(in arguments, seed *value) gradients {
		return gradients{DX: seed.times(in.Y), DY: seed.times(in.X)}
	}
	Div.derive = func(in arguments, seed *value) gradients {
		dx := seed.over(in.Y)
		return gradients{DX: dx, DY: dx.times(in.X.over(in.Y)).negated()}
	}
	negatedProduct.derive = func(in arguments, seed *value) gradients {
		return gradients{DX: seed.timesMinus(in.Y), DY: seed.timesMinus(in.X)}
	}
}

func (v *value) plus(y *value) *value       { return Add.of(arguments{X: v, Y: y}) }
func (v *value) minus(y *value) *value      { return subtract.of(arguments{X: v, Y: y}) }
func (v *value) times(y *value) *value      { return Mul.of(arguments{X: v, Y: y}) }
func (v *value) timesMinus(y *value) *value { return negatedProduct.of(arguments{X: v, Y: y}) }
func (v *value) over(y *value) *value       { return Div.of(arguments{X: v, Y: y}) }
func (v *value) negated() *value            { return Neg.of(arguments{X: v}) }

// like returns v with the shape and the dtype of x.
func (v *value) like(x *value) *value { return Cast.of(arguments{Y: v, X: x}) }
