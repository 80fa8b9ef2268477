package backprop

import (
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/pkg/errors"
	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/activation/activation/internal/engine"
	"github.com/activation/activation/internal/kernel"
	"github.com/activation/activation/internal/operand"
)

// This file has the ops that select some indexes of one axis. A sequence of T steps makes T
// selections from one tensor. So their gradients are not padded to its size one by one, which
// would take quadratic time and memory, but are scattered into it all at once.

// A selection is what an op takes of its first input.
type selection struct {
	name   string
	guides G.Nodes // further inputs, which say what is taken and have no gradient

	// current may differ from run to run. It gets the values of the guides.
	current func(guides []G.Value) (kernel.Selection, error)
}

// span returns the selection of count neighbours from start on.
func span(axis kernel.Axis, start, count int) selection {
	fixed := kernel.Selection{Axis: axis, Starts: []int{start}, Run: count}
	return selection{name: fmt.Sprint("Span", fixed), current: func([]G.Value) (kernel.Selection, error) { return fixed, nil }}
}

// run takes the selection out of the first input or, if back is set, adds that input into the result.
func (s selection) run(out *operand.Operand, inputs []G.Value, back bool) error {
	now, err := s.current(inputs[1:])
	if err != nil {
		return err
	}
	return onSlices(1, selecting[float32](now, back), selecting[float64](now, back))(out, inputs)
}

func selecting[T kernel.Float](s kernel.Selection, back bool) sliceFunc[T] {
	if back {
		return func(dst []T, in [][]T) { kernel.Select(s, in[0], dst, true) }
	}
	return func(dst []T, in [][]T) { kernel.Select(s, dst, in[0], false) }
}

// take adds the node that selects from x.
func (b *builder) take(from selection, x *G.Node, result nodeType) *G.Node {
	return b.add(&fixedOp{
		name: from.name, wrt: firstOf(1 + len(from.guides)),
		run: func(out *operand.Operand, inputs []G.Value) error { return from.run(out, inputs, false) },
		selects: func(s site) selection {
			return selection{name: from.name, guides: s.inputs[1:], current: from.current}
		},
	}, result, append(G.Nodes{x}, from.guides...)...)
}

// scatter adds the node that is 0, but for the sum of some parts that each have a selection.
// Its inputs are each part's node and then that part's guides.
func (b *builder) scatter(parts []part, result nodeType) *G.Node {
	var inputs G.Nodes
	op, names, partAt := new(fixedOp), sha256.New(), map[int]*selection{}
	for _, p := range parts {
		partAt[len(inputs)] = p.within
		inputs = append(append(inputs, p.node), p.within.guides...)
		op.wrt = append(op.wrt, firstOf(1+len(p.within.guides))...)
		fmt.Fprintln(names, p.within.name)
	}
	op.name = fmt.Sprintf("Scatter %.8x", names.Sum(nil))
	op.run = func(out *operand.Operand, inputs []G.Value) error {
		out.Clear()
		for i := range inputs {
			if within := partAt[i]; within != nil {
				if err := within.run(out, inputs[i:][:1+len(within.guides)], true); err != nil {
					return err
				}
			}
		}
		return nil
	}
	op.rule = func(s site, input int) *G.Node {
		within := *partAt[input]
		within.guides = s.inputs[input+1:][:len(within.guides)]
		return s.take(within, s.seed, typeOf(s.inputs[input]))
	}
	return b.add(op, result, inputs...)
}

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

// sliceSelection reads the bounds again on each run, since G.UnsafeLet can move a slice.
func sliceSelection(s site) selection {
	op, shape, elements := s.op, s.shape(), size(s.output)
	return selection{name: s.uniqueName("Slice"), current: func([]G.Value) (kernel.Selection, error) {
		now := sliced(op, shape)
		if now.Starts[0] < 0 || now.Starts[0] >= now.Length || now.Size() != elements {
			return now, errors.Errorf("a slice has moved to %v, which does not have its %d elements", op, elements)
		}
		return now, nil
	}}
}

func indexSelection(s site) selection {
	table := kernel.AxisOf(s.shape(), decode[axisFields](s.op).Axis)
	return selection{name: fmt.Sprint("ByIndices", table), guides: s.inputs[1:], current: func(guides []G.Value) (kernel.Selection, error) {
		indexes, err := integers(guides[0], "the index")
		if i := slices.IndexFunc(indexes, func(index int) bool { return index < 0 || index >= table.Length }); i >= 0 {
			err = errors.Errorf("index %d of ByIndices is %d, want one from 0 to %d", i, indexes[i], table.Length-1)
		}
		return kernel.Selection{Axis: table, Starts: indexes, Run: 1}, err
	}}
}

// partSelection is for the ops of Split.
func partSelection(s site) selection {
	p, shape := engine.DefinitionOf(s.op).PartTaken(), s.shape()
	axis := kernel.AxisOf(shape, (p.Axis+len(shape))%len(shape))
	return span(axis, p.Index*(axis.Length/p.Of), axis.Length/p.Of)
}

func concatRule(s site, input int) *G.Node {
	if len(s.inputs) == 1 {
		return s.seed
	}
	axis, start := decode[axisFields](s.op).Axis, 0
	for _, before := range s.inputs[:input] {
		start += before.Shape()[axis]
	}
	return s.take(span(kernel.AxisOf(s.output.Shape(), axis), start, s.inputs[input].Shape()[axis]), s.seed, typeOf(s.inputs[input]))
}
