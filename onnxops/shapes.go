package onnxops

import (
	"slices"

	"github.com/pkg/errors"
	"gorgonia.org/tensor"

	"github.com/activation/activation/internal/kernel"
	"github.com/activation/activation/internal/operand"
)

// This file has the operators that read or change a shape, and keep the order of the elements.

func shapeOf(c call) (*tensor.Dense, error) {
	shape := c.inputs[0].Shape()
	first, count := sliceBounds(len(shape), c.integer("start"), c.integer("end"), 1)
	y := tensor.NewDense(tensor.Int64, tensor.Shape{count})
	for i, n := range shape[first:][:count] {
		operand.Memory[int64](y)[i] = int64(n)
	}
	return y, nil
}

// reshaping returns the operator that gives its first input a new shape. A second input is a list of integers.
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

func flattened(a attributes, shape, _ []int) (_ []int, err error) {
	axis := a.integer("axis")
	if axis != len(shape) {
		if axis, err = kernel.ResolveAxis(axis, "an input", tensor.Shape(shape)); err != nil {
			return nil, err
		}
	}
	return []int{kernel.Size(shape[:axis]), kernel.Size(shape[axis:])}, nil
}

// requested is Reshape's. A length of 0 keeps the input's own, and one of −1 takes what is left.
func requested(a attributes, shape, lengths []int) ([]int, error) {
	result, open := slices.Clone(lengths), slices.Index(lengths, -1)
	misfit := func() error { return errors.Errorf("cannot reshape %v to %v", tensor.Shape(shape), lengths) }
	for axis, n := range lengths {
		if n == 0 && a.integer("allowzero") == 0 {
			if axis >= len(shape) {
				return nil, misfit()
			}
			result[axis] = shape[axis]
		}
	}
	if open >= 0 {
		result[open] = 1
	}
	if checkSize(result) != nil || open >= 0 && kernel.Size(result) == 0 {
		return nil, misfit()
	}
	if open >= 0 {
		result[open] = kernel.Size(shape) / kernel.Size(result)
	}
	if kernel.Size(result) != kernel.Size(shape) {
		return nil, misfit()
	}
	return result, nil
}

// marked returns whether each axis of a shape is in the list.
func marked(shape, axes []int) ([]bool, error) {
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

func squeezed(_ attributes, shape, axes []int) (result []int, err error) {
	drop, err := marked(shape, axes)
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

func unsqueezed(_ attributes, shape, axes []int) ([]int, error) {
	result, rest := make([]int, len(shape)+len(axes)), shape
	added, err := marked(result, axes)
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
