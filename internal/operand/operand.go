// Package operand turns Gorgonia's values, in any layout, into Go slices and back. It also allocates
// the tensors for results, and holds the memory that a subgraph reuses. It knows about strides, but about no op.
//
// An [Operand] is an op's input or output whose dtype and strides have been checked. A [View] selects
// elements of a tensor by strides, in order to copy them.
//
// The errors of this package are sentence fragments such as "is nil", so that the caller can put the
// value's name in front.
package operand

import (
	"unsafe"

	"github.com/pkg/errors"
	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/activation/activation/internal/kernel"
	"github.com/activation/activation/internal/simd"
)

// An Operand is a scalar, a tensor or a slice that has been checked, so that its memory is safe to index.
type Operand struct {
	dense   *tensor.Dense  // nil for a slice, and for a scalar such as *G.F32
	base    unsafe.Pointer // the first element
	size    int            // the number of elements
	extent  int            // the length of the memory from the first element to the last, in elements, gaps included
	strided bool           // the elements have gaps, or are not in row-major order
	Double  bool           // the elements have 64 bits
	isBytes bool           // the elements have 8 bits; if neither this nor Double is set, they have 32
}

// Set checks that v is a float scalar or a dense float tensor, and makes o describe it. o must be the zero Operand.
func (o *Operand) Set(v G.Value) error {
	if t, ok := v.(*tensor.Dense); ok && t != nil {
		double, err := CheckFloat(t.Dtype())
		if err != nil {
			return err
		}
		o.Double = double
		return o.setDense(t)
	}
	switch v := v.(type) {
	case *G.F32:
		o.base = unsafe.Pointer(v)
	case *G.F64:
		o.base, o.Double = unsafe.Pointer(v), true
	case nil, *tensor.Dense:
	case *tensor.CS:
		return errors.New("is sparse, want a dense tensor")
	default:
		return errors.Errorf("is a %T, want a float32 or float64 scalar or *tensor.Dense", v)
	}
	return o.setScalar()
}

// SetSlice is [Operand.Set] for a slice, which has no shape.
func SetSlice[T kernel.Float](o *Operand, s []T) {
	o.base, o.size, o.extent, o.Double = unsafe.Pointer(unsafe.SliceData(s)), len(s), len(s), simd.IsDouble[T]()
}

// Reset makes o the zero Operand.
func (o *Operand) Reset() { *o = Operand{} }

// setScalar finishes an operand of one element. The caller leaves o.base nil for any kind of nil value.
func (o *Operand) setScalar() error {
	if o.base == nil {
		return errors.New("is nil")
	}
	o.size, o.extent = 1, 1
	return nil
}

// CheckFloat reports whether dt is float64. It returns an error unless dt is float32 or float64.
func CheckFloat(dt tensor.Dtype) (double bool, err error) {
	switch dt.Type {
	case tensor.Float32.Type:
		return false, nil
	case tensor.Float64.Type:
		return true, nil
	case nil:
		return false, errors.New("has no dtype, want float32 or float64")
	default:
		return false, errors.Errorf("has dtype %v, want float32 or float64", dt)
	}
}

// setDense works out the size and the layout of t, and checks that all of its elements lie within its data.
func (o *Operand) setDense(t *tensor.Dense) error {
	if len(t.Mask()) > 0 { // IsMasked is also true of every empty tensor
		return errors.New("is masked, want a tensor without a mask")
	}
	if !t.IsNativelyAccessible() {
		return errors.New("is not in the CPU's memory")
	}

	// Work out the layout from the strides. The tensor's flags, such as RequiresIterator, are wrong for some views.
	o.dense, o.base = t, unsafe.Pointer(unsafe.SliceData(t.Raw))
	shape, strides := t.Shape(), t.Strides()
	size, extent := 1, 1
	for axis := len(shape) - 1; axis >= 0; axis-- {
		n := shape[axis]
		if n == 0 {
			o.strided = false
			return nil
		}
		if n == 1 {
			continue
		}
		distance := stride(strides, shape, axis)
		if distance < 1 || n < 0 {
			return errors.Errorf("has strides %v, which do not fit its shape %v", strides, shape)
		}
		if distance != size {
			o.strided = true
		}
		extent += (n - 1) * distance
		size *= n
	}
	o.size, o.extent = size, extent
	if o.bytes() > len(t.Raw) {
		return errors.Errorf("has too little data for its shape %v and strides %v", shape, strides)
	}
	return nil
}

// stride returns the stride of an axis that is longer than 1, or 0 if the strides do not fit the shape.
// Gorgonia may give a matrix of shape (n, 1) or (1, n) just one stride, which is for its long axis.
func stride(strides []int, shape tensor.Shape, axis int) int {
	switch {
	case len(strides) == len(shape):
		return strides[axis]
	case len(strides) == 1 && shape.IsVectorLike():
		return strides[0]
	default:
		return 0
	}
}

func (o *Operand) elementBytes() int {
	switch {
	case o.Double:
		return 8
	case o.isBytes:
		return 1
	default:
		return 4
	}
}

// bytes returns the length in bytes of o's memory, gaps included.
func (o *Operand) bytes() int { return o.extent * o.elementBytes() }

// Shape returns the tensor's own shape, not a copy. It is nil for a scalar or a slice.
func (o *Operand) Shape() tensor.Shape {
	if o.dense == nil {
		return nil
	}
	return o.dense.Shape()
}

// Strided reports whether the elements have gaps, or are not in row-major order.
func (o *Operand) Strided() bool { return o.strided }

// Size returns the number of elements.
func (o *Operand) Size() int { return o.size }

// Dtype returns tensor.Float64 if double is set, and otherwise tensor.Float32.
func Dtype(double bool) tensor.Dtype {
	if double {
		return tensor.Float64
	}
	return tensor.Float32
}

// IsTensor reports whether o is a tensor, even one without axes, and not a scalar such as *G.F32.
func (o *Operand) IsTensor() bool { return o.dense != nil }

// Overlaps reports whether o and p may alias. If it cannot tell, it returns true.
func (o *Operand) Overlaps(p *Operand) bool {
	a, b := uintptr(o.base), uintptr(p.base)
	if a >= b+uintptr(p.bytes()) || b >= a+uintptr(o.bytes()) {
		return false
	}
	if a > b {
		o, p, a, b = p, o, b, a
	}
	// Two ranges of columns of one matrix interleave in memory, yet may have no element in common.
	// column is where the rows of p start, counted from where the rows of o do.
	width, pitch := o.Rows()
	otherWidth, otherPitch := p.Rows()
	if pitch == 0 || pitch != otherPitch || o.Double != p.Double || int(b-a)%o.elementBytes() != 0 {
		return true
	}
	column := int(b-a) / o.elementBytes() % pitch
	return column < width || column+otherWidth > pitch
}

// Coincides reports whether o and p are the same elements in memory, in the same order.
func (o *Operand) Coincides(p *Operand) bool {
	if o.base != p.base || o.size != p.size || o.Double != p.Double || o.strided != p.strided {
		return false
	}
	width, pitch := o.Rows()
	otherWidth, otherPitch := p.Rows()
	return !o.strided || pitch != 0 && pitch == otherPitch && width == otherWidth
}

// memory returns o's memory from its first element to its last, gaps included. T must be o's dtype.
func memory[T kernel.Number](o *Operand) []T { return unsafe.Slice((*T)(o.base), o.extent) }

// holds reports whether T is the dtype of o.
func holds[T kernel.Float](o *Operand) bool { return o.Double == simd.IsDouble[T]() }

// Plain returns o's elements without copying them, if they are contiguous, row-major and of type T.
func Plain[T kernel.Float](o *Operand) (elements []T, ok bool) {
	if o.strided || !holds[T](o) {
		return nil, false
	}
	return memory[T](o), true
}

// Elements returns o's elements as T, in row-major order. It copies them only if it must.
func Elements[T kernel.Float](o *Operand) []T {
	if elements, ok := Plain[T](o); ok {
		return elements
	}
	return Gather[T](o)
}
