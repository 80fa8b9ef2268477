package onnxops

import (
	"slices"

	"github.com/pkg/errors"
	"gorgonia.org/tensor"

	"github.com/activation/activation/internal/operand"
)

// A strided is some elements of a tensor's memory: for each index of its shape, the one
// at offset + Σ index·stride. Slices, transposes and broadcasts only change those numbers.
type strided struct {
	of             *tensor.Dense
	offset         int
	shape, strides []int
}

// maxElements is the most in a result. It stops a small file from asking for all the memory.
const maxElements = 1 << 30

func size(shape []int) int {
	size := 1
	for _, n := range shape {
		size *= n
	}
	return size
}

func checkSize(shape []int) error {
	count := 1.0 // an int could overflow
	for _, n := range shape {
		if n < 0 {
			return errors.Errorf("the result would have shape %v, with a negative length", shape)
		}
		count *= float64(max(n, 1))
	}
	if count > maxElements {
		return errors.Errorf("the result would have shape %v, want at most %d elements", shape, maxElements)
	}
	return nil
}

func resolveAxis(axis int, shape []int) (int, error) {
	if axis < -len(shape) || axis >= len(shape) {
		return 0, errors.Errorf("axis %d is out of range for an input of shape %v", axis, tensor.Shape(shape))
	}
	return (axis + len(shape)) % len(shape), nil
}

func stridedOf(t *tensor.Dense) strided {
	s := strided{of: t, shape: t.Shape(), strides: make([]int, len(t.Shape()))}
	for axis, n := range s.shape {
		if n > 1 { // a matrix that is shaped like a vector may have a single stride
			s.strides[axis] = t.Strides()[min(axis, len(t.Strides())-1)]
		}
	}
	return s
}

// part keeps count indexes of an axis, which are step apart from start.
func (s strided) part(axis, start, count, step int) strided {
	s.shape, s.strides = slices.Clone(s.shape), slices.Clone(s.strides)
	s.offset += start * s.strides[axis]
	s.shape[axis], s.strides[axis] = count, step*s.strides[axis]
	return s
}

// broadcast repeats s to a shape that its own broadcasts to.
func (s strided) broadcast(shape []int) strided {
	if len(shape) > len(s.shape) {
		s.strides = append(make([]int, len(shape)-len(s.shape), len(shape)), s.strides...)
	}
	s.shape = shape
	return s
}

// commonShape is that of ONNX's multidirectional broadcasting.
func commonShape(shapes ...[]int) (common []int, err error) {
	for _, shape := range shapes {
		if more := len(shape) - len(common); more > 0 {
			common = append(append(make([]int, 0, len(shape)), shape[:more]...), common...)
		}
		for axis, n := range shape {
			switch length := &common[len(common)-len(shape)+axis]; {
			case *length == 1:
				*length = n
			case n != 1 && n != *length:
				return nil, errors.Errorf("the shapes %v do not broadcast", shapes)
			}
		}
	}
	return common, checkSize(common)
}

// broadcastsTo reports whether a shape can be repeated to another, which stays as it is.
func broadcastsTo(shape, to []int) bool {
	common, err := commonShape(to, shape)
	return err == nil && slices.Equal(common, to)
}

// dense returns a new tensor of s's elements, in row-major order.
func (s strided) dense() *tensor.Dense { return s.reshaped(s.shape...) }

// reshaped is dense, with another shape of the same size.
func (s strided) reshaped(shape ...int) *tensor.Dense {
	result := operand.NewDense(s.of.Dtype(), slices.Clone(shape))
	switch width := int(s.of.Dtype().Size()); width {
	case 4:
		copyOut(memory[uint32](result), s)
	case 8:
		copyOut(memory[uint64](result), s)
	case 1:
		copyOut(result.Raw, s)
	default: // the bytes of an element are one more axis
		bytes := strided{of: s.of, offset: s.offset * width, shape: append(slices.Clone(s.shape), width)}
		for _, stride := range s.strides {
			bytes.strides = append(bytes.strides, stride*width)
		}
		bytes.strides = append(bytes.strides, 1)
		copyOut(result.Raw, bytes)
	}
	return result
}

func copyOut[T numeric](dst []T, s strided) {
	from := memory[T](s.of)
	eachRow(s, s, func(first, n int, r, _ row) { read(dst[first:][:n], from, r) })
}

// plain returns a row-major copy of t.
func plain(t *tensor.Dense) *tensor.Dense { return stridedOf(t).dense() }

// rowMajor is plain, but returns t itself if that will do.
func rowMajor(t *tensor.Dense) *tensor.Dense {
	s, want := stridedOf(t), 1
	for axis := len(s.shape) - 1; axis >= 0; axis-- {
		if s.shape[axis] > 1 && s.strides[axis] != want {
			return s.dense()
		}
		want *= s.shape[axis]
	}
	return t
}

// A row is some elements of a tensor's memory, which are step apart.
type row struct{ at, step int }

func read[T numeric](dst, from []T, r row) {
	if r.step == 1 {
		copy(dst, from[r.at:])
		return
	}
	for i := range dst {
		dst[i] = from[r.at+i*r.step]
	}
}

// eachRow visits the longest rows that two strideds of one shape both have, with the elements before each.
func eachRow(a, b strided, visit func(first, n int, a, b row)) {
	outer, n, stepA, stepB := len(a.shape), 1, 1, 1
	for ; outer > 0; outer-- {
		if n == 1 {
			stepA, stepB = a.strides[outer-1], b.strides[outer-1]
		}
		if a.shape[outer-1] > 1 && (a.strides[outer-1] != n*stepA || b.strides[outer-1] != n*stepB) {
			break
		}
		n *= a.shape[outer-1]
	}
	first := 0
	var descend func(axis, atA, atB int)
	descend = func(axis, atA, atB int) {
		if axis == outer {
			visit(first, n, row{at: atA, step: stepA}, row{at: atB, step: stepB})
			first += n
			return
		}
		for i := 0; i < a.shape[axis]; i++ {
			descend(axis+1, atA+i*a.strides[axis], atB+i*b.strides[axis])
		}
	}
	if size(a.shape) > 0 {
		descend(0, a.offset, b.offset)
	}
}

// inPairs gives a loop like stretches of dst, which is row-major, and of two strideds of its shape.
func inPairs[R, T numeric](dst []R, a, b strided, loop func(dst []R, a, b []T)) {
	const most = 1024
	var buffers [2][]T
	var holds [2]row
	stretch := func(i int, from *tensor.Dense, r row, done, n int) []T {
		if r.at += done * r.step; r.step == 1 {
			return memory[T](from)[r.at:][:n]
		}
		if holds[i] != r || len(buffers[i]) < n {
			buffers[i], holds[i] = slices.Grow(buffers[i][:0], n)[:n], r
			read(buffers[i], memory[T](from), r)
		}
		return buffers[i][:n]
	}
	eachRow(a, b, func(first, length int, ra, rb row) {
		for done := 0; done < length; done += most {
			n := min(length-done, most)
			loop(dst[first+done:][:n], stretch(0, a.of, ra, done, n), stretch(1, b.of, rb, done, n))
		}
	})
}
