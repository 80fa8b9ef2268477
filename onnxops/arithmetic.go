package onnxops

import (
	"slices"

	"github.com/advancedclimatesystems/gonnx/onnx"
	"github.com/pkg/errors"
	"gorgonia.org/tensor"

	"github.com/activation/activation"
	"github.com/activation/activation/internal/operand"
)

// This file has the elementwise operators that take integers and bools as well as floats.

// An arithmetic has the loops for one dtype.
type arithmetic interface {
	pair(op pairOp, y *tensor.Dense, a, b strided)
	abs(x *tensor.Dense) *tensor.Dense // of integers
	cast(x *tensor.Dense, to tensor.Dtype) *tensor.Dense
	hasZero(x *tensor.Dense) bool
}

var arithmetics = map[tensor.Dtype]arithmetic{
	tensor.Float32: loops[float32]{}, tensor.Float64: loops[float64]{}, tensor.Bool: loops[uint8]{},
	tensor.Int8: loops[int8]{}, tensor.Int16: loops[int16]{}, tensor.Int32: loops[int32]{}, tensor.Int64: loops[int64]{},
	tensor.Uint8: loops[uint8]{}, tensor.Uint16: loops[uint16]{}, tensor.Uint32: loops[uint32]{}, tensor.Uint64: loops[uint64]{},
}

// arithmeticOf returns the loops for an input, which may hold numbers, bools or either.
func arithmeticOf(x *tensor.Dense, numbers, bools bool) (arithmetic, error) {
	switch found, isBool := arithmetics[x.Dtype()], x.Dtype() == tensor.Bool; {
	case !numbers && !isBool:
		return nil, errors.Errorf("the input has dtype %v, want bool", x.Dtype())
	case found == nil || isBool && !bools:
		return nil, errors.Errorf("the input has dtype %v, want floats, or integers of a stated width", x.Dtype())
	default:
		return found, nil
	}
}

// A pairOp is an operator of two inputs, which broadcast.
type pairOp int

const (
	opAdd pairOp = iota
	opSub
	opMul
	opDiv
	opLeak // PRelu

	// From here on, the result is a bool.
	opLess
	opLessOrEqual
	opGreater
	opGreaterOrEqual

	// From here on the inputs may be bools, and after opEqual they must.
	opEqual
	opAnd
	opOr
	opXor
)

func pair(op pairOp, a, b *tensor.Dense) (*tensor.Dense, error) {
	own, err := arithmeticOf(a, op <= opEqual, op >= opEqual)
	if err != nil {
		return nil, err
	}
	shape, err := commonShape(a.Shape(), b.Shape())
	if err != nil {
		return nil, err
	}
	if op == opDiv && !isFloat(b) && own.hasZero(b) {
		return nil, errors.New("an integer is divided by 0")
	}
	dtype := a.Dtype()
	if op >= opLess {
		dtype = tensor.Bool
	}
	y := operand.NewDense(dtype, shape)
	own.pair(op, y, stridedOf(a).broadcast(shape), stridedOf(b).broadcast(shape))
	return y, nil
}

var floatAbs = activation.Define("Abs", activation.Expr.Abs)

func abs(c call) (*tensor.Dense, error) {
	if isFloat(c.inputs[0]) {
		return do(floatAbs, c.inputs[0])
	}
	own, err := arithmeticOf(c.inputs[0], true, false)
	if err != nil {
		return nil, err
	}
	return own.abs(c.inputs[0]), nil
}

func not(c call) (*tensor.Dense, error) {
	return pair(opXor, c.inputs[0], tensorOf(tensor.Bool, []uint8{1}))
}

func checkCast(a attributes, _ *onnx.NodeProto) error {
	if to := int32(a.integer("to")); dtypeOf(to).Type == nil {
		return errors.Errorf("cannot cast to dtype %v, which gonnx lacks", onnx.TensorProto_DataType(to))
	}
	return nil
}

func cast(c call) (*tensor.Dense, error) {
	own, err := arithmeticOf(c.inputs[0], true, true)
	if err != nil {
		return nil, err
	}
	return own.cast(c.inputs[0], dtypeOf(int32(c.integer("to")))), nil
}

type loops[T numeric] struct{}

func (loops[T]) pair(op pairOp, y *tensor.Dense, a, b strided) {
	if op < opLess {
		inPairs(memory[T](y), a, b, func(dst, a, b []T) { calculate(op, dst, a, b) })
	} else {
		inPairs(memory[uint8](y), a, b, func(dst []uint8, a, b []T) { compare(op, dst, a, b) })
	}
}

func calculate[T numeric](op pairOp, dst, a, b []T) {
	a, b = a[:len(dst)], b[:len(dst)]
	switch op {
	case opAdd:
		for i := range dst {
			dst[i] = a[i] + b[i]
		}
	case opSub:
		for i := range dst {
			dst[i] = a[i] - b[i]
		}
	case opMul:
		for i := range dst {
			dst[i] = a[i] * b[i]
		}
	case opDiv:
		for i := range dst {
			dst[i] = a[i] / b[i]
		}
	default:
		for i := range dst {
			dst[i] = max(a[i], 0) + min(a[i], 0)*b[i]
		}
	}
}

func compare[T numeric](op pairOp, dst []uint8, a, b []T) {
	if a, b = a[:len(dst)], b[:len(dst)]; op == opGreater || op == opGreaterOrEqual {
		a, b = b, a
	}
	switch op {
	case opLess, opGreater:
		for i := range dst {
			dst[i] = bit(a[i] < b[i])
		}
	case opLessOrEqual, opGreaterOrEqual:
		for i := range dst {
			dst[i] = bit(a[i] <= b[i])
		}
	case opAnd:
		for i := range dst {
			dst[i] = uint8(a[i]) & uint8(b[i])
		}
	case opOr:
		for i := range dst {
			dst[i] = uint8(a[i]) | uint8(b[i])
		}
	default:
		for i := range dst {
			dst[i] = bit(a[i] == b[i]) ^ bit(op == opXor)
		}
	}
}

// bit compiles to no branch.
func bit(b bool) uint8 {
	if b {
		return 1
	}
	return 0
}

func (loops[T]) abs(x *tensor.Dense) *tensor.Dense {
	y := plain(x)
	for i, v := range memory[T](y) {
		if v < 0 {
			memory[T](y)[i] = -v
		}
	}
	return y
}

func (loops[T]) hasZero(x *tensor.Dense) bool { return slices.Contains(elements[T](x), 0) }

func (loops[T]) cast(x *tensor.Dense, to tensor.Dtype) *tensor.Dense {
	y, from := operand.NewDense(to, x.Shape().Clone()), elements[T](x)
	switch to {
	case tensor.Float32:
		convert(memory[float32](y), from)
	case tensor.Float64:
		convert(memory[float64](y), from)
	case tensor.Int8:
		convert(memory[int8](y), from)
	case tensor.Int16:
		convert(memory[int16](y), from)
	case tensor.Int32:
		convert(memory[int32](y), from)
	case tensor.Int64:
		convert(memory[int64](y), from)
	case tensor.Uint8:
		convert(memory[uint8](y), from)
	case tensor.Uint16:
		convert(memory[uint16](y), from)
	case tensor.Uint32:
		convert(memory[uint32](y), from)
	case tensor.Uint64:
		convert(memory[uint64](y), from)
	default:
		for i, v := range from {
			y.Raw[i] = bit(v != 0)
		}
	}
	return y
}

func convert[D, T numeric](dst []D, from []T) {
	for i, v := range from {
		dst[i] = D(v)
	}
}
