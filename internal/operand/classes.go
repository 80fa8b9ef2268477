package operand

import (
	"strconv"
	"unsafe"

	"github.com/pkg/errors"
	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/activation/activation/internal/kernel"
)

// IsClass reports whether dt is a dtype that classes may have.
func IsClass(dt tensor.Dtype) bool {
	return dt.Type == tensor.Int.Type || dt.Type == tensor.Int32.Type || dt.Type == tensor.Int64.Type
}

// SetClasses is [Operand.Set] for a value that holds integers.
func (o *Operand) SetClasses(v G.Value) error {
	switch v := v.(type) {
	case *tensor.Dense:
		if v == nil {
			break
		}
		if !IsClass(v.Dtype()) {
			return errors.Errorf("has dtype %v, want int, int32 or int64", v.Dtype())
		}
		o.Double = v.Dtype().Size() == 8
		return o.setDense(v)
	case *G.I:
		o.base, o.Double = unsafe.Pointer(v), strconv.IntSize == 64
	case *G.I32:
		o.base = unsafe.Pointer(v)
	case *G.I64:
		o.base, o.Double = unsafe.Pointer(v), true
	case nil:
	default:
		return errors.Errorf("is a %T, want an int, int32 or int64 scalar or *tensor.Dense", v)
	}
	return o.setScalar()
}

// Classes returns the integers of an operand from SetClasses.
func (o *Operand) Classes() kernel.Classes {
	if o.Double {
		return kernel.Classes{Wide: integers[int64](o)}
	}
	return kernel.Classes{Narrow: integers[int32](o)}
}

func integers[T int32 | int64](o *Operand) []T {
	if !o.strided {
		return memory[T](o)
	}
	all := make([]T, o.size)
	gather(all, memory[T](o), o)
	return all
}
