package onnxops

import (
	"math"
	"slices"

	"gorgonia.org/tensor"

	"github.com/activation/activation/internal/kernel"
	"github.com/activation/activation/internal/operand"
)

// This file reads and converts the elements of tensors.

// elements returns t's elements in row-major order, or nil for a nil t. The result aliases t if t
// is contiguous and row-major, and is a copy otherwise.
func elements[T kernel.Number](t *tensor.Dense) []T {
	if t == nil {
		return nil
	}
	return operand.Memory[T](rowMajor(t))[:kernel.Size(t.Shape())]
}

// tensorOf returns a new tensor that starts with the given values. Any further elements are 0.
func tensorOf[T kernel.Number](dtype tensor.Dtype, values []T, shape ...int) *tensor.Dense {
	t := tensor.NewDense(dtype, shape)
	copy(operand.Memory[T](t), values)
	return t
}

// update replaces each element v of t, at index i, by f(i, v), and returns t. t must be a row-major
// tensor of floats that the caller has made, and never an input.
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

// mapped returns a new tensor that has f of each element of x, which holds floats.
func mapped(x *tensor.Dense, f func(float64) float64) *tensor.Dense {
	y := operand.NewDense(x.Dtype(), x.Shape().Clone())
	if x.Dtype() == tensor.Float32 {
		mapInto(operand.Memory[float32](y), elements[float32](x), f)
	} else {
		mapInto(operand.Memory[float64](y), elements[float64](x), f)
	}
	return y
}

// mapInto sets dst[i] to f(x[i]). It converts a block of elements to float64, calls f on each, and
// converts the block back. With the conversions in the same loop as the calls, each call would have
// to wait for the one before it on amd64.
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
		return !slices.ContainsFunc(elements[float32](t), isNonFinite[float32])
	}
	return !slices.ContainsFunc(elements[float64](t), isNonFinite[float64])
}

// isNonFinite reports whether v is an infinity or NaN, which are the values whose product with 0 is
// NaN.
func isNonFinite[T kernel.Float](v T) bool { return math.IsNaN(float64(v * 0)) }

// asFloat64s returns a copy of t's elements as float64, in row-major order. t's dtype must be in
// arithmetics.
func asFloat64s(t *tensor.Dense) []float64 {
	return elements[float64](arithmetics[t.Dtype()].cast(t, tensor.Float64))
}

// integers returns a copy of the elements of an input that holds indexes or lengths. It returns nil
// for an omitted input.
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

// saturated converts v to an int, clamped to ±(maxElements + 1). A huge value, such as the
// INT64_MAX that means "to the end" in a Slice, is then still beyond every valid axis. And adding
// an axis's length to a negative one cannot overflow, even if an int has 32 bits.
func saturated(v int64) int { return int(min(max(v, -maxElements-1), maxElements+1)) }
