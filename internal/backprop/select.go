package backprop

import (
	"fmt"

	"github.com/pkg/errors"
	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/activation/activation/internal/kernel"
	"github.com/activation/activation/internal/operand"
)

// This file has the moves that select some indexes of one axis.

// A span is count indexes of an axis, stride apart from start.
type span struct {
	kernel.Axis
	start, count, stride int
}

// selecting returns the move that takes a span, which may differ from run to run.
func selecting(name string, current func() (span, error)) move {
	run := func(back bool) runFunc {
		return func(out *operand.Operand, inputs []G.Value) error {
			s, err := current()
			if err != nil {
				return err
			}
			return onSlices(1, copySpan[float32](s, back), copySpan[float64](s, back))(out, inputs)
		}
	}
	return move{name: name, forward: run(false), back: run(true)}
}

func (s span) move() move {
	return selecting(fmt.Sprint("Span", s), func() (span, error) { return s, nil })
}

// copySpan takes a span out of a tensor or, if back is set, puts it into one.
func copySpan[T kernel.Float](s span, back bool) sliceFunc[T] {
	pieces, width := s.count, s.Inner
	if s.stride == 1 {
		pieces, width = 1, s.count*s.Inner
	}
	return func(dst []T, in [][]T) {
		for outer := 0; outer < s.Outer; outer++ {
			for piece := 0; piece < pieces; piece++ {
				to, from := (outer*pieces+piece)*width, (outer*s.Length+s.start+piece*s.stride)*s.Inner
				if back {
					to, from = from, to
				}
				copy(dst[to:to+width], in[0][from:])
			}
		}
	}
}

// sliceSpan returns what a stock slice op takes of a tensor, as it now stands.
func sliceSpan(op G.Op, shape tensor.Shape) span {
	axis := intField(op, "along")
	s := span{Axis: kernel.AxisOf(shape, axis), count: shape[axis], stride: 1}
	bounds, ok := field(op, "Slice").Interface().(tensor.Slice)
	if !ok || bounds.End() <= bounds.Start() {
		return s
	}
	s.start, s.stride = bounds.Start(), max(bounds.Step(), 1)
	length := min(bounds.End(), s.Length) - s.start
	s.count = (length + s.stride - 1) / s.stride
	if axis == 0 { // there, Gorgonia drops the last index if the step does not divide the length
		s.count = max(length/s.stride, 1)
	}
	return s
}

// sliceRule reads the bounds again on each run, since G.UnsafeLet can move a slice.
func sliceRule(s site, _ int) *G.Node {
	op, shape, elements := s.op, s.shape(), size(s.output)
	return s.undo(selecting(s.uniqueName("Slice"), func() (span, error) {
		now := sliceSpan(op, shape)
		if now.start < 0 || now.start >= now.Length || now.Outer*now.count*now.Inner != elements {
			return now, errors.Errorf("it has moved to %v, which does not have its %d elements", op, elements)
		}
		return now, nil
	}))
}

func concatRule(s site, input int) *G.Node {
	if len(s.inputs) == 1 {
		return s.seed
	}
	axis := intField(s.op, "axis")
	part := span{Axis: kernel.AxisOf(s.output.Shape(), axis), count: s.inputs[input].Shape()[axis], stride: 1}
	for _, before := range s.inputs[:input] {
		part.start += before.Shape()[axis]
	}
	return s.move(part.move(), typeOf(s.inputs[input]), s.seed)
}

func byIndicesRule(s site, _ int) *G.Node {
	table := kernel.AxisOf(s.shape(), intField(s.op, "axis"))
	run := func(back bool) runFunc {
		return func(out *operand.Operand, inputs []G.Value) error {
			indexes, err := integers(inputs[1], "the index")
			if err != nil {
				return err
			}
			for i, index := range indexes {
				if index < 0 || index >= table.Length {
					return errors.Errorf("index %d is %d, want one from 0 to %d", i, index, table.Length-1)
				}
			}
			return onSlices(1, indexing[float32](table, indexes, back), indexing[float64](table, indexes, back))(out, inputs)
		}
	}
	return s.undo(move{name: fmt.Sprint("ByIndices", table), forward: run(false), back: run(true)}, s.inputs[1])
}

// indexing takes the indexes out of a table or, if back is set, adds them into one.
func indexing[T kernel.Float](table kernel.Axis, indexes []int, back bool) sliceFunc[T] {
	return func(dst []T, in [][]T) {
		for outer := 0; outer < table.Outer; outer++ {
			for i, index := range indexes {
				to, from := outer*len(indexes)+i, outer*table.Length+index
				if back {
					to, from = from, to
				}
				row := dst[to*table.Inner:][:table.Inner]
				for j, v := range in[0][from*table.Inner:][:len(row)] {
					row[j] += v
				}
			}
		}
	}
}
