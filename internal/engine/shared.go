package engine

import "github.com/activation/activation/internal/simd"

// This file holds PReLU, and the ops that take a slope's or a bias's gradient.

var (
	preluProgram     = newMap(func(in terms) *term { return in.X.Leak(in.Shared) })
	preluGradProgram = newMap(func(in terms) *term { return in.X.LeakGrad(in.Grad, in.Shared) })
	broadcastProgram = newMap(func(in terms) *term { return in.Shared })

	// leakedProduct is (factor, grad, x) → 0 where x > 0, and factor·grad elsewhere.
	leakedProduct = elementwise("PReLULeakedProduct",
		func(in terms) *term { return in.X.IfPositive(nil, in.Grad.Mul(in.Factor)) }, inputFactor, inputGrad, inputX)
)

func init() {
	leakedProduct.derive = func(in arguments, seed *value) gradients {
		return gradients{DGrad: leaked(seed, in.Factor, in.X), DFactor: leaked(seed, in.Grad, in.X)}
	}
}

func leaked(u, v, x *value) *value { return leakedProduct.of(arguments{Factor: u, Grad: v, X: x}) }

// define starts the definition of an op whose last input follows the rule.
func (r *Sharing) define(name string, inputs ...input) *Definition {
	return &Definition{label: newLabel(name, nil, r.String()), inputs: append(inputs, r.input()), sharing: r}
}

// PReLU returns the ops (x, alpha) → y, (grad, x, alpha) → dx and (grad, x, alpha) → dalpha.
func (r *Sharing) PReLU() (forward, grad, slopeGrad *Definition) {
	forward = r.define("PReLU", inputX)
	forward.names = Names{ND4J: "prelu", ONNX: "PRelu"}
	forward.mode, forward.program = mapping, preluProgram
	forward.derive = func(in arguments, seed *value) gradients {
		in.Grad = seed
		return gradients{DX: grad.of(in), DShared: slopeGrad.of(in)}
	}

	grad = r.define("PReLUGrad", inputGrad, inputX)
	grad.names = Names{ND4J: "prelu_bp"}
	grad.mode, grad.program = mapping, preluGradProgram
	grad.derive = func(in arguments, seed *value) gradients {
		return gradients{DGrad: grad.of(in.withGrad(seed)), DShared: r.total(leaked(seed, in.Grad, in.X), in.Shared)}
	}

	slopeGrad = r.define("PReLUSlopeGrad", inputGrad, inputX)
	slopeGrad.names = grad.names
	slopeGrad.mode, slopeGrad.sum, slopeGrad.result = summing, simd.SlopeSum, likeShared
	slopeGrad.derive = func(in arguments, seed *value) gradients {
		each := r.broadcast(seed, in.X)
		return gradients{DGrad: leaked(each, in.X, in.X), DX: leaked(each, in.Grad, in.X)}
	}
	return forward, grad, slopeGrad
}

// total returns the sum of x for each value of shared.
func (r *Sharing) total(x, shared *value) *value {
	d := r.define("Total", inputX)
	d.mode, d.sum, d.result = summing, simd.Total, likeShared
	d.derive = func(in arguments, seed *value) gradients { return gradients{DX: r.broadcast(seed, in.X)} }
	return d.of(arguments{X: x, Shared: shared})
}

// broadcast returns shared, repeated to the shape of x.
func (r *Sharing) broadcast(shared, x *value) *value {
	d := r.define("Broadcast", inputX)
	d.mode, d.program = mapping, broadcastProgram
	d.derive = func(in arguments, seed *value) gradients { return gradients{DShared: r.total(seed, in.Shared)} }
	return d.of(arguments{X: x, Shared: shared})
}

// gradient returns that of a bias, given that of x. A nil rule has no bias.
func (r *Sharing) gradient(in arguments, dx *value) *value {
	if r == nil || dx == nil {
		return nil
	}
	return r.total(dx, in.Shared)
}
