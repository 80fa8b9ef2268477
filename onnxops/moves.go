package onnxops

import (
	"slices"

	"github.com/advancedclimatesystems/gonnx/onnx"
	"github.com/pkg/errors"
	"gorgonia.org/tensor"

	"github.com/activation/activation/internal/kernel"
	"github.com/activation/activation/internal/operand"
)

// This file has the operators that only copy elements from place to place. They work on bytes, so
// they take any dtype.

// copied computes Identity. It copies, because a result must not alias an input.
func copied(c call) (*tensor.Dense, error) { return rowMajorCopy(c.inputs[0]), nil }

// where computes Where. It broadcasts Y into the result, and overwrites it with X wherever the
// condition holds.
func where(c call) (*tensor.Dense, error) {
	shape, err := commonShape(c.inputs[0].Shape(), c.inputs[1].Shape(), c.inputs[2].Shape())
	if err != nil {
		return nil, err
	}
	whole := func(i int) *tensor.Dense { return operand.ViewOf(c.inputs[i]).BroadcastTo(shape).Copy() }
	x, y, width := whole(1), whole(2), int(c.inputs[1].Dtype().Size())
	for i, holds := range whole(0).Raw {
		if holds != 0 {
			copy(y.Raw[i*width:][:width], x.Raw[i*width:])
		}
	}
	return y, nil
}

func transpose(c call) (*tensor.Dense, error) {
	x, order := operand.ViewOf(c.inputs[0]), c.list("perm")
	if len(order) == 0 {
		for axis := len(x.Shape) - 1; axis >= 0; axis-- {
			order = append(order, axis)
		}
	}
	complete := len(order) == len(x.Shape)
	for axis := range x.Shape {
		complete = complete && slices.Contains(order, axis)
	}
	if !complete {
		return nil, errors.Errorf("perm is %v, want an order of the axes of shape %v", order, x.Of.Shape())
	}
	return operand.View{Of: x.Of, Shape: kernel.Reorder(x.Shape, order), Layout: x.Transpose(order)}.Copy(), nil
}

func checkConcat(a attributes, _ *onnx.NodeProto) error {
	if !a.given("axis") {
		return errors.New("the attribute axis is missing")
	}
	return nil
}

func concat(c call) (*tensor.Dense, error) {
	shape := c.inputs[0].Shape().Clone()
	axis, err := kernel.ResolveAxis(c.integer("axis"), "an input", shape)
	if err != nil {
		return nil, err
	}
	for _, t := range c.inputs[1:] {
		own := t.Shape()
		if len(own) != len(shape) || !slices.Equal(own[:axis], shape[:axis]) || !slices.Equal(own[axis+1:], shape[axis+1:]) {
			return nil, errors.Errorf("the shapes %v and %v differ off axis %d", c.inputs[0].Shape(), own, axis)
		}
		shape[axis] = saturated(int64(shape[axis]) + int64(own[axis]))
	}
	if err := checkSize(shape); err != nil {
		return nil, err
	}
	y := operand.NewDense(c.inputs[0].Dtype(), shape)
	// blockSize is the number of bytes for one index of the axis. For each index of the earlier
	// axes, the result has a run of blocks from each input in turn.
	blockSize, before := kernel.Size(shape[axis+1:])*int(y.Dtype().Size()), 0
	for _, t := range c.inputs {
		from, n := rowMajor(t).Raw, t.Shape()[axis]*blockSize
		for at := before; at < len(y.Raw) && n > 0; at, from = at+shape[axis]*blockSize, from[n:] {
			copy(y.Raw[at:], from[:n])
		}
		before += n
	}
	return y, nil
}

func gather(c call) (*tensor.Dense, error) {
	x, own := rowMajor(c.inputs[0]), c.inputs[0].Shape()
	axis, err := kernel.ResolveAxis(c.integer("axis"), "an input", own)
	if err != nil {
		return nil, err
	}
	indexes := integers(c.inputs[1])
	for i, index := range indexes {
		if index < -own[axis] || index >= own[axis] {
			return nil, errors.Errorf("index %d is out of range for axis %d of shape %v", index, axis, own)
		}
		indexes[i] = (index + own[axis]) % own[axis]
	}
	shape := slices.Replace(own.Clone(), axis, axis+1, c.inputs[1].Shape()...)
	if err := checkSize(shape); err != nil {
		return nil, err
	}
	y := operand.NewDense(x.Dtype(), shape)
	// blockSize is the number of bytes for one index of the axis.
	blockSize := kernel.Size(own[axis+1:]) * int(x.Dtype().Size())
	for dst, from := y.Raw, x.Raw; len(dst) > 0; from = from[own[axis]*blockSize:] {
		for _, index := range indexes {
			dst = dst[copy(dst, from[index*blockSize:][:blockSize]):]
		}
	}
	return y, nil
}

func expand(c call) (*tensor.Dense, error) {
	wanted := integers(c.inputs[1])
	shape, err := commonShape(c.inputs[0].Shape(), wanted)
	if err != nil {
		return nil, err
	}
	return operand.ViewOf(c.inputs[0]).BroadcastTo(shape).Copy(), nil
}

func slice(c call) (*tensor.Dense, error) {
	var lists [4][]int
	for i, name := range []string{"starts", "ends", "axes", "steps"} {
		list := integers(c.inputs[1+i])
		if i > 0 && list != nil && len(list) != len(lists[0]) {
			return nil, errors.Errorf("input %s has %d elements, want %d like starts", name, len(list), len(lists[0]))
		}
		lists[i] = list
	}
	starts, ends, axes, steps := lists[0], lists[1], lists[2], lists[3]

	x, sliced := operand.ViewOf(c.inputs[0]), map[int]bool{}
	for i := range starts {
		axis, err := kernel.ResolveAxis(elementOr(axes, i, i), "an input", tensor.Shape(x.Shape))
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
		first, count := sliceBounds(x.Shape[axis], starts[i], ends[i], step)
		x = x.Part(axis, first, count, step)
	}
	return x.Copy(), nil
}

// elementOr returns list[i], or otherwise if the list is omitted.
func elementOr(list []int, i, otherwise int) int {
	if list == nil {
		return otherwise
	}
	return list[i]
}

// sliceBounds returns the first index and the number of elements of start:end:step, on an axis of
// the given length. A negative bound counts from the end, and both bounds are clamped as the
// specification of Slice says.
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
	x := operand.ViewOf(c.inputs[0])
	axis, err := kernel.ResolveAxis(c.integer("axis"), "an input", tensor.Shape(x.Shape))
	if err != nil {
		return nil, err
	}
	lengths, err := splitLengths(x.Shape[axis], c.outputs, c.integer("num_outputs"), c.inputs[1])
	if err != nil {
		return nil, err
	}
	start := 0
	for _, n := range lengths {
		parts = append(parts, x.Part(axis, start, n, 1).Copy())
		start += n
	}
	return parts, nil
}

// splitLengths returns the lengths of the count parts of an axis of length total. They come from
// the input split, if that is given, and are otherwise equal. With the attribute num_outputs, from
// opset 18, the last part may be shorter: 7 in 3 parts is 3, 3 and 1.
func splitLengths(total, count, numOutputs int, given *tensor.Dense) ([]int, error) {
	lengths := integers(given)
	switch {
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
