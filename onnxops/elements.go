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
	if err != nil || size(v.Shape()) == 0 {
		return nil, err
	}
	copied := v.(*tensor.Dense)
	if copied.Dtype() == tensor.Float64 {
		return copied.Float64s(), nil
	}
	return widen(copied.Float32s()), nil
}

// update changes each element of an op's result.
func update(result G.Value, f func(i int, v float64) float64) {
	switch t := result.(*tensor.Dense); {
	case size(t.Shape()) == 0:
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

// pairwise returns f of the elements of a float tensor and another, after broadcasting.
func pairwise(inputs []tensor.Tensor, f func(a, b float64) float64) ([]tensor.Tensor, error) {
	all, err := broadcastAll(inputs)
	if err != nil {
		return nil, err
	}
	second, err := numbers(all[1])
	if err != nil {
		return nil, err
	}
	update(all[0], func(i int, v float64) float64 { return f(v, second[i]) })
	return one(all[0])
}

// numbers is elements, for int32 and int64 too. t is row-major.
func numbers(t *tensor.Dense) ([]float64, error) {
	switch {
	case size(t.Shape()) > 0 && t.Dtype() == tensor.Int32:
		return widen(t.Int32s()), nil
	case size(t.Shape()) > 0 && t.Dtype() == tensor.Int64:
		return widen(t.Int64s()), nil
	default:
		return elements(t)
	}
}

func widen[T float32 | int32 | int64](values []T) []float64 {
	wide := make([]float64, len(values))
	for i, v := range values {
		wide[i] = float64(v)
	}
	return wide
}
