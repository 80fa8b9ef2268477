package activation

import (
	G "gorgonia.org/gorgonia"

	"github.com/activation/activation/internal/kernel"
)

// An Op is an activation of one input, x. It is immutable, and safe to share
// between graphs and goroutines.
//
// A constructor cannot fail: the first use reports a bad parameter. Any use of
// the zero value is an error.
type Op struct {
	op
	grad  *definition
	curve *curve
}

// Apply adds the node op(x). As a method value, it is the function that layers hold.
func (o Op) Apply(x *G.Node) (*G.Node, error) { return apply(o, x) }

// Grad returns the op (grad, x) → dx.
func (o Op) Grad() GradOp { return GradOp{op{o.grad}} }

// ApplyBias adds op(x + bias) as one node, which makes one pass over memory.
//
// The bias has one value for each index of the given axis of x, and is flat or
// padded with axes of length 1. A negative axis counts from the end.
func (o Op) ApplyBias(x, bias *G.Node, axis int) (*G.Node, error) {
	if o.curve == nil {
		return apply(o, x)
	}
	return apply(op{o.curve.define(0, &sideRule{"bias", alongAxis, []int{axis}})}, x, bias)
}

// A curve describes a one-input activation.
type curve struct {
	name             string
	names, gradNames Names
	params           []parameter
	f32              kernel.Curve[float32]
	f64              kernel.Curve[float64]
}

func newOp(c curve) Op { return Op{op{c.define(0, nil)}, c.define(1, nil), &c} }

// define returns the op for the derivative of the given order, up to 2. Its inputs
// are one incoming gradient for each order, x, and a bias if there is a rule for one.
func (c *curve) define(order int, bias *sideRule) *definition {
	d := &definition{
		name:   c.name + [...]string{"", "Grad", "GradGrad"}[order],
		params: formatParams(c.params),
		names:  [...]Names{c.names, c.gradNames, {}}[order],
		err32:  checkParameters[float32](c.params),
		err64:  checkParameters[float64](c.params),
		inputs: []role{roleFactor, roleGrad, roleX}[2-order:],
		maps:   pair(c.f32.Derivative(order), c.f64.Derivative(order)),
	}
	if bias != nil {
		d.params, d.names = formatParams(c.params, "bias", bias.String()), Names{}
		d.inputs, d.side = append(d.inputs, roleSide), bias
		d.maps = pair(d.maps.f32.Biased(), d.maps.f64.Biased())
	}
	d.derive = func() ([]term, error) { return c.derive(d, order) }
	return d
}

func (c *curve) derive(d *definition, order int) ([]term, error) {
	if order == 2 {
		return nil, d.errorf("the third derivative of %s is not offered", c.name)
	}
	inputs := []int{0, 1, 2}[:len(d.inputs)]
	x, rest := order, inputs[order:]

	var terms []term
	if order == 1 { // the op is linear in its incoming gradient
		terms = append(terms, term{GradOp{op{d}}, append([]int{seed}, rest...)})
	}
	if order == 1 && c.f64.Second == nil {
		terms = append(terms, zero(x))
	} else {
		terms = append(terms, term{GradOp{op{c.define(order+1, d.side)}}, append([]int{seed}, inputs...)})
	}
	if d.side != nil {
		terms = append(terms, termOf(biasGrad(d.side), previous, x+1))
	}
	return terms, nil
}
