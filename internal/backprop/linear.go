package backprop

import (
	"fmt"
	"slices"

	"github.com/activation/activation/internal/engine"
	"github.com/activation/activation/internal/kernel"
)

// A linear is a linear map on tensors, such as one that repeats, selects, scales or adds up elements.
// It has a kernel for the map and one for its adjoint, which multiplies by the transposed matrix. For
// example, the adjoint of repeating is summing.
//
// The gradient of a linear map is its adjoint applied to the upstream gradient, and the adjoint of the
// adjoint is the map again. So the two kernels give derivatives of every order.
type linear struct {
	name          string
	forward, back engine.Kernel // the map and its adjoint
	reversed      bool          // this linear is the adjoint, and runs back
	inPlace       bool          // both kernels may write over their first input
}

// scaling returns a map that multiplies each element by a number. Such a map is its own adjoint.
func scaling(name string, k engine.Kernel) linear {
	return linear{name: name, forward: k, back: k, inPlace: true}
}

func (m linear) adjoint() linear {
	m.reversed = !m.reversed
	return m
}

// of applies m to x. Any further inputs, such as indexes, determine the map and have no gradient.
func (m linear) of(result engine.Type, x *value, further ...*value) *value {
	op := engine.Custom{Name: m.name, Result: result, Kernel: m.forward, InPlace: m.inPlace}
	if m.reversed {
		op.Name, op.Kernel = "Adjoint of "+m.name, m.back
	}
	op.Rule = func(s engine.Site) []*value { return adjointOf(s, m, s.Inputs[1:]...) }
	return op.Of(append([]*value{x}, further...)...)
}

// adjointOf returns the gradient at a site whose op applies m to its first input.
func adjointOf(s engine.Site, m linear, further ...*value) []*value {
	return []*value{m.adjoint().of(s.Inputs[0].Type, s.Upstream, further...)}
}

// broadcast returns the map that repeats a tensor along the given axes, to give it the shape. The
// adjoint sums along those axes. It does so in float64, so that long sums stay accurate.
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
		repeated := &kernel.Broadcast[T]{Pairing: pairing, Values: in}
		kernel.RunMap(kernel.Repeat, all, &kernel.Args[T]{X: all, Size: len(dst), Broadcast: repeated})
	}
}

func summing[T kernel.Float](pairing kernel.Pairing) engine.SliceFunc[T] {
	return func(dst []T, in [][]T) {
		all := kernel.View[T]{Data: in[0]}
		repeated := &kernel.Broadcast[T]{Pairing: pairing}
		kernel.RunTotals(kernel.Total, dst, nil, &kernel.Args[T]{X: all, Size: len(in[0]), Broadcast: repeated})
	}
}

// expand gives x the shape. x must either have the right number of elements, or be a single number,
// which is then repeated.
func expand(x *value, shape []int) *value {
	if x.Size() == kernel.Size(shape) {
		return x.Reshape(x.WithShape(shape...))
	}
	return broadcast([]int{kernel.Size(shape)}, 0).of(x.WithShape(shape...), x)
}

// contract is the adjoint of expand. Given the gradient g of the expanded x, it returns the gradient of x.
func contract(g, x *value) *value {
	if g.Size() == x.Size() {
		return g
	}
	return broadcast([]int{g.Size()}, 0).adjoint().of(x.Type, g)
}

// permute reads x as a tensor of the given shape, and puts its axes in the given order.
func permute(x *value, shape, order []int, result engine.Type) *value {
	// Moving only axes of length 1 leaves the elements in their order.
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

// invert returns the inverse of a permutation.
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

// axesLast returns the permutation that moves the given axes to the end.
func axesLast(rank int, axes []int) (order []int) {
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

// repeatRule is the rule of the op that Gorgonia's broadcasts are made of. It repeats each index of one
// axis in place, so [a b] becomes [a a b b].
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
