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
	if bias != nil {
		d.inputs = append(d.inputs, bias.input())
	}
	return d
}

func (s Softmax) define(suffix string, plain, log kernel.RowOp, bias *Sharing, inputs ...input) *Definition {
	if s.Log {
		return axisOps{axis: s.Axis}.define("LogSoftmax"+suffix, log, bias, inputs...)
	}
	return axisOps{axis: s.Axis}.define("Softmax"+suffix, plain, bias, inputs...)
}

// Value implements [Activation].
func (s Softmax) Value(bias *Sharing) *Definition {
	d := s.define("", kernel.Softmax, kernel.LogSoftmax, bias, inputX)
	if bias == nil {
		d.names = s.names()
	}
	d.derive = func(in arguments, seed *value) gradients {
		dx := s.grad(bias).of(in.withGrad(seed))
		return gradients{DX: dx, DShared: bias.gradient(in, dx)}
	}
	return d
}

// names leaves out the ops that only know the last axis, unless that is the one.
func (s Softmax) names() Names {
	names := Names{ND4J: "softmax", ONNX: "Softmax", TensorFlow: "Softmax"}
	if s.Log {
		names = Names{ND4J: "log_softmax", ONNX: "LogSoftmax", TensorFlow: "LogSoftmax"}
	}
	if s.Axis.Value != -1 {
		names.TensorFlow = ""
	}
	return names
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
	d.derive = func(in arguments, seed *value) (grads gradients) {
		a, x := axisOps{axis: s.Axis}, in.X
		if bias != nil {
			x = identity.Value(bias).of(in)
		}
		if s.Log {
			grads.DGrad = a.centred(seed, x)
			grads.DX = a.jacobian(seed.times(a.spread(a.total(in.Grad, x), x)), x).negated()
		} else {
			grads.DGrad = a.jacobian(seed, x)
			grads.DX = a.jacobian(a.centred(seed, x).times(a.centred(in.Grad, x)), x)
		}
		grads.DShared = bias.gradient(in, grads.DX)
		return grads
	}
	return d
}

// jacobian returns v times the Jacobian of the softmax of x, which is symmetric.
func (a axisOps) jacobian(v, x *value) *value {
	return Softmax{Axis: a.axis}.Grad().of(arguments{Grad: v, X: x})
}

// centred returns v less its mean under the softmax of x.
func (a axisOps) centred(v, x *value) *value {
	p := Softmax{Axis: a.axis}.Value(nil).of(arguments{X: x})
	return v.minus(a.spread(a.total(p.times(v), x), x))
}

// total returns the sum of each row of v. It takes the shape of x, from which that
// of v may differ in axes of length 1.
func (a axisOps) total(v, x *value) *value {
	d := a.define("RowTotal", kernel.RowTotal, nil, inputGrad, inputX)
	d.derive = func(in arguments, seed *value) gradients { return gradients{DGrad: a.spread(seed, in.X)} }
	return d.of(arguments{Grad: v, X: x})
}

var inputRowGrad = input{name: "grad", role: roleGrad, form: perRow}

// spread repeats a value for each row to the shape of x.
func (a axisOps) spread(v, x *value) *value {
	d := a.define("RowSpread", kernel.RowSpread, nil, inputRowGrad, inputX)
	d.derive = func(in arguments, seed *value) gradients { return gradients{DGrad: a.total(seed, in.X)} }
	return d.of(arguments{Grad: v, X: x})
}
