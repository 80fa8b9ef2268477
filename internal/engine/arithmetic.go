package engine

// These are the arithmetic ops that rules are written with. Unlike Gorgonia's, they do not overwrite an input,
// and they accept a scalar and a tensor of one element alike. A result has the shape and the dtype of x.
var (
	add      = elementwise("Add", func(in terms) *term { return in.X.Add(in.Y) }, inputX, inputY)
	subtract = elementwise("Sub", func(in terms) *term { return in.X.Sub(in.Y) }, inputX, inputY)
	multiply = elementwise("Mul", func(in terms) *term { return in.X.Mul(in.Y) }, inputX, inputY)
	divide   = elementwise("Div", func(in terms) *term { return in.X.Div(in.Y) }, inputX, inputY)
	negate   = elementwise("Neg", func(in terms) *term { return in.X.Scale(-1) }, inputX)
	copyOp   = elementwise("Copy", firstTerm, inputX)

	// rehash is the copy that addNode inserts after a hash collision. It has a name of its own, so that
	// its node cannot merge with an ordinary copy.
	rehash = elementwise("Rehash", firstTerm, inputX)

	// negatedProduct is (x, y) → −x·y.
	negatedProduct = elementwise("NegatedProduct", func(in terms) *term { return in.X.Mul(in.Y).Scale(-1) }, inputX, inputY)

	zeros = Fill(0)
)

// The rules are set here because they refer to the ops, which would be an initialization cycle in the
// declarations above.
func init() {
	add.rule = rule2(func(upstream, _, _ *Value) (dx, dy *Value) { return upstream, upstream })
	subtract.rule = rule2(func(upstream, _, _ *Value) (dx, dy *Value) { return upstream, upstream.Neg() })
	multiply.rule = rule2(func(upstream, x, y *Value) (dx, dy *Value) { return upstream.Mul(y), upstream.Mul(x) })
	divide.rule = rule2(func(upstream, x, y *Value) (dx, dy *Value) {
		dx = upstream.Div(y)
		return dx, dx.Mul(x.Div(y)).Neg()
	})
	negatedProduct.rule = rule2(func(upstream, x, y *Value) (dx, dy *Value) { return upstream.mulNeg(y), upstream.mulNeg(x) })
	negate.rule = rule1(func(upstream, _ *Value) *Value { return upstream.Neg() })
	copyOp.rule, rehash.rule = IdentityRule, IdentityRule
}

func firstTerm(in terms) *term { return in.X }

// Fill returns the op whose result is shaped like x, with v in every element.
func Fill(v float64) *Op {
	o := elementwise("Fill", func(in terms) *term { return in.X.Const(v) }, inputX)
	o.label = newLabel("Fill", []Parameter{{Name: "value", Value: v}})
	return o
}

// Add returns v + w.
func (v *Value) Add(w *Value) *Value { return add.Of(v, w) }

// Sub returns v − w.
func (v *Value) Sub(w *Value) *Value { return subtract.Of(v, w) }

// Mul returns v·w.
func (v *Value) Mul(w *Value) *Value { return multiply.Of(v, w) }

// Div returns v/w.
func (v *Value) Div(w *Value) *Value { return divide.Of(v, w) }

// Neg returns −v.
func (v *Value) Neg() *Value { return negate.Of(v) }

// Copy returns a copy of v, which gets its own node and its own memory.
func (v *Value) Copy() *Value { return copyOp.Of(v) }

// Fill returns a value with v's shape and dtype, and c in every element.
func (v *Value) Fill(c float64) *Value { return Fill(c).Of(v) }

// mulNeg returns −v·w.
func (v *Value) mulNeg(w *Value) *Value { return negatedProduct.Of(v, w) }
