package onnxops

import (
	"math"
	"slices"

	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/activation/activation"
)

// The identity copies any layout correctly, which Tensor.Materialize does not.
var identity = activation.NewIdentityOp()

// elements returns the values of t in row-major order.
func elements(t tensor.Tensor) ([]float64, error) {
	v, err := identity.Do(t)
	if err != nil || v.Size() == 0 {
		return nil, err
	}
	plain := v.(*tensor.Dense)
	if plain.Dtype() == tensor.Float64 {
		return plain.Float64s(), nil
	}
	values := make([]float64, v.Size())
	for i, x := range plain.Float32s() {
		values[i] = float64(x)
	}
	return values, nil
}

// update changes each element of an op's result.
func update(result G.Value, f func(i int, v float64) float64) {
	switch t := result.(*tensor.Dense); {
	case t.Size() == 0:
	case t.Dtype() == tensor.Float32:
		updateIn(t.Float32s(), f)
	default:
		updateIn(t.Float64s(), f)
	}
}

func updateIn[T float32 | float64](values []T, f func(i int, v float64) float64) {
	for i, v := range values {
		values[i] = T(f(i, float64(v)))
	}
}

// mapped returns f of each element of x.
func mapped(x tensor.Tensor, f func(float64) float64) (G.Value, error) {
	y, err := identity.Do(x)
	if err == nil {
		update(y, func(_ int, v float64) float64 { return f(v) })
	}
	return y, err
}

func zeroIf(condition bool, v float64) float64 {
	if condition {
		return 0
	}
	return v
}

func finite(values ...float64) bool {
	return !slices.ContainsFunc(values, func(v float64) bool { return math.IsNaN(v) || math.IsInf(v, 0) })
}
