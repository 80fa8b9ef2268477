package operand

import (
	"reflect"
	"slices"

	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/activation/activation/internal/kernel"
)

// New is [NewTensor], but returns one of Gorgonia's scalars for the empty shape.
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

// NewTensor is [NewDense] for floats.
func NewTensor(double bool, shape tensor.Shape) G.Value { return NewDense(Dtype(double), shape) }

// NewDense returns a tensor of numbers with any contents, so the caller must write every element.
// Zeroing them first would take as long as a simple kernel does.
func NewDense(dtype tensor.Dtype, shape tensor.Shape) *tensor.Dense {
	return tensorIn(take(kernel.Size(shape)*int(dtype.Size())), dtype, shape)
}

// blanks has a tensor for each dtype of floats. To copy one is several times as fast as tensor.NewDense.
var blanks = map[reflect.Kind]*tensor.Dense{
	reflect.Float32: tensor.NewDense(tensor.Float32, tensor.Shape{1}),
	reflect.Float64: tensor.NewDense(tensor.Float64, tensor.Shape{1}),
}

func tensorIn(memory []byte, dtype tensor.Dtype, shape tensor.Shape) *tensor.Dense {
	blank := blanks[dtype.Kind()]
	if blank == nil || len(shape) == 0 {
		return tensor.NewDense(dtype, shape, func(t tensor.Tensor) { t.(*tensor.Dense).Raw = memory })
	}
	t := *blank
	t.AP, t.Raw = tensor.MakeAP(slices.Clone(shape), shape.CalcStrides(), 0, tensor.NotTriangle), memory
	return &t
}

// Reshaped returns a tensor of the given shape in v's own memory, if v is a plain
// tensor of that size and of the given dtype.
func Reshaped(v G.Value, dtype tensor.Dtype, shape tensor.Shape) (result G.Value, ok bool) {
	var o Operand
	if o.Set(v) != nil || o.dense == nil || o.strided || o.size < 2 || o.size != kernel.Size(shape) || o.dense.Dtype() != dtype {
		return nil, false
	}
	return tensorIn(o.dense.Raw[:o.bytes()], dtype, shape), true
}
