package onnxops

import (
	"math"
	"slices"

	"gorgonia.org/tensor"

	"github.com/activation/activation/internal/kernel"
	"github.com/activation/activation/internal/operand"
)

// This file reads and converts the elements of tensors.

// elements returns t's in row-major order. They are t's own unless it is a view. The result for nil is nil.
func elements[T kernel.Number](t *tensor.Dense) []T {
	if t == nil {
		return nil
	}
	return operand.Memory[T](rowMajor(t))[:kernel.Size(t.Shape())]
}

// tensorOf returns a new tensor of some values.
func tensorOf[T kernel.Number](dtype tensor.Dtype, values []T, shape ...int) *tensor.Dense {
	t := tensor.NewDense(dtype, shape)
	copy(operand.Memory[T](t), values)
	return t
}

// update changes each element of a new tensor of floats, and returns it.
func update(t *tensor.Dense, f func(i int, v float64) float64) *tensor.Dense {
	if t.Dtype() == tensor.Float32 {
		updateIn(elements[float32](t), f)
	} else {
		updateIn(elements[float64](t), f)
	}
	return t
}

func updateIn[T kernel.Float](values []T, f func(i int, v float64) float64) {
	for i, v := range values {
		values[i] = T(f(i, float64(v)))
	}
}

// mapped returns f of each element of a tensor of floats.
func mapped(x *tensor.Dense, f func(float64) float64) *tensor.Dense {
	y := operand.NewDense(x.Dtype(), x.Shape().Clone())
	if x.Dtype() == tensor.Float32 {
		mapInto(operand.Memory[float32](y), elements[float32](x), f)
	} else {
		mapInto(operand.Memory[float64](y), elements[float64](x), f)
	}
	return y
}

// mapInto converts in loops of their own. On amd64, a conversion between two calls makes each wait for the last.
func mapInto[T kernel.Float](dst, x []T, f func(float64) float64) {
	var buffer [256]float64
	for ; len(x) > 0; dst, x = dst[min(len(x), len(buffer)):], x[min(len(x), len(buffer)):] {
		some := buffer[:min(len(x), len(buffer))]
		kernel.Convert(some, x[:len(some)])
		for i, v := range some {
			some[i] = f(v)
		}
		kernel.Convert(dst, some)
	}
}

func allFinite(t *tensor.Dense) bool {
	if t.Dtype() == tensor.Float32 {
		return !slices.ContainsFunc(elements[float32](t), isWild[float32])
	}
	return !slices.ContainsFunc(elements[float64](t), isWild[float64])
}

// isWild reports whether v is an infinity or NaN.
func isWild[T kernel.Float](v T) bool { return math.IsNaN(float64(v * 0)) }

// widened returns the elements of a tensor whose dtype is in arithmetics.
func widened(t *tensor.Dense) []float64 {
	return elements[float64](arithmetics[t.Dtype()].cast(t, tensor.Float64))
}

// integers returns the elements of an input that holds indexes or lengths, and nil for
// one that is left out.
func integers(t *tensor.Dense) []int {
	switch {
	case t == nil:
		return nil
	case t.Dtype() == tensor.Int64:
		return saturatedAll(elements[int64](t))
	default:
		return saturatedAll(elements[int32](t))
	}
}

func saturatedAll[T int32 | int64](values []T) []int {
	all := make([]int, len(values))
	for i, v := range values {
		all[i] = saturated(int64(v))
	}
	return all
}

// saturated keeps a huge value beyond any axis that a run accepts, and its sums within 32 bits.
func saturated(v int64) int { return int(min(max(v, -maxElements-1), maxElements+1)) }
