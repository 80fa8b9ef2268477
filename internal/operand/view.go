package operand

import (
	"slices"
	"unsafe"

	"gorgonia.org/tensor"

	"github.com/activation/activation/internal/kernel"
)

// A View selects elements of a tensor's memory by an offset and strides. The tensor may have any dtype but string.
type View struct {
	Of    *tensor.Dense
	Shape []int
	kernel.Layout
}

// ViewOf returns the view of all of t's elements.
func ViewOf(t *tensor.Dense) View {
	v := View{Of: t, Shape: t.Shape(), Layout: kernel.Layout{Strides: make([]int, len(t.Shape()))}}
	for axis, n := range v.Shape {
		if n > 1 {
			v.Strides[axis] = stride(t.Strides(), v.Shape, axis)
		}
	}
	return v
}

// IsRowMajor reports whether t's elements are contiguous and in row-major order. It goes by the strides,
// because a tensor's flags are wrong for some views.
func IsRowMajor(t *tensor.Dense) bool {
	shape, want := t.Shape(), 1
	for axis := len(shape) - 1; axis >= 0; axis-- {
		if shape[axis] > 1 && stride(t.Strides(), shape, axis) != want {
			return false
		}
		want *= shape[axis]
	}
	return true
}

// Fits reports whether v's strides are positive, and all of its elements lie within the tensor's memory.
func (v View) Fits() bool {
	last := v.Offset
	for axis, n := range v.Shape {
		if n > 1 && v.Strides[axis] < 1 {
			return false
		}
		last += (n - 1) * v.Strides[axis]
	}
	return (last+1)*int(v.Of.Dtype().Size()) <= len(v.Of.Raw)
}

// Part slices v along an axis. It keeps count indexes: start, start+step, and so on.
func (v View) Part(axis, start, count, step int) View {
	v.Shape, v.Strides = slices.Clone(v.Shape), slices.Clone(v.Strides)
	v.Offset += start * v.Strides[axis]
	v.Shape[axis], v.Strides[axis] = count, step*v.Strides[axis]
	return v
}

// BroadcastTo returns a view that repeats v to fill a larger shape. v's shape must broadcast to that shape.
func (v View) BroadcastTo(shape []int) View {
	return View{Of: v.Of, Shape: shape, Layout: v.Broadcast(len(shape))}
}

// Copy returns a new tensor of v's elements, in row-major order.
func (v View) Copy() *tensor.Dense { return v.CopyAs(v.Shape...) }

// CopyAs is like [View.Copy], but gives the result another shape of the same size.
func (v View) CopyAs(shape ...int) *tensor.Dense {
	result := NewDense(v.Of.Dtype(), slices.Clone(shape))
	switch width := int(v.Of.Dtype().Size()); width {
	case 4:
		copyView[float32](result, v)
	case 8:
		copyView[float64](result, v)
	default: // treat the bytes of each element as one more axis
		bytes := View{Of: v.Of, Shape: append(slices.Clone(v.Shape), width), Layout: kernel.Layout{Offset: v.Offset * width}}
		for _, stride := range v.Strides {
			bytes.Strides = append(bytes.Strides, stride*width)
		}
		bytes.Strides = append(bytes.Strides, 1)
		copyView[uint8](result, bytes)
	}
	return result
}

func copyView[T kernel.Number](dst *tensor.Dense, v View) {
	kernel.Copy(v.Shape, Memory[T](dst), kernel.RowMajor(v.Shape), Memory[T](v.Of), v.Layout)
}

// Memory returns all of t's memory as a slice of T, without a copy. T must be as wide as t's dtype.
// A bool reads as the byte 0 or 1.
func Memory[T kernel.Number](t *tensor.Dense) []T {
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(t.Raw))), len(t.Raw)/int(unsafe.Sizeof(T(0))))
}
