package onnxops

import (
	"slices"

	"github.com/pkg/errors"
	"gorgonia.org/tensor"
)

// This file has the operators that only move elements. They work on bytes, and so on any dtype.

func size(shape []int) int {
	size := 1
	for _, n := range shape {
		size *= n
	}
	return size
}

func resolveAxis(axis int, shape tensor.Shape) (int, error) {
	if axis < -len(shape) || axis >= len(shape) {
		return 0, errors.Errorf("axis %d is out of range for an input of shape %v", axis, shape)
	}
	return (axis + len(shape)) % len(shape), nil
}

// broadcast returns a new tensor with t's elements in row-major order, repeated to a
// shape that t's own broadcasts to.
func broadcast(t tensor.Tensor, shape tensor.Shape) (*tensor.Dense, error) {
	from, own, strides := t.(*tensor.Dense), t.Shape(), t.Strides()
	if from.Dtype() == tensor.String || len(from.Mask()) > 0 {
		return nil, errors.New("an input is masked or holds strings, want plain numbers")
	}
	width, skipped := int(from.Dtype().Size()), len(shape)-len(own)
	to := tensor.NewDense(from.Dtype(), slices.Clone(shape))
	for i := 0; i < size(shape); i++ {
		at := 0
		for axis, rest := len(own)-1, i; axis >= 0; axis, rest = axis-1, rest/shape[skipped+axis] {
			if own[axis] > 1 { // a matrix that is shaped like a vector may have a single stride
				at += rest % own[axis] * strides[min(axis, len(strides)-1)]
			}
		}
		copy(to.Raw[i*width:][:width], from.Raw[at*width:])
	}
	return to, nil
}

// copied is Identity. It copies because some of gonnx's operators reshape their inputs.
func copied(_ attributes, inputs []tensor.Tensor, _ int) ([]tensor.Tensor, error) {
	if slices.Contains(floats, inputs[0].Dtype()) {
		y, err := identity.Do(inputs[0])
		if err != nil {
			return nil, err
		}
		return []tensor.Tensor{y.(*tensor.Dense)}, nil
	}
	y, err := broadcast(inputs[0], inputs[0].Shape())
	if err != nil {
		return nil, err
	}
	return []tensor.Tensor{y}, nil
}

func where(_ attributes, inputs []tensor.Tensor, _ int) (_ []tensor.Tensor, err error) {
	switch {
	case inputs[0].Dtype() != tensor.Bool:
		return nil, errors.Errorf("input condition has dtype %v, want bool", inputs[0].Dtype())
	case inputs[1].Dtype() != inputs[2].Dtype():
		return nil, errors.Errorf("input Y has dtype %v, want %v like X", inputs[2].Dtype(), inputs[1].Dtype())
	}
	var shape tensor.Shape
	for _, t := range inputs {
		own := t.Shape()
		for len(shape) < len(own) {
			shape = slices.Insert(shape, 0, 1)
		}
		for axis, n := range own {
			if length := &shape[len(shape)-len(own)+axis]; *length == 1 {
				*length = n
			} else if n != 1 && n != *length {
				return nil, errors.Errorf("the shapes %v, %v and %v do not broadcast", inputs[0].Shape(), inputs[1].Shape(), inputs[2].Shape())
			}
		}
	}
	var all [3]*tensor.Dense
	for i := range all {
		if all[i], err = broadcast(inputs[i], shape); err != nil {
			return nil, err
		}
	}
	condition, x, y, width := all[0], all[1], all[2], int(inputs[1].Dtype().Size())
	for i, holds := range condition.Raw {
		if holds != 0 {
			copy(y.Raw[i*width:][:width], x.Raw[i*width:])
		}
	}
	return []tensor.Tensor{y}, nil
}

func split(a attributes, inputs []tensor.Tensor, count int) (parts []tensor.Tensor, err error) {
	shape := inputs[0].Shape()
	axis, err := resolveAxis(a.integer("axis"), shape)
	if err != nil {
		return nil, err
	}
	lengths, err := splitLengths(shape[axis], count, a.integer("num_outputs"), inputs[1])
	if err != nil {
		return nil, err
	}
	x, err := broadcast(inputs[0], shape)
	if err != nil {
		return nil, err
	}
	start, unit := 0, size(shape[axis+1:])*int(x.Dtype().Size())
	for _, n := range lengths {
		partShape := slices.Clone(shape)
		partShape[axis] = n
		part := tensor.NewDense(x.Dtype(), partShape)
		for i := 0; i*n*unit < len(part.Raw); i++ {
			copy(part.Raw[i*n*unit:][:n*unit], x.Raw[(i*shape[axis]+start)*unit:])
		}
		parts, start = append(parts, part), start+n
	}
	return parts, nil
}

// splitLengths follows opset 18, where num_outputs lets the last part be shorter.
func splitLengths(total, count, numOutputs int, given tensor.Tensor) (lengths []int, err error) {
	switch {
	case numOutputs != 0 && (numOutputs != count || given != nil):
		return nil, errors.Errorf("num_outputs is %d, want the node's %d outputs and no input split", numOutputs, count)
	case given != nil && given.Dtype() != tensor.Int64:
		return nil, errors.Errorf("input split has dtype %v, want int64", given.Dtype())
	case given != nil && size(given.Shape()) > 0:
		plain, err := broadcast(given, given.Shape())
		if err != nil {
			return nil, err
		}
		for _, n := range plain.Int64s() {
			lengths = append(lengths, int(min(max(n, -1), int64(total)+1)))
		}
	case count > 0 && (numOutputs != 0 || total%count == 0):
		for each := (total + count - 1) / count; len(lengths) < count; {
			lengths = append(lengths, min(each, total-len(lengths)*each))
		}
	}
	sum := 0
	for _, n := range lengths {
		sum += n
	}
	if count == 0 || len(lengths) != count || sum != total || slices.Min(lengths) < 0 {
		return nil, errors.Errorf("cannot split into %v, want %d lengths that add up to %d", lengths, count, total)
	}
	return lengths, nil
}
