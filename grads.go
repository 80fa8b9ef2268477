package activation

import (
	G "gorgonia.org/gorgonia"

	"github.com/activation/activation/internal/kernel"
)

// A GradOp is the backward pass of an activation for one of its inputs. It takes
// the incoming gradient first, and then the activation's inputs. That gradient
// has the shape of x, axes of length 1 aside.
//
// G.Grad and the Lisp machine use these ops by themselves. They are public for
// backward passes written by hand, and are differentiable in all their inputs.
type GradOp struct{ op }

// LeakyReLUGrad returns grad where x > 0, and alpha·grad elsewhere. For
// alpha ≥ 0, the output of LeakyReLU will do in place of x.
func LeakyReLUGrad(grad, x *G.Node, alpha float64) (*G.Node, error) {
	return apply(NewLeakyReLUOp(alpha).Grad(), grad, x)
}

// ReLU6Grad returns grad where 0 < x < 6, and exactly 0 elsewhere.
func ReLU6Grad(grad, x *G.Node) (*G.Node, error) { return apply(NewReLU6Op(0).Grad(), grad, x) }

// SoftplusGrad returns grad·sigmoid(x).
func SoftplusGrad(grad, x *G.Node) (*G.Node, error) { return apply(NewSoftplusOp(1).Grad(), grad, x) }

// PReLUGrad returns the gradients of [PReLU]. dx is grad where x > 0, and
// alpha·grad elsewhere. dalpha is the sum of grad·x over the x that are not > 0,
// and has the shape and dtype of alpha.
func PReLUGrad(grad, x, alpha *G.Node, sharedAxes ...int) (dx, dalpha *G.Node, err error) {
	o := NewPReLUOp(sharedAxes...)
	if dx, err = apply(o.Grad(), grad, x, alpha); err != nil {
		return nil, nil, err
	}
	if dalpha, err = apply(o.SlopeGrad(), grad, x, alpha); err != nil {
		return nil, nil, err
	}
	return dx, dalpha, nil
}

// sided starts the definition of an op whose last input is a slope or a bias.
func sided(name string, rule *sideRule, inputs ...role) *definition {
	return &definition{name: name, params: formatParams(nil, rule.String()), inputs: append(inputs, roleSide), side: rule}
}

// preluGrad is the op (grad, x, alpha) → dx.
func preluGrad(rule *sideRule) *definition {
	d := sided("PReLUGrad", rule, roleGrad, roleX)
	d.names = Names{ND4J: "prelu_bp"}
	d.maps = pair(kernel.PReLUGrad[float32](), kernel.PReLUGrad[float64]())
	d.derive = derivative(func() []term {
		return []term{termOf(d, seed, 1, 2), zero(1), termOf(leftSum(rule), seed, 0, 1, 2)}
	})
	return d
}

// slopeGrad is the op (grad, x, alpha) → dalpha.
func slopeGrad(rule *sideRule) *definition {
	d := sided("PReLUSlopeGrad", rule, roleGrad, roleX)
	d.names = Names{ND4J: "prelu_bp"}
	d.sums = pair(kernel.SlopeSum[float32](), kernel.SlopeSum[float64]())
	d.derive = derivative(func() []term {
		return []term{termOf(leftProduct(rule), 1, 1, seed), termOf(leftProduct(rule), 0, 1, seed), zero(2)}
	})
	return d
}

// leftSum is the op (u, v, x, alpha) → Σ u·v over the x that are not > 0. It and
// leftProduct are each other's derivatives, so PReLU has every order.
func leftSum(rule *sideRule) *definition {
	d := sided("PReLULeftSum", rule, roleFactor, roleGrad, roleX)
	d.sums = pair(kernel.LeftSum[float32](), kernel.LeftSum[float64]())
	d.derive = derivative(func() []term {
		return []term{termOf(leftProduct(rule), 1, 2, seed), termOf(leftProduct(rule), 0, 2, seed), zero(2), zero(3)}
	})
	return d
}

// leftProduct is the op (u, x, w) → 0 where x > 0, and u·w elsewhere, for a w
// that is shaped like the slope.
func leftProduct(rule *sideRule) *definition {
	d := sided("PReLULeftProduct", rule, roleGrad, roleX)
	d.maps = pair(kernel.LeftProduct[float32](), kernel.LeftProduct[float64]())
	d.derive = derivative(func() []term {
		return []term{termOf(d, seed, 1, 2), zero(1), termOf(leftSum(rule), seed, 0, 1, 2)}
	})
	return d
}

// biasGrad is the op (dx, bias) → the sum of dx for each value of the bias.
func biasGrad(rule *sideRule) *definition {
	d := sided("BiasGrad", rule, roleX)
	d.sums = pair(kernel.Total[float32](), kernel.Total[float64]())
	d.derive = derivative(func() []term { return []term{termOf(broadcast(rule), 0, seed), zero(1)} })
	return d
}

// broadcast is the op (x, bias) → the bias, repeated to the shape of x.
func broadcast(rule *sideRule) *definition {
	d := sided("BiasBroadcast", rule, roleX)
	d.maps = pair(kernel.Broadcast[float32](), kernel.Broadcast[float64]())
	d.derive = derivative(func() []term { return []term{zero(0), termOf(biasGrad(rule), seed, 1)} })
	return d
}
