package engine

import (
	"github.com/activation/activation/internal/calculus"
)

// An Activation is a function of one tensor, with its parameters fixed.
type Activation interface {
	// Value returns the op x → y.
	Value() *Op

	// Biased returns the op (x, bias) → y(x + bias).
	Biased(along BiasAxis) *Op

	// Grad returns the op (grad, x) → dx.
	Grad() *Op

	// Gate returns the op (gate, value) → y(gate)·value.
	Gate() *Op

	// Identify returns the name and the parameters.
	Identify() (name string, params []Parameter)
}

// A Description is what the catalogue says of an elementwise activation.
type Description struct {
	Name             string
	Params           []Parameter
	Function         calculus.Function
	Names, GradNames Names

	// Key stands for the function in hashes, if the name and parameters do not identify it.
	Key string

	// HasLevelPart says that a function that is not made of polynomials is constant where its slope is 0.
	HasLevelPart bool

	// Stopped lists the variables that get no gradient: 0 for x, and then the parameters.
	Stopped []int

	// Requires are numbers inside the function, which are checked and not printed.
	Requires []Parameter
}

// An Elementwise is an activation that is a function of each element.
type Elementwise struct {
	Description
	formula       *formula // if a user wrote one
	plain, biased Parametric
}

// NewElementwise returns the activation of a description.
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
	function:    calculus.PReLU, noun: "Slope",
}

// PReLU returns the ops (x, alpha) → y, (grad, x, alpha) → dx and (grad, x, alpha) → dalpha.
func PReLU(s Broadcast) (forward, grad, slopeGrad *Op) {
	return prelu.Value(s), prelu.op(derivative{order: 1, factors: 1}, s), prelu.op(derivative{results: totals, factors: 1}, s)
}
