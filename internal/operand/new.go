package operand

import (
	"reflect"
	"slices"

	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/activation/activation/internal/kernel"
)

// New is like [NewTensor], but for a shape without axes it returns a *G.F32 or a *G.F64.
func New(double bool, shape tensor.Shape) G.Value {
	switch {
	case len(shape) > 0:
		return NewTensor(double, shape)
	case double:
		return G.NewF64(0)
	default:
		return G.NewF32(0)
	}
}

// NewTensor is [NewDense] for float64 if double is set, and otherwise for float32.
func NewTensor(double bool, shape tensor.Shape) G.Value { return NewDense(Dtype(double), shape) }

// NewDense returns a row-major tensor of numbers or bools. The caller must write every element, because the memory
// may be reused from an earlier run. Zeroing that memory would take as long as a simple kernel does.
func NewDense(dtype tensor.Dtype, shape tensor.Shape) *tensor.Dense {
	return tensorIn(take(kernel.Size(shape)*int(dtype.Size())), dtype, shape)
}

// templates has a tensor of each float dtype. Copying its header and replacing the shape and the data is
// several times as fast as calling tensor.NewDense.
var templates = map[reflect.Kind]*tensor.Dense{
	reflect.Float32: tensor.NewDense(tensor.Float32, tensor.Shape{1}),
	reflect.Float64: tensor.NewDense(tensor.Float64, tensor.Shape{1}),
}

// tensorIn returns a row-major tensor whose elements are the given memory.
func tensorIn(memory []byte, dtype tensor.Dtype, shape tensor.Shape) *tensor.Dense {
	template := templates[dtype.Kind()]
	if template == nil || len(shape) == 0 {
		return tensor.NewDense(dtype, shape, func(t tensor.Tensor) { t.(*tensor.Dense).Raw = memory })
	}
	t := *template
	t.AP, t.Raw = tensor.MakeAP(slices.Clone(shape), shape.CalcStrides(), 0, tensor.NotTriangle), memory
	return &t
}

// Reshaped returns a tensor of the given shape that aliases v. It succeeds only if v is a contiguous, row-major
// tensor of that size and dtype, with at least two elements.
func Reshaped(v G.Value, dtype tensor.Dtype, shape tensor.Shape) (result G.Value, ok bool) {
	var o Operand
	if o.Set(v) != nil || o.dense == nil || o.strided || o.size < 2 || o.size != kernel.Size(shape) || o.dense.Dtype() != dtype {
		return nil, false
	}
	return tensorIn(o.dense.Raw[:o.bytes()], dtype, shape), true
}
