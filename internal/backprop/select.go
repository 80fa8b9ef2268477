package backprop

import (
	"fmt"
	"slices"

	"github.com/pkg/errors"
	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/activation/activation/internal/engine"
	"github.com/activation/activation/internal/kernel"
)

// This file has the rules of the stock ops that select some indexes of one axis.

// sliced returns what a stock slice op takes of a tensor, as it now stands.
func sliced(stock G.Op, shape tensor.Shape) kernel.Selection {
	op := decode[sliceFields](stock)
	s := kernel.Selection{Axis: kernel.AxisOf(shape, op.Axis), Starts: []int{0}, Run: shape[op.Axis]}
	if op.Bounds == nil || op.Bounds.End() <= op.Bounds.Start() {
		return s
	}
	start, end, step := op.Bounds.Start(), min(op.Bounds.End(), s.Length), op.Bounds.Step()
	s.Starts, s.Run = []int{start}, end-start
	for next := start + step; step > 1 && next < end; next += step {
		s.Starts = append(s.Starts, next)
	}
	if step > 1 {
		s.Run = 1
	}
	return s
}

// sliceRule reads the bounds again on each run, since G.UnsafeLet can move a slice.
func sliceRule(s site, _ int) *value {
	op, shape, elements := s.op, s.shape(), s.Output.Size()
	current := func([]G.Value) (kernel.Selection, error) {
		now := sliced(op, shape)
		if now.Starts[0] < 0 || now.Starts[0] >= now.Length || now.Size() != elements {
			return now, errors.Errorf("a slice has moved to %v, which does not have its %d elements", op, elements)
		}
		return now, nil
	}
	return s.Upstream.Pad(engine.Selection{Name: s.uniqueName("Slice"), Current: current}, s.Inputs[0].Type)
}

func byIndicesRule(s site, _ int) *value {
	table := kernel.AxisOf(s.shape(), decode[axisFields](s.op).Axis)
	current := func(values []G.Value) (kernel.Selection, error) {
		indexes, err := engine.Integers(values[0], "the index")
		if i := slices.IndexFunc(indexes, func(index int) bool { return index < 0 || index >= table.Length }); i >= 0 {
			err = errors.Errorf("index %d of ByIndices is %d, want one from 0 to %d", i, indexes[i], table.Length-1)
		}
		return kernel.Selection{Axis: table, Starts: indexes, Run: 1}, err
	}
	return s.Upstream.Pad(engine.Selection{Name: fmt.Sprint("ByIndices", table), Indexes: s.Inputs[1:], Current: current}, s.Inputs[0].Type)
}

func concatRule(s site, input int) *value {
	if len(s.Inputs) == 1 {
		return s.Upstream
	}
	axis, start := decode[axisFields](s.op).Axis, 0
	for _, before := range s.Inputs[:input] {
		start += before.Shape[axis]
	}
	return s.Upstream.Take(engine.Span(kernel.AxisOf(s.Output.Shape, axis), start, s.Inputs[input].Shape[axis]), s.Inputs[input].Type)
}
