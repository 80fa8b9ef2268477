package onnxops

import (
	"github.com/advancedclimatesystems/gonnx/onnx"
	"github.com/pkg/errors"
	"gorgonia.org/tensor"

	"github.com/activation/activation/internal/kernel"
	"github.com/activation/activation/internal/operand"
)

// This file has Scaler and LinearRegressor, from the domain ai.onnx.ml. They take any numeric
// dtype, and give float32.

// featuresOf returns the length of the last axis of a vector or a matrix, and 0 for any other rank.
func featuresOf(x *tensor.Dense) int {
	if shape := x.Shape(); len(shape) == 1 || len(shape) == 2 {
		return shape[len(shape)-1]
	}
	return 0
}

func checkScaler(a attributes, _ *onnx.NodeProto) error {
	if offsets, scales := len(a["offset"].GetFloats()), len(a["scale"].GetFloats()); offsets != scales || scales == 0 {
		return errors.Errorf("got %d offsets and %d scales, want as many of each, and some", offsets, scales)
	}
	return nil
}

// scaler computes (x − offset)·scale, with one offset and scale for each feature, or one for all.
func scaler(c call) (*tensor.Dense, error) {
	x, offsets, scales := c.inputs[0], c.attributes["offset"].GetFloats(), c.attributes["scale"].GetFloats()
	if len(scales) != 1 && len(scales) != featuresOf(x) {
		return nil, errors.Errorf("X has shape %v, want a vector or a matrix of %d features", x.Shape(), len(scales))
	}
	y := tensor.NewDense(tensor.Float32, x.Shape().Clone())
	for dst, from := operand.Memory[float32](y), asFloat64s(x); len(from) > 0; dst, from = dst[len(scales):], from[len(scales):] {
		for i, scale := range scales {
			dst[i] = float32((from[i] - float64(offsets[i])) * float64(scale))
		}
	}
	return y, nil
}

func checkRegressor(a attributes, _ *onnx.NodeProto) error {
	switch targets, coefficients, intercepts := a.integer("targets"), len(a["coefficients"].GetFloats()), len(a["intercepts"].GetFloats()); {
	case a.text("post_transform") != "NONE":
		return errors.Errorf("post_transform is %q, want NONE", a.text("post_transform"))
	case targets < 1 || coefficients == 0 || coefficients%targets != 0:
		return errors.Errorf("got %d coefficients for %d targets, want as many for each, and some", coefficients, targets)
	case intercepts != 0 && intercepts != targets:
		return errors.Errorf("got %d intercepts for %d targets, want one for each or none", intercepts, targets)
	default:
		return nil
	}
}

// linearRegressor computes x·coefficientsᵀ + intercepts, with a row of coefficients for each
// target.
func linearRegressor(c call) (*tensor.Dense, error) {
	x, coefficients, targets := c.inputs[0], c.attributes["coefficients"].GetFloats(), c.integer("targets")
	features := len(coefficients) / targets
	if features != featuresOf(x) {
		return nil, errors.Errorf("X has shape %v, want a vector or a matrix of %d features", x.Shape(), features)
	}
	shape := tensor.Shape{kernel.Size(x.Shape()) / features, targets}
	if err := checkSize(shape); err != nil {
		return nil, err
	}
	if x.Dtype() != tensor.Float32 {
		x = arithmetics[x.Dtype()].cast(x, tensor.Float32)
	}
	y := tensor.NewDense(tensor.Float32, shape)
	addLinear(operand.Memory[float32](y), elements[float32](x), coefficients, features)
	addToRows(operand.Memory[float32](y), c.attributes["intercepts"].GetFloats())
	return y, nil
}
