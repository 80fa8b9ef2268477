package onnxops

import (
	"slices"

	"github.com/advancedclimatesystems/gonnx/onnx"
	"github.com/pkg/errors"
	"gorgonia.org/tensor"

	"github.com/activation/activation"
	"github.com/activation/activation/internal/kernel"
	"github.com/activation/activation/internal/operand"
)

// This file has the elementwise operators that take integers and bools as well as floats.

// An arithmetic is the set of elementwise loops for one dtype. Its only implementation is the
// generic type loops. The interface lets a run pick the instance from a tensor's dtype.
type arithmetic interface {
	// applyBinary sets y to op(a, b). Both views have y's shape.
	applyBinary(op binaryOp, y *tensor.Dense, a, b operand.View)
	// negate returns −x for a tensor of integers. With onlyNegative, it returns |x|.
	negate(x *tensor.Dense, onlyNegative bool) *tensor.Dense
	cast(x *tensor.Dense, to tensor.Dtype) *tensor.Dense
	hasZero(x *tensor.Dense) bool
}

// arithmetics has the loops for each dtype. A bool is handled as a byte that is 0 or 1.
var arithmetics = map[tensor.Dtype]arithmetic{
	tensor.Float32: loops[float32]{}, tensor.Float64: loops[float64]{}, tensor.Bool: loops[uint8]{},
	tensor.Int8: loops[int8]{}, tensor.Int16: loops[int16]{}, tensor.Int32: loops[int32]{}, tensor.Int64: loops[int64]{},
	tensor.Uint8: loops[uint8]{}, tensor.Uint16: loops[uint16]{}, tensor.Uint32: loops[uint32]{}, tensor.Uint64: loops[uint64]{},
}

// A binaryOp is an elementwise operator of two inputs, which are broadcast to a common shape. The
// order of the constants matters, because the code classifies them by comparison.
type binaryOp int

const (
	opAdd binaryOp = iota
	opSub
	opMul
	opDiv
	opPRelu // for integers only

	// These and all later ones give bools.
	opLess
	opLessOrEqual
	opGreater
	opGreaterOrEqual

	// opEqual takes bools as well as numbers, and the later ones take only bools.
	opEqual
	opAnd
	opOr
	opXor
)

// typing returns the dtypes that op takes and gives.
func (op binaryOp) typing() typing {
	switch {
	case op < opLess:
		return onNumbers
	case op < opEqual:
		return onNumbers.giving(tensor.Bool)
	case op == opEqual:
		return typing{inputs: []dtypeSet{fixedWidthDtypes}, sameDtype: true}.giving(tensor.Bool)
	default:
		return typing{inputs: []dtypeSet{boolDtypes}, sameDtype: true}
	}
}

// applyBinary returns op(a, b) as a new tensor. a and b have the same dtype.
func applyBinary(op binaryOp, a, b *tensor.Dense) (*tensor.Dense, error) {
	own := arithmetics[a.Dtype()]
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
	own.applyBinary(op, y, operand.ViewOf(a).BroadcastTo(shape), operand.ViewOf(b).BroadcastTo(shape))
	return y, nil
}

var floatAbs, floatNeg = activation.Define("Abs", activation.Expr.Abs), activation.Define("Neg", activation.Expr.Neg)

func abs(c call) (*tensor.Dense, error) {
	if isFloat(c.inputs[0]) {
		return do(floatAbs, c.inputs[0])
	}
	return arithmetics[c.inputs[0].Dtype()].negate(c.inputs[0], true), nil
}

func neg(c call) (*tensor.Dense, error) {
	if isFloat(c.inputs[0]) {
		return do(floatNeg, c.inputs[0])
	}
	return arithmetics[c.inputs[0].Dtype()].negate(c.inputs[0], false), nil
}

// not computes Not, as x XOR true.
func not(c call) (*tensor.Dense, error) {
	return applyBinary(opXor, c.inputs[0], tensorOf(tensor.Bool, []uint8{1}))
}

func checkCast(a attributes, _ *onnx.NodeProto) error {
	if to := int32(a.integer("to")); dtypeOf(to).Type == nil {
		return errors.Errorf("cannot cast to dtype %v, which gonnx lacks", onnx.TensorProto_DataType(to))
	}
	return nil
}

func cast(c call) (*tensor.Dense, error) {
	return arithmetics[c.inputs[0].Dtype()].cast(c.inputs[0], castDtype(c.attributes, nil)), nil
}

// loops implements arithmetic for elements of type T.
type loops[T kernel.Number] struct{}

func (loops[T]) applyBinary(op binaryOp, y *tensor.Dense, a, b operand.View) {
	if op < opLess {
		forEachChunk(operand.Memory[T](y), a, b, func(dst, a, b []T) { calculate(op, dst, a, b) })
	} else {
		forEachChunk(operand.Memory[uint8](y), a, b, func(dst []uint8, a, b []T) { compare(op, dst, a, b) })
	}
}

// calculate sets dst[i] to op(a[i], b[i]), for an op whose result is a number. dst may be a or b.
func calculate[T kernel.Number](op binaryOp, dst, a, b []T) {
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

// compare sets dst[i] to op(a[i], b[i]), for an op whose result is a bool.
func compare[T kernel.Number](op binaryOp, dst []uint8, a, b []T) {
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

// bit returns 1 for true and 0 for false. The compiler turns it into code without a branch.
func bit(b bool) uint8 {
	if b {
		return 1
	}
	return 0
}

func (loops[T]) negate(x *tensor.Dense, onlyNegative bool) *tensor.Dense {
	y := rowMajorCopy(x)
	for i, v := range operand.Memory[T](y) {
		if v < 0 || !onlyNegative {
			operand.Memory[T](y)[i] = -v
		}
	}
	return y
}

func (loops[T]) hasZero(x *tensor.Dense) bool { return slices.Contains(elements[T](x), 0) }

func (loops[T]) cast(x *tensor.Dense, to tensor.Dtype) *tensor.Dense {
	y, from := operand.NewDense(to, x.Shape().Clone()), elements[T](x)
	switch to {
	case tensor.Float32:
		kernel.Convert(operand.Memory[float32](y), from)
	case tensor.Float64:
		kernel.Convert(operand.Memory[float64](y), from)
	case tensor.Int8:
		kernel.Convert(operand.Memory[int8](y), from)
	case tensor.Int16:
		kernel.Convert(operand.Memory[int16](y), from)
	case tensor.Int32:
		kernel.Convert(operand.Memory[int32](y), from)
	case tensor.Int64:
		kernel.Convert(operand.Memory[int64](y), from)
	case tensor.Uint8:
		kernel.Convert(operand.Memory[uint8](y), from)
	case tensor.Uint16:
		kernel.Convert(operand.Memory[uint16](y), from)
	case tensor.Uint32:
		kernel.Convert(operand.Memory[uint32](y), from)
	case tensor.Uint64:
		kernel.Convert(operand.Memory[uint64](y), from)
	default:
		for i, v := range from {
			y.Raw[i] = bit(v != 0)
		}
	}
	return y
}
