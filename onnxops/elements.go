package onnxops

import (
	"math"
	"slices"
	"unsafe"

	"github.com/advancedclimatesystems/gonnx/onnx"
	"github.com/pkg/errors"
	"gorgonia.org/tensor"

	"github.com/activation/activation/internal/kernel"
	"github.com/activation/activation/internal/operand"
)

// This file reads and converts the elements of tensors.

type numeric interface {
	kernel.Float | int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64
}

// dtypes are those that gonnx reads. It would take the bits of some others, such as float16, for integers.
var dtypes = map[onnx.TensorProto_DataType]tensor.Dtype{
	onnx.TensorProto_FLOAT: tensor.Float32, onnx.TensorProto_DOUBLE: tensor.Float64, onnx.TensorProto_BOOL: tensor.Bool,
	onnx.TensorProto_INT8: tensor.Int8, onnx.TensorProto_INT16: tensor.Int16, onnx.TensorProto_INT32: tensor.Int32, onnx.TensorProto_INT64: tensor.Int64,
	onnx.TensorProto_UINT8: tensor.Uint8, onnx.TensorProto_UINT16: tensor.Uint16, onnx.TensorProto_UINT32: tensor.Uint32, onnx.TensorProto_UINT64: tensor.Uint64,
}

// dtypeOf returns the zero Dtype, whose Type is nil, for one that gonnx lacks.
func dtypeOf(code int32) tensor.Dtype { return dtypes[onnx.TensorProto_DataType(code)] }

var floats = []tensor.Dtype{tensor.Float32, tensor.Float64}

func isFloat(t *tensor.Dense) bool { return slices.Contains(floats, t.Dtype()) }

// memory returns all of t's memory, as elements of T's width. Those of a bool are the bytes 0 and 1.
func memory[T numeric](t *tensor.Dense) []T {
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(t.Raw))), len(t.Raw)/int(unsafe.Sizeof(T(0))))
}

// elements returns t's in row-major order. They are t's own unless it is a view. The result for nil is nil.
func elements[T numeric](t *tensor.Dense) []T {
	if t == nil {
		return nil
	}
	return memory[T](rowMajor(t))[:size(t.Shape())]
}

// tensorOf returns a new tensor of some values.
func tensorOf[T numeric](dtype tensor.Dtype, values []T, shape ...int) *tensor.Dense {
	t := tensor.NewDense(dtype, shape)
	copy(memory[T](t), values)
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
		mapInto(memory[float32](y), elements[float32](x), f)
	} else {
		mapInto(memory[float64](y), elements[float64](x), f)
	}
	return y
}

// mapInto converts in loops of their own. On amd64, a conversion between two calls makes each wait for the last.
func mapInto[T kernel.Float](dst, x []T, f func(float64) float64) {
	var buffer [256]float64
	for ; len(x) > 0; dst, x = dst[min(len(x), len(buffer)):], x[min(len(x), len(buffer)):] {
		some := buffer[:min(len(x), len(buffer))]
		convert(some, x[:len(some)])
		for i, v := range some {
			some[i] = f(v)
		}
		convert(dst, some)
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
func integers(t *tensor.Dense, name string) ([]int, error) {
	switch {
	case t == nil:
		return nil, nil
	case t.Dtype() == tensor.Int64:
		return saturatedAll(elements[int64](t)), nil
	case t.Dtype() == tensor.Int32:
		return saturatedAll(elements[int32](t)), nil
	default:
		return nil, errors.Errorf("input %s has dtype %v, want int64 or int32", name, t.Dtype())
	}
}

func saturatedAll[T int32 | int64](values []T) []int {
	all := make([]int, len(values))
	for i, v := range values {
		all[i] = saturated(int64(v))
	}
	return all
}

// saturated keeps a huge value out of any range, and its sums within an int of 32 bits.
func saturated(v int64) int { return int(min(max(v, -maxElements-1), maxElements+1)) }
