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

// sliced returns the indexes that a stock slice op currently selects from a tensor of the given shape.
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

// sliceRule is the rule of Slice. Its kernel reads the bounds again on each run, because G.UnsafeLet
// can change them.
func sliceRule(s engine.Site) []*value {
	op, shape, elements := s.Stock, inputShape(s), s.Output.Size()
	current := func([]G.Value) (kernel.Selection, error) {
		now := sliced(op, shape)
		if now.Starts[0] < 0 || now.Starts[0] >= now.Length || now.Size() != elements {
			return now, errors.Errorf("a slice has moved to %v, which does not have its %d elements", op, elements)
		}
		return now, nil
	}
	return []*value{s.Upstream.Pad(engine.Selection{Name: uniqueName(s, "Slice"), Current: current}, s.Inputs[0].Type)}
}

func byIndicesRule(s engine.Site) []*value {
	table := kernel.AxisOf(inputShape(s), decode[axisFields](s.Stock).Axis)
	current := func(values []G.Value) (kernel.Selection, error) {
		indexes, err := engine.Integers(values[0], "the index")
		if i := slices.IndexFunc(indexes, func(index int) bool { return index < 0 || index >= table.Length }); i >= 0 {
			err = errors.Errorf("index %d of ByIndices is %d, want one from 0 to %d", i, indexes[i], table.Length-1)
		}
		return kernel.Selection{Axis: table, Starts: indexes, Run: 1}, err
	}
	return []*value{s.Upstream.Pad(engine.Selection{Name: fmt.Sprint("ByIndices", table), Indexes: s.Inputs[1:], Current: current}, s.Inputs[0].Type)}
}

func concatRule(s engine.Site) (grads []*value) {
	if len(s.Inputs) == 1 {
		return engine.IdentityRule(s)
	}
	axis, start := decode[axisFields](s.Stock).Axis, 0
	for _, in := range s.Inputs {
		span := engine.Span(kernel.AxisOf(s.Output.Shape, axis), start, in.Shape[axis])
		grads = append(grads, s.Upstream.Take(span, in.Type))
		start += in.Shape[axis]
	}
	return grads
}
