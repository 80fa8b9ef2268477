package engine

import (
	"github.com/activation/activation/internal/calculus"
)

// An Activation is a function of one tensor. It may have fixed parameters, such as ELU's alpha, but no
// learnable ones. Its methods return the ops through which it can be used.
type Activation interface {
	// Value returns the op x → y.
	Value() *Op

	// Biased returns the op (x, bias) → y(x + bias).
	Biased(along BiasAxis) *Op

	// Grad returns the op (grad, x) → dx, where grad is the upstream gradient.
	Grad() *Op

	// Gate returns the op (gate, value) → y(gate)·value.
	Gate() *Op

	// Identify returns the name and the parameters.
	Identify() (name string, params []Parameter)
}

// A Description defines an elementwise activation. The root package has one for each activation that it offers.
type Description struct {
	Name             string
	Params           []Parameter
	Function         calculus.Function
	Names, GradNames Names // of the op and of its gradient, in other frameworks

	// Key is hashed in place of Name. It is needed where the name and the parameters do not identify the
	// function, as for a user's formula.
	Key string

	// HasLevelPart says that the function is constant wherever its slope is 0, as max(0, tanh x) is. A formula
	// that applies the function then knows that all derivatives are 0 there. A function that is piecewise linear
	// or quadratic need not set it; see [calculus.Piece.Apply].
	HasLevelPart bool

	// Stopped lists the variables that get no gradient, because a formula stops it. The index of x is 0,
	// and the learnable parameters follow.
	Stopped []int

	// Requires holds numbers inside the function, such as a formula's constants. They are checked as
	// Params are, but are not part of the op's printed name.
	Requires []Parameter
}

// An Elementwise is an [Activation] that maps each element of x on its own.
type Elementwise struct {
	Description
	formula       *formula   // the user's formula, or nil for a built-in activation
	plain, biased Parametric // y(x), and y(x + bias)
}

// NewElementwise returns the activation that d describes.
func NewElementwise(d Description) *Elementwise {
	e, unnamed := &Elementwise{Description: d}, d
	unnamed.Names, unnamed.GradNames = Names{}, Names{}
	e.plain = Parametric{Description: &e.Description, function: calculus.Fixed(d.Function)}
	e.biased = Parametric{Description: &unnamed, function: calculus.Biased(d.Function), isBias: true}
	return e
}

// Value implements [Activation].
func (e *Elementwise) Value() *Op { return e.op(0, 0) }

// Biased implements [Activation].
func (e *Elementwise) Biased(along BiasAxis) *Op { return e.biased.Value(along) }

// Grad implements [Activation].
func (e *Elementwise) Grad() *Op { return e.op(1, 1) }

// Gate implements [Activation].
func (e *Elementwise) Gate() *Op { return e.op(0, 1) }

// Identify implements [Activation].
func (e *Elementwise) Identify() (string, []Parameter) { return e.Name, e.Params }

// op returns the op that multiplies the derivative of the given order by the given number of factors.
func (e *Elementwise) op(order, factors int) *Op {
	return e.plain.op(derivative{order: order, factors: factors}, SingleParams{})
}

// derivative returns factor·grad·y⁽ⁿ⁾(x).
func (e *Elementwise) derivative(n int, factor, grad, x *Value) *Value {
	return e.op(n, 2).Of(factor, grad, x)
}

// Activations that the other ops are built from.
var (
	identity = NewElementwise(Description{Name: "Identity", Function: calculus.Identity})
	sigmoid  = NewElementwise(Description{Name: "Sigmoid", Function: calculus.Sigmoid})
)

var prelu = &Parametric{
	Description: &Description{Name: "PReLU", Names: Names{ND4J: "prelu", ONNX: "PRelu"}, GradNames: Names{ND4J: "prelu_bp"}},
	function:    calculus.PReLU, paramNoun: "Slope",
}

// PReLU returns three ops, for a slope alpha that is broadcast as b says: (x, alpha) → y, (grad, x, alpha) → dx
// and (grad, x, alpha) → dalpha.
func PReLU(b Broadcast) (forward, grad, slopeGrad *Op) {
	return prelu.Value(b), prelu.op(derivative{order: 1, factors: 1}, b), prelu.op(derivative{results: totals, factors: 1}, b)
}
