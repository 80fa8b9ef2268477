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
}

var (
	inputMask    = input{name: "mask", role: roleMask, form: trailingAxes, noGrad: true}
	inputOutput  = input{name: "the output", role: roleOutput, noGrad: true}
	inputRowGrad = input{name: "grad", role: roleGrad, form: perRow}
)

// ops returns the forward op and its gradient op, without their rules. Both take the extra inputs last.
// The prefix goes in front of their names, and f32 and f64 run their row kernels.
func (s Softmax) ops(prefix string, settings []string, f32, f64 func(*kernel.RowOp, *Call) error, extra ...input) (value, grad *Op) {
	name, valueRows, gradRows := prefix+"Softmax", kernel.Softmax, kernel.SoftmaxGrad
	if s.Log {
		name, valueRows, gradRows = prefix+"LogSoftmax", kernel.LogSoftmax, kernel.LogSoftmaxGrad
	}
	define := func(name string, rows *kernel.RowOp, inputs ...input) *Op {
		return &Op{
			label:  newLabel(name, []Parameter{s.Axis}, settings...),
			inputs: append(inputs, extra...), check: hasAxis(s.Axis), kernel: byDtype(rows, f32, f64),
		}
	}
	return define(name, valueRows, inputX), define(name+"Grad", gradRows, inputGrad, inputX)
}

func (s Softmax) plain() (value, grad *Op) {
	value, grad = s.ops("", nil, runRows[float32], runRows[float64])
	value.names, value.rule, value.kernel = s.names(), s.firstOrder(grad), rowKernel{kernel.Softmax}
	if s.Log {
		value.kernel = rowKernel{kernel.LogSoftmax}
	}
	grad.rule = rule2(func(upstream, g, x *Value) (dg, dx *Value) {
		return s.secondOrder(axisOps{axis: s.Axis}, upstream, g, x)
	})
	return value, grad
}

func (s Softmax) masked() (value, grad *Op) {
	value, grad = s.ops("Masked", nil, runMasked[float32], runMasked[float64], inputMask)
	value.rule = s.firstOrder(grad)
	grad.rule = rule3(func(upstream, g, x, mask *Value) (dg, dx, _ *Value) {
		dg, dx = s.secondOrder(axisOps{axis: s.Axis, mask: mask}, upstream, g, x)
		return dg, dx, nil
	})
	return value, grad
}

// firstOrder returns the rule of the forward op. grad is the op that computes its gradient.
func (s Softmax) firstOrder(grad *Op) Rule {
	return func(at Site) []*Value {
		inputs := append([]*Value{at.Upstream}, at.Inputs...)
		dx := grad.Of(inputs...)
		if !s.Log && dx.Err == nil {
			fromOutput := grad.withInput("FromOutput", inputOutput, byDtype(grad.kernel, runFromOutput[float32], runFromOutput[float64]))
			dx.FromOutput = fromOutput.Of(append(inputs, at.Output)...)
		}
		return []*Value{dx}
	}
}

// secondOrder is the rule of the gradient op (g, x) → dx, where g is the upstream gradient of the softmax.
func (s Softmax) secondOrder(a axisOps, upstream, g, x *Value) (dg, dx *Value) {
	if s.Log {
		return a.centred(upstream, x), a.jacobian(upstream.Mul(a.spread(a.total(g, x), x)), x).Neg()
	}
	centred := func(v *Value) *Value { return a.centred(a.wherePossible(v, x), x) }
	return a.jacobian(upstream, x), a.jacobian(centred(upstream).Mul(centred(g)), x)
}

// Value implements [Activation].
func (s Softmax) Value() *Op {
	value, _ := s.plain()
	return value
}

// Grad implements [Activation].
func (s Softmax) Grad() *Op {
	_, grad := s.plain()
	return grad
}

// Biased implements [Activation].
func (s Softmax) Biased(along BiasAxis) *Op {
	value, grad := s.ops("", along.settings(), runBiased[float32], runBiased[float64], broadcastInput(along, 0))
	value.rule = rule2(func(upstream, x, bias *Value) (dx, dbias *Value) {
		dx = grad.Of(upstream, x, bias)
		return dx, total(along, dx, bias)
	})
	grad.rule = rule3(func(upstream, g, x, bias *Value) (dg, dx, dbias *Value) {
		dg, dx = s.secondOrder(axisOps{axis: s.Axis}, upstream, g, identity.Biased(along).Of(x, bias))
		return dg, dx, total(along, dx, bias)
	})
	return value
}

// MaskedSoftmax returns the op (x, mask) → y.
func MaskedSoftmax(axis Parameter) *Op {
	value, _ := Softmax{Axis: axis}.masked()
	return value
}

// names returns the op's names in other frameworks. TensorFlow's op has no axis, so it only matches a
// softmax along the last one.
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
func (s Softmax) Identify() (string, []Parameter) { return s.Value().name, []Parameter{s.Axis} }

// Gate implements [Activation]. A softmax cannot be a gate, so the op is invalid.
func (s Softmax) Gate() *Op {
	return Invalid(s.Value().name, errors.New("a gate must be elementwise; multiply with G.HadamardProd"))
}

// axisOps makes the ops and values from which derivatives along one axis are built.
type axisOps struct {
	axis Parameter
	mask *Value // the mask of a masked softmax, or nil
}

// define returns an op that runs a row kernel along the axis. The caller sets its rule.
func (a axisOps) define(name string, rows *kernel.RowOp, inputs ...input) *Op {
	o := &Op{label: newLabel(name, []Parameter{a.axis}), inputs: inputs, check: hasAxis(a.axis), kernel: byDtype(rows, runRows[float32], runRows[float64])}
	if rows.Reduces() {
		o.result = perRow
	}
	return o
}

// softmax returns the softmax of x.
func (a axisOps) softmax(x *Value) *Value {
	if a.mask != nil {
		return MaskedSoftmax(a.axis).Of(x, a.mask)
	}
	return Softmax{Axis: a.axis}.Value().Of(x)
}

// jacobian returns v times the Jacobian of the softmax of x, which is symmetric.
func (a axisOps) jacobian(v, x *Value) *Value {
	if a.mask != nil {
		_, grad := Softmax{Axis: a.axis}.masked()
		return grad.Of(v, x, a.mask)
	}
	return Softmax{Axis: a.axis}.Grad().Of(v, x)
}

// centred returns v minus the mean of its row, where the mean is weighted by the softmax of x.
func (a axisOps) centred(v, x *Value) *Value {
	return v.Sub(a.spread(a.total(a.softmax(x).Mul(v), x), x))
}

// wherePossible returns v, but with 0 wherever x is −Inf or masked. The probability is 0 there, and v
// may hold anything, even NaN.
func (a axisOps) wherePossible(v, x *Value) *Value {
	v = dropImpossible.Of(v, x)
	if a.mask != nil {
		return dropMasked.Of(v, a.mask)
	}
	return v
}

var (
	// dropImpossible is (grad, x) → 0 where x is −Inf, and grad elsewhere.
	dropImpossible = selfAdjoint(elementwise("DropImpossible", func(in terms) *term {
		return in.X.ZeroUpTo(math.Inf(-1), in.Grad)
	}, inputGrad, inputX))

	// dropMasked is (x, mask) → x where the mask is true, and 0 elsewhere.
	dropMasked = selfAdjoint(&Op{
		label: label{name: "DropMasked"}, inputs: []input{inputX, inputMask}, kernel: byDtype(0.0, fillMasked[float32], fillMasked[float64]),
	})
)

// total returns the sum of each row of v. The rows are those of x, because v's shape may differ from
// x's in axes of length 1.
func (a axisOps) total(v, x *Value) *Value {
	o := a.define("RowTotal", kernel.RowTotal, inputGrad, inputX)
	o.rule = rule2(func(upstream, _, x *Value) (dv, _ *Value) { return a.spread(upstream, x), nil })
	return o.Of(v, x)
}

// spread is the adjoint of total. Given one number for each row, it repeats each along its row of x.
func (a axisOps) spread(v, x *Value) *Value {
	o := a.define("RowSpread", kernel.RowSpread, inputRowGrad, inputX)
	o.rule = rule2(func(upstream, _, x *Value) (dv, _ *Value) { return a.total(upstream, x), nil })
	return o.Of(v, x)
}
