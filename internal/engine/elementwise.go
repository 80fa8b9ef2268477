package engine

import (
	"github.com/activation/activation/internal/calculus"
)

// An Activation is a function of one tensor, with its parameters fixed.
type Activation interface {
	// Value returns the op x → y or, if bias is not nil, (x, bias) → y.
	Value(bias *Sharing) *Definition

	// Grad returns the op (grad, x) → dx.
	Grad() *Definition

	// Gate returns the op (gate, value) → y(gate)·value.
	Gate() *Definition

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

	// Requires are numbers inside the function, which are checked and not printed.
	Requires []Parameter
}

// An Elementwise is an activation that has a family for f(x), and one for f(x + bias).
type Elementwise struct {
	Description
	formula       *formula // if a user wrote one
	plain, biased Family
}

// NewElementwise returns the activation of a description.
func NewElementwise(d Description) *Elementwise {
	e, unnamed := &Elementwise{Description: d}, d
	unnamed.Names, unnamed.GradNames = Names{}, Names{}
	e.plain = Family{Description: &e.Description, function: calculus.Fixed(d.Function)}
	e.biased = Family{Description: &unnamed, function: calculus.Biased(d.Function), noun: "Bias", shifts: true}
	return e
}

// Value implements [Activation].
func (e *Elementwise) Value(bias *Sharing) *Definition {
	if bias != nil {
		return e.biased.define(member{}, bias)
	}
	return e.define(0, 0)
}

// Identify implements [Activation].
func (e *Elementwise) Identify() (string, []Parameter) { return e.Name, e.Params }

// Grad implements [Activation].
func (e *Elementwise) Grad() *Definition { return e.define(1, 1) }

// Gate implements [Activation].
func (e *Elementwise) Gate() *Definition { return e.define(0, 1) }

func (e *Elementwise) define(order, multipliers int) *Definition {
	return e.plain.define(member{order: order, multipliers: multipliers}, nil)
}

// derivative returns factor·grad·y⁽ⁿ⁾(x).
func (e *Elementwise) derivative(n int, factor, grad, x *value) *value {
	return e.define(n, 2).of(arguments{Factor: factor, Grad: grad, X: x})
}

// Activations that the other ops are built from.
var (
	identity = NewElementwise(Description{Name: "Identity", Function: calculus.Identity})
	sigmoid  = NewElementwise(Description{Name: "Sigmoid", Function: calculus.Sigmoid})
)

var prelu = &Family{
	Description: &Description{Name: "PReLU", Names: Names{ND4J: "prelu", ONNX: "PRelu"}, GradNames: Names{ND4J: "prelu_bp"}},
	function:    calculus.PReLU, noun: "Slope",
}

// PReLU returns the ops (x, alpha) → y, (grad, x, alpha) → dx and (grad, x, alpha) → dalpha.
func PReLU(rule *Sharing) (forward, grad, slopeGrad *Definition) {
	return prelu.define(member{}, rule), prelu.define(member{order: 1, multipliers: 1}, rule), prelu.define(member{totals: true, multipliers: 1}, rule)
}
