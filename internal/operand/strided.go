package operand

import (
	"unsafe"

	"github.com/activation/activation/internal/kernel"
)

// Gather returns a copy of o's elements as T, in row-major order.
func Gather[T kernel.Float](o *Operand) []T {
	dst := make([]T, o.size)
	if o.Double {
		gather(dst, memory[float64](o), o)
	} else {
		gather(dst, memory[float32](o), o)
	}
	return dst
}

func gather[T, S element](dst []T, src []S, o *Operand) {
	o.walk(func(first, at, n, distance int) {
		row := dst[first : first+n]
		for i := range row {
			row[i] = T(src[at+i*distance])
		}
	})
}

// Scatter sets o's elements to src, and leaves any gaps between them alone.
// T is o's dtype.
func Scatter[T kernel.Float](o *Operand, src []T) {
	dst := memory[T](o)
	o.walk(func(first, at, n, distance int) {
		for i, v := range src[first : first+n] {
			dst[at+i*distance] = v
		}
	})
}

// Rows returns the width and the pitch of a view of some columns: rows without
// gaps, which start equally far apart. The pitch of any other operand is 0.
func (o *Operand) Rows() (width, pitch int) {
	if !o.strided {
		return o.size, 0
	}
	shape, strides, rows := o.Shape(), o.dense.Strides(), 1
	width = 1
	for axis := len(shape) - 1; axis >= 0; axis-- {
		n, distance := shape[axis], stride(strides, shape, axis)
		switch {
		case n == 1:
		case pitch == 0 && distance == width:
			width *= n
		case pitch == 0 && distance > width:
			pitch, rows = distance, n
		case pitch != 0 && distance == pitch*rows:
			rows *= n
		default:
			return 0, 0
		}
	}
	return width, pitch
}

// InRows returns o's own memory, if that is its elements as T in rows of the given width.
func InRows[T kernel.Float](o *Operand, width int) (v kernel.View[T], ok bool) {
	if own, pitch := o.Rows(); pitch != 0 && own == width && holds[T](o) {
		return kernel.View[T]{Data: memory[T](o), Pitch: pitch}, true
	}
	return v, false
}

// walk calls visit for each row of o: the n elements from number first on, which
// lie distance apart in memory from offset at.
func (o *Operand) walk(visit func(first, at, n, distance int)) {
	if !o.strided {
		visit(0, 0, o.size, 1)
		return
	}
	shape := o.Shape()
	last := len(shape) - 1
	for shape[last] == 1 {
		last--
	}
	first := 0
	var descend func(axis, at int)
	descend = func(axis, at int) {
		n, distance := shape[axis], stride(o.dense.Strides(), shape, axis)
		if axis == last {
			visit(first, at, n, distance)
			first += n
			return
		}
		for i := 0; i < n; i++ {
			descend(axis+1, at+i*distance)
		}
	}
	descend(0, 0)
}

// Clear sets a float operand's elements to 0.
func (o *Operand) Clear() {
	bytes, width := unsafe.Slice((*byte)(o.base), o.bytes()), o.elementBytes()
	o.walk(func(_, at, n, distance int) {
		if distance == 1 {
			clear(bytes[at*width:][:n*width])
			return
		}
		for i := 0; i < n; i++ {
			clear(bytes[(at+i*distance)*width:][:width])
		}
	})
}
