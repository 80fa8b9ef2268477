package engine

import "github.com/activation/activation/internal/kernel"

// This file holds PReLU, and the ops that take a slope's or a bias's gradient.

var (
	preluProgram     = kernel.NewMap(func(in terms) *term { return in.X.Step(kernel.LeakyEach, nil, in.Shared) })
	preluGradProgram = kernel.NewMap(func(in terms) *term { return in.X.Step(kernel.LeakyGradEach, in.Grad, in.Shared) })
	broadcastProgram = kernel.NewMap(func(in terms) *term { return in.Shared })

	// leakedProduct is (factor, grad, x) → 0 where x > 0, and factor·grad elsewhere.
	leakedProduct = elementwise("PReLULeakedProduct",
		func(in terms) *term { return in.X.IfPositive(nil, in.Grad.Mul(in.Factor)) }, inputFactor, inputGrad, inputX)
)

func init() {
	leakedProduct.derive = func(b *Builder, in Inputs, seed Value) Inputs {
		return Inputs{Grad: b.leaked(seed, in.Factor, in.X), Factor: b.leaked(seed, in.Grad, in.X)}
	}
}

func (b *Builder) leaked(u, v, x Value) Value {
	return b.apply(leakedProduct, Inputs{Factor: u, Grad: v, X: x})
}

// define starts the definition of an op whose last input follows the rule.
func (r *Sharing) define(name string, inputs ...input) *Definition {
	return &Definition{label: newLabel(name, nil, r.String()), inputs: append(inputs, r.input()), sharing: r}
}

// PReLU returns the ops (x, alpha) → y, (grad, x, alpha) → dx and (grad, x, alpha) → dalpha.
func (r *Sharing) PReLU() (value, grad, slopeGrad *Definition) {
	value = r.define("PReLU", inputX)
	value.names = Names{ND4J: "prelu", ONNX: "PRelu"}
	value.mode, value.program = mapping, preluProgram
	value.derive = func(b *Builder, in Inputs, seed Value) Inputs {
		in.Grad = seed
		return Inputs{X: b.apply(grad, in), Shared: b.apply(slopeGrad, in)}
	}

	grad = r.define("PReLUGrad", inputGrad, inputX)
	grad.names = Names{ND4J: "prelu_bp"}
	grad.mode, grad.program = mapping, preluGradProgram
	grad.derive = func(b *Builder, in Inputs, seed Value) Inputs {
		return Inputs{
			Grad:   b.apply(grad, Inputs{Grad: seed, X: in.X, Shared: in.Shared}),
			Shared: b.apply(r.Total(), Inputs{X: b.leaked(seed, in.Grad, in.X), Shared: in.Shared}),
		}
	}

	slopeGrad = r.define("PReLUSlopeGrad", inputGrad, inputX)
	slopeGrad.names = grad.names
	slopeGrad.mode, slopeGrad.sum, slopeGrad.result = summing, kernel.SlopeSum, likeShared
	slopeGrad.derive = func(b *Builder, in Inputs, seed Value) Inputs {
		each := b.apply(r.Broadcast(), Inputs{X: in.X, Shared: seed})
		return Inputs{Grad: b.leaked(each, in.X, in.X), X: b.leaked(each, in.Grad, in.X)}
	}
	return value, grad, slopeGrad
}

// Total returns the op (x, shared) → the sum of x for each value of shared.
func (r *Sharing) Total() *Definition {
	d := r.define("Total", inputX)
	d.mode, d.sum, d.result = summing, kernel.Total, likeShared
	d.derive = func(b *Builder, in Inputs, seed Value) Inputs {
		return Inputs{X: b.apply(r.Broadcast(), Inputs{X: in.X, Shared: seed})}
	}
	return d
}

// Broadcast returns the op (x, shared) → shared, repeated to the shape of x.
func (r *Sharing) Broadcast() *Definition {
	d := r.define("Broadcast", inputX)
	d.mode, d.program = mapping, broadcastProgram
	d.derive = func(b *Builder, in Inputs, seed Value) Inputs {
		return Inputs{Shared: b.apply(r.Total(), Inputs{X: seed, Shared: in.Shared})}
	}
	return d
}

// biasGradient returns the gradient of a bias, if there is one, from that of x.
func (b *Builder) biasGradient(bias *Sharing, in Inputs, dx Value) Value {
	if bias == nil || dx.missing() {
		return Value{}
	}
	return b.apply(bias.Total(), Inputs{X: dx, Shared: in.Shared})
}
