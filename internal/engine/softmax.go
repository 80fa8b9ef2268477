package engine

import (
	"math"

	"github.com/pkg/errors"

	"github.com/activation/activation/internal/kernel"
)

// A Softmax is the softmax along an axis, or its logarithm.
type Softmax struct {
	Axis Parameter
	Log  bool

	// Masked gives the ops a last input, the mask. It goes with neither Log nor a bias.
	Masked bool
}

// An axisOps makes the ops that work along one axis.
type axisOps struct {
	axis Parameter
	mask *value // for the softmaxes in a derivative; nil if there is none
}

var inputMask = input{name: "mask", role: roleMask, form: linedUp, fixed: true}

func (a axisOps) along() along { return along{axis: int(a.axis.Value)} }

func (a axisOps) define(name string, op *kernel.RowOp, inputs ...input) *Definition {
	d := &Definition{label: newLabel(name, []Parameter{a.axis}), inputs: inputs, runner: rowwise{along: a.along(), op: op}}
	if op.Reduces() {
		d.result = perRow
	}
	return d
}

func (s Softmax) define(suffix string, op, logOp *kernel.RowOp, bias *Sharing, inputs ...input) *Definition {
	name := "Softmax" + suffix
	if s.Log {
		name, op = "Log"+name, logOp
	}
	rows := rowwise{along: axisOps{axis: s.Axis}.along(), op: op}
	d := &Definition{inputs: inputs, runner: rows}
	switch {
	case s.Masked:
		name, d.inputs, d.runner = "Masked"+name, append(d.inputs, inputMask), maskedRows(rows)
	case bias != nil:
		d.inputs, d.runner = append(d.inputs, bias.input(0)), biasedRows(rows)
	}
	d.label = newLabel(name, []Parameter{s.Axis}, bias.settings()...)
	return d
}

// Value implements [Activation].
func (s Softmax) Value(bias *Sharing) *Definition {
	d := s.define("", kernel.Softmax, kernel.LogSoftmax, bias, inputX)
	if bias == nil && !s.Masked {
		d.names = s.names()
	}
	d.derive = func(in arguments, seed *value) gradients {
		grad := s.grad(bias)
		if in.Output != nil && bias == nil && !s.Log {
			grad.name, grad.runner = grad.name+"FromOutput", fromOutput{runner: grad.runner}
			grad.inputs = append(grad.inputs, input{name: "the output", role: roleOutput, fixed: true})
		}
		dx := grad.of(in.withGrad(seed))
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
		a, x := axisOps{axis: s.Axis, mask: in.Mask}, in.X
		if bias != nil {
			x = identity.Value(bias).of(in)
		}
		if s.Log {
			grads.DGrad = a.centred(seed, x)
			grads.DX = a.jacobian(seed.times(a.spread(a.total(in.Grad, x), x)), x).negated()
		} else {
			centred := func(v *value) *value { return a.centred(a.wherePossible(v, x), x) }
			grads.DGrad = a.jacobian(seed, x)
			grads.DX = a.jacobian(centred(seed).times(centred(in.Grad)), x)
		}
		grads.DShared = bias.gradient(in, grads.DX)
		return grads
	}
	return d
}

// jacobian returns v times the Jacobian of the softmax of x, which is symmetric.
func (a axisOps) jacobian(v, x *value) *value {
	return Softmax{Axis: a.axis, Masked: a.mask != nil}.Grad().of(arguments{Grad: v, X: x, Mask: a.mask})
}

// centred returns v less its mean under the softmax of x.
func (a axisOps) centred(v, x *value) *value {
	p := Softmax{Axis: a.axis, Masked: a.mask != nil}.Value(nil).of(arguments{X: x, Mask: a.mask})
	return v.minus(a.spread(a.total(p.times(v), x), x))
}

// wherePossible returns v, with 0 where x is −Inf or masked. There v may hold anything.
func (a axisOps) wherePossible(v, x *value) *value {
	v = dropImpossible.of(arguments{Grad: v, X: x})
	if a.mask == nil {
		return v
	}
	d := &Definition{label: label{name: "DropMasked"}, inputs: []input{inputX, inputMask}, runner: maskedRows{along: a.along()}}
	d.derive = func(in arguments, seed *value) gradients {
		return gradients{DX: d.of(arguments{X: seed.like(in.X), Mask: in.Mask})}
	}
	return d.of(arguments{X: v, Mask: a.mask})
}

// dropImpossible is (grad, x) → 0 where x is −Inf, and grad elsewhere.
var dropImpossible = elementwise("DropImpossible", func(in terms) *term {
	return in.X.ZeroUpTo(math.Inf(-1), in.Grad)
}, inputGrad, inputX)

func init() {
	dropImpossible.derive = func(in arguments, seed *value) gradients {
		return gradients{DGrad: dropImpossible.of(in.withGrad(seed))}
	}
}

// total returns the sum of each row of v. It takes the shape of x, from which that
// of v may differ in axes of length 1.
func (a axisOps) total(v, x *value) *value {
	d := a.define("RowTotal", kernel.RowTotal, inputGrad, inputX)
	d.derive = func(in arguments, seed *value) gradients { return gradients{DGrad: a.spread(seed, in.X)} }
	return d.of(arguments{Grad: v, X: x})
}

var inputRowGrad = input{name: "grad", role: roleGrad, form: perRow}

// spread repeats a value for each row to the shape of x.
func (a axisOps) spread(v, x *value) *value {
	d := a.define("RowSpread", kernel.RowSpread, inputRowGrad, inputX)
	d.derive = func(in arguments, seed *value) gradients { return gradients{DGrad: a.total(seed, in.X)} }
	return d.of(arguments{Grad: v, X: x})
}
