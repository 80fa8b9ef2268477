package onnxops

import (
	"slices"

	"github.com/pkg/errors"
	"gorgonia.org/tensor"
)

// This file has the operators that only move elements, of any dtype.

func one(t *tensor.Dense) ([]tensor.Tensor, error) { return []tensor.Tensor{t}, nil }

// copied is Identity.
func copied(c call) ([]tensor.Tensor, error) { return one(plain(c.inputs[0])) }

func where(c call) ([]tensor.Tensor, error) {
	switch {
	case c.inputs[0].Dtype() != tensor.Bool:
		return nil, errors.Errorf("input condition has dtype %v, want bool", c.inputs[0].Dtype())
	case c.inputs[1].Dtype() != c.inputs[2].Dtype():
		return nil, errors.Errorf("input Y has dtype %v, want %v like X", c.inputs[2].Dtype(), c.inputs[1].Dtype())
	}
	all, err := broadcastAll(c.inputs)
	if err != nil {
		return nil, err
	}
	condition, x, y, width := all[0], all[1], all[2], int(all[1].Dtype().Size())
	for i, holds := range condition.Raw {
		if holds != 0 {
			copy(y.Raw[i*width:][:width], x.Raw[i*width:])
		}
	}
	return one(y)
}

func expand(c call) ([]tensor.Tensor, error) {
	wanted, err := integers(c.inputs[1], "shape")
	if err != nil {
		return nil, err
	}
	shape, err := commonShape(c.inputs[0].Shape(), wanted)
	if err != nil {
		return nil, err
	}
	return one(stridedOf(c.inputs[0]).broadcast(shape).dense())
}

func slice(c call) ([]tensor.Tensor, error) {
	var lists [4][]int
	for i, name := range []string{"starts", "ends", "axes", "steps"} {
		list, err := integers(c.inputs[1+i], name)
		if err != nil {
			return nil, err
		}
		if i > 0 && list != nil && len(list) != len(lists[0]) {
			return nil, errors.Errorf("input %s has %d elements, want %d like starts", name, len(list), len(lists[0]))
		}
		lists[i] = list
	}
	starts, ends, axes, steps := lists[0], lists[1], lists[2], lists[3]

	x, sliced := stridedOf(c.inputs[0]), map[int]bool{}
	for i := range starts {
		axis, err := resolveAxis(elementOr(axes, i, i), x.shape)
		step := elementOr(steps, i, 1)
		switch {
		case err != nil:
			return nil, err
		case sliced[axis]:
			return nil, errors.Errorf("axis %d is sliced twice", axis)
		case step == 0:
			return nil, errors.Errorf("the step of axis %d is 0", axis)
		}
		sliced[axis] = true
		first, count := sliceBounds(x.shape[axis], starts[i], ends[i], step)
		x = x.part(axis, first, count, step)
	}
	return one(x.dense())
}

func elementOr(list []int, i, otherwise int) int {
	if list == nil {
		return otherwise
	}
	return list[i]
}

// sliceBounds counts a negative bound from the end, and clamps both as the specification does.
func sliceBounds(length, start, end, step int) (first, count int) {
	clamp := func(bound, lowest, highest int) int {
		if bound < 0 {
			bound += length
		}
		return min(max(bound, lowest), highest)
	}
	var distance int
	if step > 0 {
		first = clamp(start, 0, length)
		distance = clamp(end, 0, length) - first
	} else {
		first = clamp(start, 0, length-1)
		distance, step = first-clamp(end, -1, length-1), -step
	}
	if distance <= 0 {
		return 0, 0
	}
	return first, (distance-1)/step + 1
}

func split(c call) (parts []tensor.Tensor, err error) {
	x := stridedOf(c.inputs[0])
	axis, err := resolveAxis(c.integer("axis"), x.shape)
	if err != nil {
		return nil, err
	}
	lengths, err := splitLengths(x.shape[axis], c.outputs, c.integer("num_outputs"), c.inputs[1])
	if err != nil {
		return nil, err
	}
	start := 0
	for _, n := range lengths {
		parts = append(parts, x.part(axis, start, n, 1).dense())
		start += n
	}
	return parts, nil
}

// splitLengths follows opset 18, where num_outputs lets the last part be shorter.
func splitLengths(total, count, numOutputs int, given tensor.Tensor) ([]int, error) {
	lengths, err := integers(given, "split")
	switch {
	case err != nil:
		return nil, err
	case numOutputs != 0 && (numOutputs != count || given != nil):
		return nil, errors.Errorf("num_outputs is %d, want the node's %d outputs and no input split", numOutputs, count)
	case len(lengths) == 0 && count > 0 && (numOutputs != 0 || total%count == 0):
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
