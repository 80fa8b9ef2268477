package backprop

import (
	"fmt"
	"slices"

	"github.com/activation/activation/internal/engine"
	"github.com/activation/activation/internal/kernel"
)

// A linear is a linear map that repeats, selects, scales or adds up elements. Its
// derivative is its adjoint, and the adjoint's is the map again, so it has every order.
type linear struct {
	name          string
	forward, back engine.Kernel
	reversed      bool
	inPlace       bool
}

// scaling returns a map that multiplies each element by a number.
func scaling(name string, k engine.Kernel) linear {
	return linear{name: name, forward: k, back: k, inPlace: true}
}

func (m linear) adjoint() linear {
	m.reversed = !m.reversed
	return m
}

// of applies m to x. The further inputs, such as indexes, say where the elements go, and have no gradient.
func (m linear) of(result engine.Type, x *value, further ...*value) *value {
	op := engine.Custom{Name: m.name, Result: result, Kernel: m.forward, InPlace: m.inPlace}
	if m.reversed {
		op.Name, op.Kernel = "Adjoint of "+m.name, m.back
	}
	op.Rule = func(s engine.Site) []*value { return adjointOf(s, m, s.Inputs[1:]...) }
	return op.Of(append([]*value{x}, further...)...)
}

// adjointOf is the gradient of an op that applies m to its first input.
func adjointOf(s engine.Site, m linear, further ...*value) []*value {
	return []*value{m.adjoint().of(s.Inputs[0].Type, s.Upstream, further...)}
}

// broadcast returns the map that repeats a tensor to the shape, along the given axes.
// Its adjoint sums in float64, so that a long sum does not drift.
func broadcast(shape []int, along ...int) linear {
	var pairing kernel.Pairing
	pairing.Set(slices.Clone(shape), func(axis int) bool { return !slices.Contains(along, axis) })
	return linear{
		name:    fmt.Sprint("Broadcast to ", shape, " along ", along),
		forward: engine.OnFloats(1, repeating[float32](pairing), repeating[float64](pairing)),
		back:    engine.OnFloats(1, summing[float32](pairing), summing[float64](pairing)),
	}
}

func repeating[T kernel.Float](pairing kernel.Pairing) engine.SliceFunc[T] {
	return func(dst []T, in [][]T) {
		all := kernel.View[T]{Data: dst}
		shared := &kernel.Shared[T]{Pairing: pairing, Values: in}
		kernel.RunMap(kernel.Repeat, all, &kernel.Args[T]{X: all, Size: len(dst), Shared: shared})
	}
}

func summing[T kernel.Float](pairing kernel.Pairing) engine.SliceFunc[T] {
	return func(dst []T, in [][]T) {
		all := kernel.View[T]{Data: in[0]}
		shared := &kernel.Shared[T]{Pairing: pairing}
		kernel.RunTotals(kernel.Total, dst, nil, &kernel.Args[T]{X: all, Size: len(in[0]), Shared: shared})
	}
}

// expand gives x the shape, by repeating it if it is a single number.
func expand(x *value, shape []int) *value {
	if x.Size() == kernel.Size(shape) {
		return x.Reshape(x.WithShape(shape...))
	}
	return broadcast([]int{kernel.Size(shape)}, 0).of(x.WithShape(shape...), x)
}

// contract is the adjoint of expand, back to the elements of x.
func contract(g, x *value) *value {
	if g.Size() == x.Size() {
		return g
	}
	return broadcast([]int{g.Size()}, 0).adjoint().of(x.Type, g)
}

// permute takes x for a tensor of the given shape, and puts its axes in a new order.
func permute(x *value, shape, order []int, result engine.Type) *value {
	if slices.IsSorted(slices.DeleteFunc(slices.Clone(order), func(axis int) bool { return shape[axis] == 1 })) {
		return x.Reshape(result)
	}
	permuted, inverse := kernel.Reorder(shape, order), invert(order)
	return linear{
		name:    fmt.Sprint("Transpose of ", shape, " to ", order),
		forward: engine.OnFloats(1, permuting[float32](shape, order), permuting[float64](shape, order)),
		back:    engine.OnFloats(1, permuting[float32](permuted, inverse), permuting[float64](permuted, inverse)),
	}.of(result, x)
}

// unpermute is the inverse of permute for the same shape and order.
func unpermute(x *value, shape, order []int, result engine.Type) *value {
	return permute(x, kernel.Reorder(shape, order), invert(order), result)
}

// invert returns the order of axes that leads back.
func invert(order []int) []int {
	inverse := make([]int, len(order))
	for to, from := range order {
		inverse[from] = to
	}
	return inverse
}

func permuting[T kernel.Float](shape, order []int) engine.SliceFunc[T] {
	permuted := kernel.Reorder(shape, order)
	to, from := kernel.RowMajor(permuted), kernel.RowMajor(shape).Transpose(order)
	return func(dst []T, in [][]T) { kernel.Copy(permuted, dst, to, in[0], from) }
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

func transposeRule(s engine.Site) []*value {
	return []*value{unpermute(s.Upstream, inputShape(s), decode[transposeFields](s.Stock).Order, s.Inputs[0].Type)}
}

// repeatRule is for the op of a broadcast, which repeats each index of an axis in turn.
func repeatRule(s engine.Site) []*value {
	shape, times := inputShape(s), s.Output.Size()/max(s.Inputs[0].Size(), 1)
	if times == 1 {
		return engine.IdentityRule(s)
	}
	end := min(decode[repeatFields](s.Stock).Axis+1, len(shape))
	return adjointOf(s, broadcast([]int{kernel.Size(shape[:end]), times, kernel.Size(shape[end:])}, 1))
}

func upsampleRule(s engine.Site) []*value {
	x, times := inputShape(s), decode[upsampleFields](s.Stock).Repeats+1
	return adjointOf(s, broadcast([]int{kernel.Size(x[:3]), times, x[3], times}, 1, 3))
}

func sumRule(s engine.Site) []*value {
	return adjointOf(s, broadcast(inputShape(s), sortedAxes(s.Stock)...).adjoint())
}

func globalAverageRule(s engine.Site) []*value {
	s.Upstream = s.Upstream.Div(s.Upstream.Fill(float64(kernel.Size(inputShape(s)[2:]))))
	return adjointOf(s, broadcast(inputShape(s), 2, 3).adjoint())
}
