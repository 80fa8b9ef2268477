package onnxops

import (
	"math"
	"slices"

	"github.com/pkg/errors"
	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/activation/activation"
)

// This file has the operators on floats that are more than one of package activation's ops.

func leakyRelu(a attributes, inputs []tensor.Tensor) (G.Value, error) {
	x, alpha := inputs[0], a.get("alpha")
	y, err := activation.NewLeakyReLUOp(alpha).Do(x)
	if err != nil || finite(alpha) {
		return y, err
	}
	return y, keepZeros(y, x)
}

var broadcastPReLU = activation.NewBroadcastPReLUOp()

func prelu(_ attributes, inputs []tensor.Tensor) (G.Value, error) {
	x, slope := inputs[0], inputs[1]
	y, err := broadcastPReLU.Do(x, slope)
	if err != nil {
		return nil, err
	}
	slopes, err := elements(slope)
	if err != nil || finite(slopes...) {
		return y, err
	}
	return y, keepZeros(y, x)
}

// keepZeros makes y zero where x is. ONNX multiplies by the slope only for x < 0,
// and our ops at 0 too, which matters if the slope is not finite.
func keepZeros(y G.Value, x tensor.Tensor) error {
	xs, err := elements(x)
	if err == nil {
		update(y, func(i int, v float64) float64 { return zeroIf(xs[i] == 0, v) })
	}
	return err
}

// In ONNX every x that is not above alpha gives 0, NaN included.
func thresholdedRelu(a attributes, inputs []tensor.Tensor) (G.Value, error) {
	y, err := activation.NewThresholdedReLUOp(a.get("alpha")).Do(inputs[0])
	if err == nil {
		update(y, func(_ int, v float64) float64 { return zeroIf(math.IsNaN(v), v) })
	}
	return y, err
}

// A bound that is left out is the end of the dtype's finite range.
func clip(_ attributes, inputs []tensor.Tensor) (G.Value, error) {
	bounds := [2]float64{-math.MaxFloat64, math.MaxFloat64}
	if inputs[0].Dtype() == tensor.Float32 {
		bounds = [2]float64{-math.MaxFloat32, math.MaxFloat32}
	}
	for i, name := range []string{"min", "max"} {
		given := inputs[1+i]
		if given == nil {
			continue
		}
		values, err := elements(given)
		switch {
		case err != nil:
			return nil, errors.WithMessage(err, name)
		case len(values) != 1:
			return nil, errors.Errorf("%s has shape %v, want a scalar", name, given.Shape())
		case math.IsNaN(values[0]):
			return nil, errors.Errorf("%s is NaN", name)
		}
		bounds[i] = values[0]
	}
	return activation.NewHardTanhOp(bounds[0], bounds[1]).Do(inputs[0])
}

var gelus = map[string]activation.Op{"none": activation.NewGELUOp(), "tanh": activation.NewGELUTanhOp()}

func gelu(a attributes, inputs []tensor.Tensor) (G.Value, error) {
	op, ok := gelus[a.text("approximate")]
	if !ok {
		return nil, errors.Errorf(`approximate is %q, want "none" or "tanh"`, a.text("approximate"))
	}
	return op.Do(inputs[0])
}

// shrink gives 0 for NaN, as the specification has it.
func shrink(a attributes, inputs []tensor.Tensor) (G.Value, error) {
	lambda, bias := a.get("lambd"), a.get("bias")
	if math.IsNaN(lambda) || math.IsNaN(bias) {
		return nil, errors.Errorf("lambd is %v and bias is %v, want numbers", lambda, bias)
	}
	return mapped(inputs[0], func(x float64) float64 {
		if x < -lambda {
			return x + bias
		}
		return zeroIf(!(x > lambda), x-bias)
	})
}

// pow takes an exponent of another dtype than X, as exporters write it.
func pow(c call) ([]tensor.Tensor, error) {
	x, y := c.inputs[0].Dtype(), c.inputs[1].Dtype()
	switch {
	case !slices.Contains(floats, x):
		return nil, errors.Errorf("input X has dtype %v, want float32 or float64", x)
	case !slices.Contains(floats, y) && y != tensor.Int32 && y != tensor.Int64:
		return nil, errors.Errorf("input Y has dtype %v, want float32, float64, int32 or int64", y)
	default:
		return pairwise(c.inputs, math.Pow)
	}
}

func erf(_ attributes, inputs []tensor.Tensor) (G.Value, error) { return mapped(inputs[0], math.Erf) }

func sign(_ attributes, inputs []tensor.Tensor) (G.Value, error) {
	return mapped(inputs[0], func(x float64) float64 {
		if math.IsNaN(x) {
			return x
		}
		return zeroIf(x == 0, math.Copysign(1, x))
	})
}

// hardmax marks the first maximum of each row. A NaN counts as the largest, as in NumPy.
func hardmax(a attributes, inputs []tensor.Tensor) (G.Value, error) {
	shape := inputs[0].Shape()
	axis, err := resolveAxis(a.integer("axis"), shape)
	if err != nil {
		return nil, err
	}
	x, err := elements(inputs[0])
	if err != nil {
		return nil, err
	}
	marks, row, inner := make([]float64, len(x)), make([]float64, shape[axis]), size(shape[axis+1:])
	for i := 0; i*len(row) < len(x); i++ {
		first := i/inner*inner*len(row) + i%inner
		for j := range row {
			row[j] = x[first+j*inner]
		}
		top := slices.Max(row)
		marks[first+inner*slices.IndexFunc(row, func(v float64) bool { return v == top || math.IsNaN(v) })] = 1
	}
	y, err := identity.Do(inputs[0])
	if err == nil {
		update(y, func(i int, _ float64) float64 { return marks[i] })
	}
	return y, err
}
