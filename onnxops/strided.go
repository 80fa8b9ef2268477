package onnxops

import (
	"slices"

	"github.com/pkg/errors"
	"gorgonia.org/tensor"
)

// A strided is some elements of a tensor's memory: for each index of its shape, the one
// at offset + Σ index·stride. Slices, transposes and broadcasts only change those numbers.
// It works on bytes, and so on any dtype.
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

// stridedOf takes a tensor that has passed checkInput.
func stridedOf(t tensor.Tensor) strided {
	s := strided{of: t.(*tensor.Dense), shape: slices.Clone(t.Shape()), strides: make([]int, len(t.Shape()))}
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
	s.strides = append(make([]int, len(shape)-len(s.shape)), s.strides...)
	s.shape = shape
	return s
}

// transposed and at are for a matrix.
func (s strided) transposed() strided {
	s.shape, s.strides = []int{s.shape[1], s.shape[0]}, []int{s.strides[1], s.strides[0]}
	return s
}

func (s strided) at(row, column int) int { return s.offset + row*s.strides[0] + column*s.strides[1] }

// commonShape is that of ONNX's multidirectional broadcasting.
func commonShape(shapes ...[]int) (common []int, err error) {
	for _, shape := range shapes {
		for len(common) < len(shape) {
			common = slices.Insert(common, 0, 1)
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

func commonShapeOf(tensors []tensor.Tensor) ([]int, error) {
	shapes := make([][]int, len(tensors))
	for i, t := range tensors {
		shapes[i] = t.Shape()
	}
	return commonShape(shapes...)
}

// broadcastAll returns copies of the tensors, in their common shape.
func broadcastAll(tensors []tensor.Tensor) ([]*tensor.Dense, error) {
	shape, err := commonShapeOf(tensors)
	if err != nil {
		return nil, err
	}
	all := make([]*tensor.Dense, len(tensors))
	for i, t := range tensors {
		all[i] = stridedOf(t).broadcast(shape).dense()
	}
	return all, nil
}

// dense returns a new tensor of s's elements, in row-major order.
func (s strided) dense() *tensor.Dense { return s.reshaped(s.shape...) }

// reshaped is dense, with another shape of the same size.
func (s strided) reshaped(shape ...int) *tensor.Dense {
	result := tensor.NewDense(s.of.Dtype(), slices.Clone(shape))
	s.eachRun(func(first int, run []byte) { copy(result.Raw[first:], run) })
	return result
}

// fill sets s's elements to those of a row-major tensor of the same size.
func (s strided) fill(from *tensor.Dense) {
	s.eachRun(func(first int, run []byte) { copy(run, from.Raw[first:]) })
}

// eachRun visits the stretches of memory that s is made of, with the bytes before each.
func (s strided) eachRun(visit func(first int, run []byte)) {
	width, outer, run := int(s.of.Dtype().Size()), len(s.shape), 1
	for outer > 0 && (s.shape[outer-1] == 1 || s.strides[outer-1] == run) {
		outer--
		run *= s.shape[outer]
	}
	first := 0
	var descend func(axis, at int)
	descend = func(axis, at int) {
		if axis == outer {
			visit(first, s.of.Raw[at*width:][:run*width])
			first += run * width
			return
		}
		for i := 0; i < s.shape[axis]; i++ {
			descend(axis+1, at+i*s.strides[axis])
		}
	}
	if size(s.shape) > 0 {
		descend(0, s.offset)
	}
}

// plain returns a row-major copy of t.
func plain(t tensor.Tensor) *tensor.Dense { return stridedOf(t).dense() }

// integers returns the elements of an input that holds indexes or lengths, and nil for
// one that is left out.
func integers(t tensor.Tensor, name string) (values []int, err error) {
	switch {
	case t == nil:
		return nil, nil
	case t.Dtype() != tensor.Int64 && t.Dtype() != tensor.Int32:
		return nil, errors.Errorf("input %s has dtype %v, want int64 or int32", name, t.Dtype())
	}
	all, values := plain(t), make([]int, size(t.Shape()))
	for i := range values {
		if t.Dtype() == tensor.Int64 {
			values[i] = saturated(all.Int64s()[i])
		} else {
			values[i] = saturated(int64(all.Int32s()[i]))
		}
	}
	return values, nil
}

// saturated keeps a huge value out of any range, and its sums within an int of 32 bits.
func saturated(v int64) int { return int(min(max(v, -maxElements-1), maxElements+1)) }
