package engine

import "github.com/activation/activation/internal/kernel"

// The small ops that derivatives are made of. Unlike Gorgonia's, they never write
// over an input, and they take a scalar in either of its forms. A result has the
// shape and the dtype of x.
var (
	// Cast is (grad, x) → grad.
	Cast = elementwise("Cast", func(in terms) *term { return in.Grad }, inputGrad, inputX)

	// Copy is x → x.
	Copy = elementwise("Copy", func(in terms) *term { return in.X }, inputX)

	// Add is (x, y) → x + y.
	Add = elementwise("Add", func(in terms) *term { return in.X.Add(in.Grad) }, inputX, inputY)

	// Mul is (x, y) → x·y.
	Mul = elementwise("Mul", func(in terms) *term { return in.X.Mul(in.Grad) }, inputX, inputY)

	// Div is (x, y) → x/y.
	Div = elementwise("Div", func(in terms) *term { return in.X.Div(in.Grad) }, inputX, inputY)

	// Neg is x → −x.
	Neg = elementwise("Neg", func(in terms) *term { return in.X.Scale(-1) }, inputX)

	subtract = elementwise("Sub", func(in terms) *term { return in.X.Sub(in.Grad) }, inputX, inputY)
	zeros    = Fill(0)
)

type (
	term  = kernel.Term
	terms = kernel.Inputs
)

var inputY = input{"y", roleGrad, likeX}

func elementwise(name string, result func(terms) *term, inputs ...input) *Definition {
	return &Definition{label: label{name: name}, inputs: inputs, mode: mapping, program: kernel.NewMap(result)}
}

// Fill returns the op x → v.
func Fill(v float64) *Definition {
	d := elementwise("Fill", func(in terms) *term { return in.X.Const(v) }, inputX)
	d.label = newLabel("Fill", []Parameter{{Name: "value", Value: v}})
	d.constant = true
	d.derive = func(*Builder, Inputs, Value) Inputs { return Inputs{} }
	return d
}

// The derivatives refer to one another, which initializers may not.
func init() {
	Cast.derive = func(b *Builder, in Inputs, seed Value) Inputs {
		return Inputs{Grad: b.apply(Cast, Inputs{Grad: seed, X: in.Grad})}
	}
	Copy.derive = func(b *Builder, _ Inputs, seed Value) Inputs { return Inputs{X: b.apply(Copy, Inputs{X: seed})} }
	Neg.derive = func(b *Builder, _ Inputs, seed Value) Inputs { return Inputs{X: b.neg(seed)} }
	Add.derive = func(_ *Builder, _ Inputs, seed Value) Inputs { return Inputs{X: seed, Grad: seed} }
	subtract.derive = func(b *Builder, _ Inputs, seed Value) Inputs { return Inputs{X: seed, Grad: b.neg(seed)} }
	Mul.derive = func(b *Builder, in Inputs, seed Value) Inputs {
		return Inputs{X: b.mul(seed, in.Grad), Grad: b.mul(seed, in.X)}
	}
	Div.derive = func(b *Builder, in Inputs, seed Value) Inputs {
		dx := b.apply(Div, Inputs{X: seed, Grad: in.Grad})
		return Inputs{X: dx, Grad: b.neg(b.mul(dx, b.apply(Div, in)))}
	}
}

func (b *Builder) add(x, y Value) Value { return b.apply(Add, Inputs{X: x, Grad: y}) }
func (b *Builder) sub(x, y Value) Value { return b.apply(subtract, Inputs{X: x, Grad: y}) }
func (b *Builder) mul(x, y Value) Value { return b.apply(Mul, Inputs{X: x, Grad: y}) }
func (b *Builder) neg(x Value) Value    { return b.apply(Neg, Inputs{X: x}) }
