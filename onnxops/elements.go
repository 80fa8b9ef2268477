package onnxops

import (
	"math"
	"slices"

	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/activation/activation"
)

// The identity copies any layout correctly, which Tensor.Materialize does not.
var identity = activation.NewLeakyReLUOp(1)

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

// zeroWhere clears the elements of an op's result that meet a condition.
func zeroWhere(result G.Value, condition func(i int, v float64) bool) {
	switch t := result.(*tensor.Dense); {
	case t.Size() == 0:
	case t.Dtype() == tensor.Float32:
		zeroIn(t.Float32s(), condition)
	default:
		zeroIn(t.Float64s(), condition)
	}
}

func zeroIn[T float32 | float64](values []T, condition func(i int, v float64) bool) {
	for i, v := range values {
		if condition(i, float64(v)) {
			values[i] = 0
		}
	}
}

func finite(values ...float64) bool {
	return !slices.ContainsFunc(values, func(v float64) bool { return math.IsNaN(v) || math.IsInf(v, 0) })
}
