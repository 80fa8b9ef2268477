package backprop

import (
	"fmt"
	"slices"

	G "gorgonia.org/gorgonia"

	"github.com/activation/activation/internal/engine"
	"github.com/activation/activation/internal/kernel"
)

// A move is a linear map that repeats, selects, scales or adds up elements. Its
// derivative is its adjoint, and the adjoint's is the move again, so it has every order.
type move struct {
	name          string
	forward, back runFunc
	reversed      bool
	inPlace       bool
}

// selfAdjoint returns a move whose matrix is symmetric.
func selfAdjoint(name string, run runFunc) move { return move{name: name, forward: run, back: run} }

// scaling returns a move that multiplies each element by a number, and so can work in place.
func scaling(name string, run runFunc) move {
	return move{name: name, forward: run, back: run, inPlace: true}
}

func (m move) adjoint() move {
	m.reversed = !m.reversed
	return m
}

// move applies m to x. The guides are further inputs, such as indexes, that say where
// the elements go and have no gradient.
func (b *builder) move(m move, result nodeType, x *G.Node, guides ...*G.Node) *G.Node {
	op := &fixedOp{name: m.name, wrt: firstOf(1 + len(guides)), run: m.forward, inPlace: m.inPlace}
	if m.reversed {
		op.name, op.run = "Adjoint of "+m.name, m.back
	}
	op.rule = func(s site, _ int) *G.Node { return s.undo(m, s.inputs[1:]...) }
	return b.add(op, result, append(G.Nodes{x}, guides...)...)
}

// undo is the gradient of an op that applies m to its first input.
func (s site) undo(m move, guides ...*G.Node) *G.Node {
	return s.move(m.adjoint(), typeOf(s.inputs[0]), s.seed, guides...)
}

// broadcast returns the move that repeats a tensor to the shape, along the given axes.
// Its adjoint sums in float64, so that a long sum does not drift.
func broadcast(shape []int, along ...int) move {
	var pairing kernel.Pairing
	pairing.Set(slices.Clone(shape), func(axis int) bool { return !slices.Contains(along, axis) })
	return move{
		name:    fmt.Sprint("Broadcast to ", shape, " along ", along),
		forward: onSlices(1, repeating[float32](pairing), repeating[float64](pairing)),
		back:    onSlices(1, summing[float32](pairing), summing[float64](pairing)),
	}
}

func repeating[T kernel.Float](pairing kernel.Pairing) sliceFunc[T] {
	return func(dst []T, in [][]T) {
		all := kernel.View[T]{Data: dst}
		shared := &kernel.Shared[T]{Pairing: pairing, Values: in}
		kernel.RunMap(kernel.Repeat, all, &kernel.Args[T]{X: all, Size: len(dst), Shared: shared})
	}
}

func summing[T kernel.Float](pairing kernel.Pairing) sliceFunc[T] {
	return func(dst []T, in [][]T) {
		all := kernel.View[T]{Data: in[0]}
		shared := &kernel.Shared[T]{Pairing: pairing}
		kernel.RunTotals(kernel.Total, dst, nil, &kernel.Args[T]{X: all, Size: len(in[0]), Shared: shared})
	}
}

// expand gives x the shape, by repeating it if it is a single number.
func (b *builder) expand(x *G.Node, shape []int) *G.Node {
	if size(x) == engine.Size(shape) {
		return b.reshape(x, shaped(x, shape...))
	}
	return b.move(broadcast([]int{engine.Size(shape)}, 0), shaped(x, shape...), x)
}

// contract is the adjoint of expand, back to the elements of n.
func (b *builder) contract(g, n *G.Node) *G.Node {
	if size(g) == size(n) {
		return g
	}
	return b.move(broadcast([]int{size(g)}, 0).adjoint(), typeOf(n), g)
}

// permute takes x for a tensor of the given shape, and puts its axes in a new order.
func (b *builder) permute(x *G.Node, shape, order []int, result nodeType) *G.Node {
	moved, inverse := invert(shape, order)
	there, back := kernel.NewPermutation(shape, order), kernel.NewPermutation(moved, inverse)
	if there.KeepsOrder() {
		return b.reshape(x, result)
	}
	return b.move(move{
		name:    fmt.Sprint("Transpose of ", shape, " to ", order),
		forward: onSlices(1, permuting[float32](there), permuting[float64](there)),
		back:    onSlices(1, permuting[float32](back), permuting[float64](back)),
	}, result, x)
}

// unpermute is the inverse of permute for the same shape and order.
func (b *builder) unpermute(x *G.Node, shape, order []int, result nodeType) *G.Node {
	moved, inverse := invert(shape, order)
	return b.permute(x, moved, inverse, result)
}

// invert returns the shape that an order of axes gives, and the order that leads back.
func invert(shape, order []int) (moved, inverse []int) {
	moved, inverse = make([]int, len(order)), make([]int, len(order))
	for to, from := range order {
		moved[to], inverse[from] = shape[from], to
	}
	return moved, inverse
}

func permuting[T kernel.Float](p kernel.Permutation) sliceFunc[T] {
	return func(dst []T, in [][]T) { kernel.Permute(p, dst, in[0]) }
}

// lastly returns the order of axes that puts the given ones at the end.
func lastly(rank int, axes []int) (order []int) {
	for axis := 0; axis < rank; axis++ {
		if !slices.Contains(axes, axis) {
			order = append(order, axis)
		}
	}
	return append(order, axes...)
}

func transposeRule(s site, _ int) *G.Node {
	return s.unpermute(s.seed, s.shape(), decode[transposeFields](s.op).Order, typeOf(s.inputs[0]))
}

// repeatRule is for the op of a broadcast, which repeats each index of an axis in turn.
func repeatRule(s site, _ int) *G.Node {
	shape, times := s.shape(), size(s.output)/max(size(s.inputs[0]), 1)
	if times == 1 {
		return s.seed
	}
	end := min(decode[repeatFields](s.op).Axis+1, len(shape))
	return s.undo(broadcast([]int{engine.Size(shape[:end]), times, engine.Size(shape[end:])}, 1))
}

func upsampleRule(s site, _ int) *G.Node {
	x, times := s.shape(), decode[upsampleFields](s.op).Repeats+1
	return s.undo(broadcast([]int{engine.Size(x[:3]), times, x[3], times}, 1, 3))
}

func sumRule(s site, _ int) *G.Node {
	return s.undo(broadcast(s.shape(), sortedAxes(s.op)...).adjoint())
}

func globalAverageRule(s site, _ int) *G.Node {
	count := s.apply(engine.Fill(float64(engine.Size(s.shape()[2:]))), s.seed)
	s.seed = s.apply(engine.Div, s.seed, count)
	return s.undo(broadcast(s.shape(), 2, 3).adjoint())
}
