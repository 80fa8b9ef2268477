package onnxops

import (
	"math"
	"slices"

	"github.com/advancedclimatesystems/gonnx/onnx"
	"github.com/pkg/errors"
	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/activation/activation"
	"github.com/activation/activation/internal/kernel"
	"github.com/activation/activation/internal/operand"
)

// This file has the activations and other elementwise operators on floats. Most are ops of package
// activation, with a correction where ONNX treats a special value differently.

// do runs one of package activation's ops on tensors. The result of such an op is always a tensor.
func do(op G.Op, inputs ...G.Value) (*tensor.Dense, error) {
	y, err := op.Do(inputs...)
	dense, _ := y.(*tensor.Dense)
	return dense, err
}

// activate applies the step's op to the first input.
func activate(c call) (*tensor.Dense, error) { return do(c.op, c.inputs[0]) }

func leakyRelu(c call) (*tensor.Dense, error) {
	y, err := activate(c)
	if err != nil || !isNonFinite(c.get("alpha")) {
		return y, err
	}
	return keepZeros(y, c.inputs[0]), nil
}

var broadcastPReLU = activation.NewBroadcastPReLUOp()

func prelu(c call) (*tensor.Dense, error) {
	x, slope := c.inputs[0], c.inputs[1]
	if !isFloat(x) {
		if !broadcastsTo(slope.Shape(), x.Shape()) {
			return nil, errors.Errorf("slope has shape %v, which does not broadcast to X's %v", slope.Shape(), x.Shape())
		}
		return applyBinary(opPRelu, x, slope)
	}
	y, err := do(broadcastPReLU, x, slope)
	if err != nil || c.finite(1) {
		return y, err
	}
	return keepZeros(y, x), nil
}

// keepZeros sets y to 0 wherever x is 0. ONNX multiplies by the slope only for x < 0, but package
// activation does so at 0 too. That gives NaN if the slope is not finite.
func keepZeros(y, x *tensor.Dense) *tensor.Dense {
	xs := asFloat64s(x)
	return update(y, func(i int, v float64) float64 { return zeroIf(xs[i] == 0, v) })
}

func zeroIf(condition bool, v float64) float64 {
	if condition {
		return 0
	}
	return v
}

// thresholdedRelu computes ThresholdedRelu. In ONNX, every x that is not above alpha gives 0, and
// that includes NaN, which package activation passes on.
func thresholdedRelu(c call) (*tensor.Dense, error) {
	y, err := activate(c)
	if err != nil {
		return nil, err
	}
	return update(y, func(_ int, v float64) float64 { return zeroIf(math.IsNaN(v), v) }), nil
}

// clip computes Clip. An omitted bound is the dtype's largest finite number, with the matching
// sign.
func clip(c call) (*tensor.Dense, error) {
	bounds := [2]float64{-math.MaxFloat64, math.MaxFloat64}
	if c.inputs[0].Dtype() == tensor.Float32 {
		bounds = [2]float64{-math.MaxFloat32, math.MaxFloat32}
	}
	for i, given := range c.inputs[1:] {
		if given == nil {
			continue
		}
		if kernel.Size(given.Shape()) != 1 {
			return nil, errors.Errorf("%s has shape %v, want a scalar", c.inputName(1+i), given.Shape())
		}
		if bounds[i] = asFloat64s(given)[0]; math.IsNaN(bounds[i]) {
			return nil, errors.Errorf("%s is NaN", c.inputName(1+i))
		}
	}
	bits, last := [2]uint64{math.Float64bits(bounds[0]), math.Float64bits(bounds[1])}, c.lastClip.Load()
	if last == nil || last.bits != bits {
		last = &clipOp{bits: bits, op: activation.NewHardTanhOp(bounds[0], bounds[1])}
		c.lastClip.Store(last)
	}
	return do(last.op, c.inputs[0])
}

// A clipOp is the op for one pair of Clip's bounds. The bounds are inputs, so they could change in
// every run, but they seldom do. Making an op takes microseconds, so the step keeps the last one.
type clipOp struct {
	bits [2]uint64 // the bounds, as bits so that −0 and 0 differ
	op   activation.Op
}

// gelus has the op for each value of Gelu's attribute approximate.
var gelus = map[string]func() activation.Op{"none": activation.NewGELUOp, "tanh": activation.NewGELUTanhOp}

func checkGelu(a attributes, _ *onnx.NodeProto) error {
	if gelus[a.text("approximate")] == nil {
		return errors.Errorf(`approximate is %q, want "none" or "tanh"`, a.text("approximate"))
	}
	return nil
}

func gelu(a attributes) activation.Op { return gelus[a.text("approximate")]() }

func checkShrink(a attributes, _ *onnx.NodeProto) error {
	if lambda, bias := a.get("lambd"), a.get("bias"); math.IsNaN(lambda) || math.IsNaN(bias) {
		return errors.Errorf("lambd is %v and bias is %v, want numbers", lambda, bias)
	}
	return nil
}

// shrink computes Shrink: x + bias below −lambd, x − bias above lambd, and otherwise 0. As in the
// specification, NaN gives 0.
func shrink(c call) (*tensor.Dense, error) {
	lambda, bias := c.get("lambd"), c.get("bias")
	return mapped(c.inputs[0], func(x float64) float64 {
		if x < -lambda {
			return x + bias
		}
		return zeroIf(!(x > lambda), x-bias)
	}), nil
}

// pow computes Pow. The exponent may have another dtype than X, as it often does in exported
// models.
func pow(c call) (*tensor.Dense, error) {
	x, y := c.inputs[0], c.inputs[1]
	shape, err := commonShape(x.Shape(), y.Shape())
	if err != nil {
		return nil, err
	}
	exponents := asFloat64s(operand.ViewOf(y).BroadcastTo(shape).Copy())
	return update(operand.ViewOf(x).BroadcastTo(shape).Copy(), func(i int, v float64) float64 { return math.Pow(v, exponents[i]) }), nil
}

func sign(x float64) float64 {
	if math.IsNaN(x) {
		return x
	}
	return zeroIf(x == 0, math.Copysign(1, x))
}

// hardmax computes Hardmax: 1 at the first maximum of each row along the axis, and 0 elsewhere. A
// NaN counts as the largest, as in NumPy's argmax.
func hardmax(c call) (*tensor.Dense, error) {
	shape := c.inputs[0].Shape()
	axis, err := kernel.ResolveAxis(c.integer("axis"), "an input", shape)
	if err != nil {
		return nil, err
	}
	x := asFloat64s(c.inputs[0])
	marks, row, inner := make([]float64, len(x)), make([]float64, shape[axis]), kernel.Size(shape[axis+1:])
	for i := 0; i*len(row) < len(x); i++ {
		first := i/inner*inner*len(row) + i%inner
		for j := range row {
			row[j] = x[first+j*inner]
		}
		top := slices.Max(row)
		marks[first+inner*slices.IndexFunc(row, func(v float64) bool { return v == top || math.IsNaN(v) })] = 1
	}
	return update(rowMajorCopy(c.inputs[0]), func(i int, _ float64) float64 { return marks[i] }), nil
}
