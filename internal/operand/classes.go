package operand

import (
	"strconv"
	"unsafe"

	"github.com/pkg/errors"
	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/activation/activation/internal/kernel"
)

// This file has the operands that are not floats: the integer class labels of a loss, and bool masks.

// ClassDtypes lists the dtypes that classes may have, for errors.
const ClassDtypes = "int, int32, int64 or uint8"

// IsClass reports whether dt is a dtype that classes may have.
func IsClass(dt tensor.Dtype) bool {
	return dt == tensor.Int || dt == tensor.Int32 || dt == tensor.Int64 || dt == tensor.Uint8
}

// SetClasses is [Operand.Set] for a value that holds integers.
func (o *Operand) SetClasses(v G.Value) error {
	switch v := v.(type) {
	case *tensor.Dense:
		if v == nil {
			break
		}
		if !IsClass(v.Dtype()) {
			return errors.Errorf("has dtype %v, want %s", v.Dtype(), ClassDtypes)
		}
		o.Double, o.isBytes = v.Dtype().Size() == 8, v.Dtype().Size() == 1
		return o.setDense(v)
	case *G.I:
		o.base, o.Double = unsafe.Pointer(v), strconv.IntSize == 64
	case *G.I32:
		o.base = unsafe.Pointer(v)
	case *G.I64:
		o.base, o.Double = unsafe.Pointer(v), true
	case *G.U8:
		o.base, o.isBytes = unsafe.Pointer(v), true
	case nil:
	default:
		return errors.Errorf("is a %T, want a scalar or a *tensor.Dense of %s", v, ClassDtypes)
	}
	return o.setScalar()
}

// Classes returns the integers in row-major order. The operand must come from [Operand.SetClasses].
func (o *Operand) Classes() kernel.Classes {
	switch {
	case o.isBytes:
		return kernel.Classes{Bytes: inOrder[uint8](o)}
	case o.Double:
		return kernel.Classes{Wide: inOrder[int64](o)}
	default:
		return kernel.Classes{Narrow: inOrder[int32](o)}
	}
}

// CheckMaskDtype returns an error unless dt is bool.
func CheckMaskDtype(dt tensor.Dtype) error {
	if dt != tensor.Bool {
		return errors.Errorf("has dtype %v, want bool, with true for a place that is kept", dt)
	}
	return nil
}

// SetMask is [Operand.Set] for a value that holds bools.
func (o *Operand) SetMask(v G.Value) error {
	o.isBytes = true
	switch v := v.(type) {
	case *tensor.Dense:
		if v == nil {
			break
		}
		if err := CheckMaskDtype(v.Dtype()); err != nil {
			return err
		}
		return o.setDense(v)
	case *G.B:
		o.base = unsafe.Pointer(v)
	case nil:
	default:
		return errors.Errorf("is a %T, want a bool scalar or *tensor.Dense", v)
	}
	return o.setScalar()
}

// Bools returns the elements in row-major order, as 0 and 1. The operand must come from [Operand.SetMask].
func (o *Operand) Bools() []byte { return inOrder[uint8](o) }
