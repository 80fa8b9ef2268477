package onnxops

import (
	"math"

	"github.com/pkg/errors"
	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/activation/activation"
)

// A schema is an operator as the ONNX specification defines it.
type schema struct {
	inputs   []string // their names
	optional int      // how many of the last inputs may be left out
	defaults attributes
	compute  func(a attributes, inputs []tensor.Tensor) (G.Value, error)
}

// Every attribute of these operators is a float32, whatever the dtype of the input.
type attributes map[string]float32

func (a attributes) get(name string) float64 { return float64(a[name]) }

var schemas = map[string]schema{
	"Relu":     fixed(activation.NewReLUOp()),
	"Sigmoid":  fixed(activation.NewSigmoidOp()),
	"Softplus": fixed(activation.NewSoftplusOp(1)),
	"Softsign": fixed(activation.NewSoftsignOp()),
	"Tanh":     fixed(activation.NewTanhOp()),

	"Elu":  unary(attributes{"alpha": 1}, func(a attributes) activation.Op { return activation.NewELUOp(a.get("alpha")) }),
	"Celu": unary(attributes{"alpha": 1}, func(a attributes) activation.Op { return activation.NewCELUOp(a.get("alpha")) }),
	"Selu": unary(attributes{"alpha": 1.67326319217681884765625, "gamma": 1.05070102214813232421875},
		func(a attributes) activation.Op { return activation.NewSELUOp(a.get("alpha"), a.get("gamma")) }),
	"HardSigmoid": unary(attributes{"alpha": 0.2, "beta": 0.5},
		func(a attributes) activation.Op { return activation.NewHardSigmoidOp(a.get("alpha"), a.get("beta")) }),

	"LeakyRelu":       {inputs: []string{"X"}, defaults: attributes{"alpha": 0.01}, compute: leakyRelu},
	"ThresholdedRelu": {inputs: []string{"X"}, defaults: attributes{"alpha": 1}, compute: thresholdedRelu},
	"PRelu":           {inputs: []string{"X", "slope"}, compute: prelu},
	"Clip":            {inputs: []string{"input", "min", "max"}, optional: 2, compute: clip},
}

func unary(defaults attributes, op func(attributes) activation.Op) schema {
	return schema{
		inputs:   []string{"X"},
		defaults: defaults,
		compute:  func(a attributes, inputs []tensor.Tensor) (G.Value, error) { return op(a).Do(inputs[0]) },
	}
}

func fixed(op activation.Op) schema { return unary(nil, func(attributes) activation.Op { return op }) }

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
		zeroWhere(y, func(i int, _ float64) bool { return xs[i] == 0 })
	}
	return err
}

// In ONNX every x that is not above alpha gives 0, NaN included.
func thresholdedRelu(a attributes, inputs []tensor.Tensor) (G.Value, error) {
	y, err := activation.NewThresholdedReLUOp(a.get("alpha")).Do(inputs[0])
	if err == nil {
		zeroWhere(y, func(_ int, v float64) bool { return math.IsNaN(v) })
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
