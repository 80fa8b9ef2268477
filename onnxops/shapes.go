package onnxops

import (
	"slices"

	"github.com/pkg/errors"
	"gorgonia.org/tensor"

	"github.com/activation/activation/internal/kernel"
	"github.com/activation/activation/internal/operand"
)

// This file has the operators that read or change a shape, and keep the order of the elements.

// shapeOf computes Shape: the lengths of the input's axes from start up to end.
func shapeOf(c call) (*tensor.Dense, error) {
	shape := c.inputs[0].Shape()
	first, count := sliceBounds(len(shape), c.integer("start"), c.integer("end"), 1)
	y := tensor.NewDense(tensor.Int64, tensor.Shape{count})
	for i, n := range shape[first:][:count] {
		operand.Memory[int64](y)[i] = int64(n)
	}
	return y, nil
}

// reshaping returns the compute function of an operator that copies its first input into a new
// shape. shapeFor works out that shape from the attributes, the input's shape, and the integers in
// the second input, if there is one.
func reshaping(shapeFor func(a attributes, shape, list []int) ([]int, error)) func(c call) (*tensor.Dense, error) {
	return func(c call) (*tensor.Dense, error) {
		var list []int
		if len(c.inputs) > 1 {
			list = integers(c.inputs[1])
		}
		shape, err := shapeFor(c.attributes, c.inputs[0].Shape(), list)
		if err != nil {
			return nil, err
		}
		return operand.ViewOf(c.inputs[0]).CopyAs(shape...), nil
	}
}

// flattened returns the shape of Flatten's result: a matrix whose rows stand for the axes before
// the attribute axis, and whose columns for the rest.
func flattened(a attributes, shape, _ []int) (_ []int, err error) {
	axis := a.integer("axis")
	if axis != len(shape) {
		if axis, err = kernel.ResolveAxis(axis, "an input", tensor.Shape(shape)); err != nil {
			return nil, err
		}
	}
	return []int{kernel.Size(shape[:axis]), kernel.Size(shape[axis:])}, nil
}

// reshaped returns the shape of Reshape's result. A length of 0 means the input's length on that
// axis, unless allowzero is set. A length of −1 is inferred from the number of elements.
func reshaped(a attributes, shape, lengths []int) ([]int, error) {
	result, inferred := slices.Clone(lengths), slices.Index(lengths, -1)
	misfit := func() error { return errors.Errorf("cannot reshape %v to %v", tensor.Shape(shape), lengths) }
	for axis, n := range lengths {
		if n == 0 && a.integer("allowzero") == 0 {
			if axis >= len(shape) {
				return nil, misfit()
			}
			result[axis] = shape[axis]
		}
	}
	if inferred >= 0 {
		result[inferred] = 1
	}
	if checkSize(result) != nil || inferred >= 0 && kernel.Size(result) == 0 {
		return nil, misfit()
	}
	if inferred >= 0 {
		result[inferred] = kernel.Size(shape) / kernel.Size(result)
	}
	if kernel.Size(result) != kernel.Size(shape) {
		return nil, misfit()
	}
	return result, nil
}

// markAxes reports, for each axis of shape, whether it is among axes. A negative axis counts from
// the end.
func markAxes(shape, axes []int) ([]bool, error) {
	marks := make([]bool, len(shape))
	for _, given := range axes {
		axis, err := kernel.ResolveAxis(given, "an input", tensor.Shape(shape))
		if err != nil {
			return nil, err
		}
		marks[axis] = true
	}
	return marks, nil
}

// squeezed returns the shape of Squeeze's result. It drops the given axes or, if none is given,
// every axis of length 1.
func squeezed(_ attributes, shape, axes []int) (result []int, err error) {
	drop, err := markAxes(shape, axes)
	if err != nil {
		return nil, err
	}
	for axis, n := range shape {
		switch {
		case drop[axis] && n != 1:
			return nil, errors.Errorf("axis %d of shape %v is not of length 1", axis, tensor.Shape(shape))
		case !drop[axis] && (n != 1 || len(axes) > 0):
			result = append(result, n)
		}
	}
	return result, nil
}

// unsqueezed returns the shape of Unsqueeze's result. The given axes are those of the result that
// are new, with length 1.
func unsqueezed(_ attributes, shape, axes []int) ([]int, error) {
	result, rest := make([]int, len(shape)+len(axes)), shape
	added, err := markAxes(result, axes)
	for axis := 0; axis < len(result) && err == nil; axis++ {
		switch {
		case added[axis]:
			result[axis] = 1
		case len(rest) == 0:
			err = errors.New("one is given twice")
		default:
			result[axis], rest = rest[0], rest[1:]
		}
	}
	if err != nil {
		return nil, errors.Errorf("axes is %v, want different axes of a result that has %d", axes, len(result))
	}
	return result, nil
}
