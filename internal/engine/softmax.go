package engine

import (
	"github.com/pkg/errors"

	"github.com/activation/activation/internal/kernel"
)

// A Softmax is the softmax along an axis, or its logarithm.
type Softmax struct {
	Axis Parameter
	Log  bool
}

// An axisOps makes the ops that work along one axis.
type axisOps struct{ axis Parameter }

func (a axisOps) define(name string, op kernel.RowOp, bias *Sharing, inputs ...input) *Definition {
	d := &Definition{
		label: bias.label(name, []Parameter{a.axis}), inputs: inputs, sharing: bias,
		mode: alongRows, rowOp: op, axis: int(a.axis.Value),
	}
	if op.Reduces() {
		d.result = perRow
	}
	d.fixed = inputs[len(inputs)-1].role == roleClasses
	if bias != nil {
		d.inputs = append(d.inputs, bias.input())
	}
	return d
}

func (s Softmax) define(suffix string, plain, log kernel.RowOp, bias *Sharing, inputs ...input) *Definition {
	if s.Log {
		return axisOps{s.Axis}.define("LogSoftmax"+suffix, log, bias, inputs...)
	}
	return axisOps{s.Axis}.define("Softmax"+suffix, plain, bias, inputs...)
}

// Value implements [Activation].
func (s Softmax) Value(bias *Sharing) *Definition {
	d := s.define("", kernel.Softmax, kernel.LogSoftmax, bias, inputX)
	if bias == nil {
		d.names = s.names(Names{"softmax", "Softmax", "Softmax"}, Names{"log_softmax", "LogSoftmax", "LogSoftmax"})
	}
	d.derive = func(b *Builder, in Inputs, seed Value) Inputs {
		in.Grad = seed
		dx := b.apply(s.grad(bias), in)
		return Inputs{X: dx, Shared: b.biasGradient(bias, in, dx)}
	}
	return d
}

// names leaves out the ops that only know the last axis, unless that is the one.
func (s Softmax) names(plain, log Names) Names {
	if s.Log {
		plain = log
	}
	if s.Axis.Value != -1 {
		plain.TensorFlow = ""
	}
	return plain
}

// Identify implements [Activation].
func (s Softmax) Identify() (string, []Parameter) { return s.Value(nil).name, []Parameter{s.Axis} }

// Gate implements [Activation], with an error.
func (s Softmax) Gate() *Definition {
	return Invalid(s.Value(nil).name, errors.New("a gate must be elementwise; multiply with G.HadamardProd"))
}

// Grad implements [Activation].
func (s Softmax) Grad() *Definition { return s.grad(nil) }

func (s Softmax) grad(bias *Sharing) *Definition {
	d := s.define("Grad", kernel.SoftmaxGrad, kernel.LogSoftmaxGrad, bias, inputGrad, inputX)
	d.derive = func(b *Builder, in Inputs, seed Value) (grads Inputs) {
		a, x := axisOps{s.Axis}, in.X
		if bias != nil {
			x = b.apply(identity.Value(bias), in)
		}
		if s.Log {
			grads.Grad = a.centred(b, seed, x)
			grads.X = b.neg(a.jacobian(b, b.mul(seed, a.spread(b, a.total(b, in.Grad, x), x)), x))
		} else {
			grads.Grad = a.jacobian(b, seed, x)
			grads.X = a.jacobian(b, b.mul(a.centred(b, seed, x), a.centred(b, in.Grad, x)), x)
		}
		grads.Shared = b.biasGradient(bias, in, grads.X)
		return grads
	}
	return d
}

// jacobian returns v times the Jacobian of the softmax of x, which is symmetric.
func (a axisOps) jacobian(b *Builder, v, x Value) Value {
	return b.apply(Softmax{Axis: a.axis}.Grad(), Inputs{Grad: v, X: x})
}

// centred returns v less its mean under the softmax of x.
func (a axisOps) centred(b *Builder, v, x Value) Value {
	p := b.apply(Softmax{Axis: a.axis}.Value(nil), Inputs{X: x})
	return b.sub(v, a.spread(b, a.total(b, b.mul(p, v), x), x))
}

// total returns the sum of each row of v. It takes the shape of x, from which that
// of v may differ in axes of length 1.
func (a axisOps) total(b *Builder, v, x Value) Value {
	d := a.define("RowTotal", kernel.RowTotal, nil, inputGrad, inputX)
	d.derive = func(b *Builder, in Inputs, seed Value) Inputs { return Inputs{Grad: a.spread(b, seed, in.X)} }
	return b.apply(d, Inputs{Grad: v, X: x})
}

var inputRowGrad = input{"grad", roleGrad, perRow}

// spread repeats a value for each row to the shape of x.
func (a axisOps) spread(b *Builder, v, x Value) Value {
	d := a.define("RowSpread", kernel.RowSpread, nil, inputRowGrad, inputX)
	d.derive = func(b *Builder, in Inputs, seed Value) Inputs { return Inputs{Grad: a.total(b, seed, in.X)} }
	return b.apply(d, Inputs{Grad: v, X: x})
}
