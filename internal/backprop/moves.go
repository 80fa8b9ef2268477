package backprop

import (
	"fmt"
	"slices"

	"github.com/pkg/errors"
	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/activation/activation/internal/engine"
	"github.com/activation/activation/internal/kernel"
	"github.com/activation/activation/internal/operand"
)

// This file has the rules of the ops that move, repeat, sum or select elements.

// unpick is the gradient of an op whose result is what p picks from its first input.
func (s site) unpick(p pattern) *G.Node { return s.place(s.seed, p, like(s.inputs[0])) }

func (s site) shape() tensor.Shape { return s.inputs[0].Shape() }

func (s site) int(name string) int { return int(field(s.op, name).Int()) }

// seedRule is for an op that keeps the elements and their order.
func seedRule(s site, _ int) *G.Node { return s.seed }

func transposeRule(s site, _ int) *G.Node {
	return s.unpick(whole(s.shape()).permuted(ints(field(s.op, "pattern"))...))
}

// sliceRule reads the bounds again on each run, since G.UnsafeLet can move a slice.
func sliceRule(s site, _ int) *G.Node {
	op, shape, axis := s.op, slices.Clone(s.shape()), s.int("along")
	count := engine.Size(s.output.Shape()) * shape[axis] / max(engine.Size(shape), 1)
	current := func() pattern {
		slice, ok := field(op, "Slice").Interface().(tensor.Slice)
		if !ok || slice.End() <= slice.Start() {
			return whole(shape).part(axis, 0, count, 1)
		}
		return whole(shape).part(axis, slice.Start(), count, max(slice.Step(), 1))
	}
	p := current()
	p.current = current
	return s.unpick(p)
}

func concatRule(s site, i int) *G.Node {
	axis, start := s.int("axis"), 0
	for _, before := range s.inputs[:i] {
		start += before.Shape()[axis]
	}
	return s.pick(s.seed, whole(s.output.Shape()).part(axis, start, s.inputs[i].Shape()[axis], 1), like(s.inputs[i]))
}

func repeatRule(s site, _ int) *G.Node {
	return s.unpick(whole(s.shape()).repeated(min(s.int("along")+1, len(s.shape())), engine.Size(s.output.Shape())/engine.Size(s.shape())))
}

func upsampleRule(s site, _ int) *G.Node {
	times := s.int("stride") + 1
	return s.unpick(whole(s.shape()).repeated(4, times).repeated(3, times))
}

// spread repeats the seed along the axes that a reduction removed.
func (s site) spread(axes []int) *G.Node {
	p := whole(whole(s.shape()).permuted(otherAxes(len(s.shape()), axes)...).lengths)
	for axis, n := range s.shape() {
		if slices.Contains(axes, axis) {
			p = p.repeated(axis, n)
		}
	}
	return s.pick(s.seed, p, like(s.inputs[0]))
}

func sumRule(s site, _ int) *G.Node { return s.spread(ints(field(s.op, "along"))) }

func globalAverageRule(s site, _ int) *G.Node {
	g := s.spread([]int{2, 3})
	return s.apply(engine.Div, g, s.apply(engine.Fill(float64(engine.Size(s.shape()[2:]))), g))
}

// windows picks, for each of the given places in an image, a window of the image.
// Its axes are the batch, the channel, the two of the place, and the two of the window.
func (s site) windows(image []int, rows, columns, dilationH, dilationW int) pattern {
	p := whole(image)
	return pattern{
		lengths: []int{image[0], image[1], rows, columns, s.int("h"), s.int("w")},
		strides: []int{p.strides[0], p.strides[1], image[3] * s.int("strideH"), s.int("strideW"), image[3] * dilationH, dilationW},
	}
}

func im2colRule(s site, _ int) *G.Node {
	x, y, padH, padW := s.shape(), s.output.Shape(), s.int("padH"), s.int("padW")
	// A window may reach past the padding, when it is larger than the whole image.
	padded := []int{x[0], x[1], max(x[2]+2*padH, s.int("h")*s.int("dilationH")), max(x[3]+2*padW, s.int("w")*s.int("dilationW"))}
	p := s.windows(padded, y[1], y[2], s.int("dilationH"), s.int("dilationW")).permuted(0, 2, 3, 1, 4, 5)
	return s.pick(s.place(s.seed, p, shaped(s.seed, padded...)), whole(padded).part(2, padH, x[2], 1).part(3, padW, x[3], 1), like(s.inputs[0]))
}

func maxRule(s site, _ int) *G.Node {
	axes := ints(field(s.op, "along"))
	slices.Sort(axes)
	return s.largest(whole(s.shape()).permuted(append(otherAxes(len(s.shape()), axes), axes...)...))
}

func maxPoolRule(s site, i int) *G.Node {
	x, y := s.shape(), s.output.Shape()
	if s.int("padNorth")+s.int("padSouth")+s.int("padWest")+s.int("padEast") > 0 {
		return firstOnly("pad the input with Concat, and pool without padding")(s, i)
	}
	return s.largest(s.windows(x, y[2], y[3], 1, 1))
}

// largest is the gradient of the maxima of equal groups that p picks. The first of a tie gets it.
func (s site) largest(p pattern) *G.Node {
	groups := engine.Size(s.output.Shape())
	width := engine.Size(p.lengths) / groups
	grouped := shaped(s.seed, groups, width)
	mask := s.add(&step{
		name: "FirstLargest", wrt: []bool{false}, run: onSlices(1, firstLargest[float32](width), firstLargest[float64](width)),
	}, grouped, s.pick(s.inputs[0], p, grouped))
	each := s.pick(s.seed, whole([]int{groups}).repeated(1, width), grouped)
	return s.place(s.apply(engine.Mul, each, mask), p, like(s.inputs[0]))
}

func firstLargest[T kernel.Float](width int) sliceFunc[T] {
	return func(dst []T, in [][]T) {
		for at := 0; at < len(dst); at += width {
			group := in[0][at : at+width]
			dst[at+max(slices.Index(group, slices.Max(group)), 0)] = 1
		}
	}
}

func byIndicesRule(s site, _ int) *G.Node {
	axis := s.int("axis")
	return s.indexed(kernel.Axis{Outer: engine.Size(s.shape()[:axis]), Length: s.shape()[axis], Inner: engine.Size(s.shape()[axis+1:])}, true, s.seed, s.inputs[1], like(s.inputs[0]))
}

// indexed takes the given indexes along the axis of a table or, if back is set, adds them back into one.
func (b *builder) indexed(table kernel.Axis, back bool, x, indexes *G.Node, result layout) *G.Node {
	return b.add(&step{
		name: fmt.Sprint("Indexed", table, back), wrt: []bool{true, false},
		run: func(out *operand.Operand, inputs []G.Value) error {
			var o operand.Operand
			if err := o.SetClasses(inputs[1]); err != nil {
				return errors.Errorf("the index %v", err)
			}
			all, at := o.Classes(), make([]int, o.Size())
			for i := range at {
				if at[i] = int(all.At(i)); at[i] < 0 || at[i] >= table.Length {
					return errors.Errorf("index %d is %d, want one from 0 to %d", i, at[i], table.Length-1)
				}
			}
			return onSlices(1, indexing[float32](table, back, at), indexing[float64](table, back, at))(out, inputs)
		},
		derive: func(b *builder, in G.Nodes, _, seed *G.Node) G.Nodes {
			return G.Nodes{b.indexed(table, !back, seed, in[1], like(in[0])), nil}
		},
	}, result, x, indexes)
}

func indexing[T kernel.Float](table kernel.Axis, back bool, indexes []int) sliceFunc[T] {
	return func(dst []T, in [][]T) {
		for outer := 0; outer < table.Outer; outer++ {
			for i, index := range indexes {
				to, from := outer*len(indexes)+i, outer*table.Length+index
				if back {
					to, from = from, to
				}
				for j, v := range in[0][from*table.Inner:][:table.Inner] {
					dst[to*table.Inner+j] += v
				}
			}
		}
	}
}
