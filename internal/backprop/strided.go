package backprop

import (
	"fmt"
	"slices"

	G "gorgonia.org/gorgonia"

	"github.com/activation/activation/internal/kernel"

	"github.com/activation/activation/internal/engine"
)

// A pattern picks elements of a row-major tensor: for each index of its lengths, the
// one at offset + Σ index·stride. With it, a slice, a transpose, a broadcast and the
// windows of a convolution are all one linear map, whose adjoint adds the elements back.
type pattern struct {
	offset           int
	lengths, strides []int

	// current is set if the pattern can change after the graph is built.
	current func() pattern
}

func (p pattern) String() string { return fmt.Sprint(p.offset, p.lengths, p.strides, p.current != nil) }

// whole picks every element of a tensor, in order.
func whole(shape []int) pattern {
	p := pattern{lengths: slices.Clone(shape), strides: make([]int, len(shape))}
	for axis := range shape {
		p.strides[axis] = engine.Size(shape[axis+1:])
	}
	return p
}

// part picks count indexes of an axis, step apart from start.
func (p pattern) part(axis, start, count, step int) pattern {
	p.lengths, p.strides = slices.Clone(p.lengths), slices.Clone(p.strides)
	p.offset += start * p.strides[axis]
	p.lengths[axis], p.strides[axis] = count, step*p.strides[axis]
	return p
}

// repeated inserts an axis along which the same elements are picked.
func (p pattern) repeated(axis, times int) pattern {
	p.lengths, p.strides = slices.Insert(slices.Clone(p.lengths), axis, times), slices.Insert(slices.Clone(p.strides), axis, 0)
	return p
}

func (p pattern) permuted(axes ...int) pattern {
	q := pattern{offset: p.offset}
	for _, axis := range axes {
		q.lengths, q.strides = append(q.lengths, p.lengths[axis]), append(q.strides, p.strides[axis])
	}
	return q
}

// simplified joins the axes that act as one, and has at least one.
func (p pattern) simplified() pattern {
	q := pattern{p.offset, []int{1}, []int{0}, p.current}
	for axis, n := range p.lengths {
		switch last, stride := len(q.lengths)-1, p.strides[axis]; {
		case n == 1:
		case q.lengths[last] == 1 || q.strides[last] == n*stride:
			q.lengths[last], q.strides[last] = q.lengths[last]*n, stride
		default:
			q.lengths, q.strides = append(q.lengths, n), append(q.strides, stride)
		}
	}
	return q
}

// rows calls visit for each run of the last axis, with the numbers of its first
// element among the picked and in the tensor.
func (p pattern) rows(visit func(picked, at, n, stride int)) {
	if p.current != nil {
		p = p.current().simplified()
	}
	picked, last := 0, len(p.lengths)-1
	var descend func(axis, at int)
	descend = func(axis, at int) {
		if axis == last {
			visit(picked, at, p.lengths[last], p.strides[last])
			picked += p.lengths[last]
			return
		}
		for i := 0; i < p.lengths[axis]; i++ {
			descend(axis+1, at+i*p.strides[axis])
		}
	}
	descend(0, p.offset)
}

func picking[T kernel.Float](p pattern) sliceFunc[T] {
	return func(dst []T, inputs [][]T) {
		p.rows(func(picked, at, n, stride int) {
			row, src := dst[picked:picked+n], inputs[0]
			if stride == 1 {
				copy(row, src[at:])
				return
			}
			for i := range row {
				row[i] = src[at+i*stride]
			}
		})
	}
}

// placing sums in float64, so that a long broadcast does not drift.
func placing[T kernel.Float](p pattern) sliceFunc[T] {
	return func(dst []T, inputs [][]T) {
		sums := make([]float64, len(dst))
		p.rows(func(picked, at, n, stride int) {
			for i, v := range inputs[0][picked : picked+n] {
				sums[at+i*stride] += float64(v)
			}
		})
		for i, v := range sums {
			dst[i] = T(v)
		}
	}
}

// pick returns the elements of x that p picks.
func (b *builder) pick(x *G.Node, p pattern, result layout) *G.Node {
	p = p.simplified()
	return b.add(&step{
		name: fmt.Sprint("Pick", p), wrt: []bool{true}, run: onSlices(1, picking[float32](p), picking[float64](p)),
		derive: func(b *builder, inputs G.Nodes, _, seed *G.Node) G.Nodes {
			return G.Nodes{b.place(seed, p, like(inputs[0]))}
		},
	}, result, x)
}

// place is the adjoint of pick: zeros, with each element of x added where p points.
func (b *builder) place(x *G.Node, p pattern, result layout) *G.Node {
	p = p.simplified()
	if p.offset == 0 && slices.Equal(p.lengths, []int{engine.Size(result.shape)}) && p.strides[0] == 1 {
		return b.pick(x, p, result)
	}
	return b.add(&step{
		name: fmt.Sprint("Place", p), wrt: []bool{true}, run: onSlices(1, placing[float32](p), placing[float64](p)),
		derive: func(b *builder, inputs G.Nodes, _, seed *G.Node) G.Nodes {
			return G.Nodes{b.pick(seed, p, like(inputs[0]))}
		},
	}, result, x)
}

// reshape returns x if it has the layout, and else a copy that has.
func (b *builder) reshape(x *G.Node, to layout) *G.Node {
	from := like(x)
	if from.dtype == to.dtype && from.dims == to.dims && slices.Equal(from.shape, to.shape) {
		return x
	}
	if b.err == nil && engine.Size(from.shape) != engine.Size(to.shape) {
		b.fail(fmt.Errorf("a gradient has shape %v, want %v", from.shape, to.shape))
	}
	return b.pick(x, whole(to.shape), to)
}

// expand gives x the shape, by repeating it if it is a single number.
func (b *builder) expand(x *G.Node, shape []int) *G.Node {
	if engine.Size(like(x).shape) == engine.Size(shape) {
		return b.reshape(x, shaped(x, shape...))
	}
	return b.pick(x, whole(nil).repeated(0, engine.Size(shape)), shaped(x, shape...))
}

// contract is the adjoint of expand, back to the layout of n.
func (b *builder) contract(g, n *G.Node) *G.Node {
	if count := engine.Size(like(g).shape); count != engine.Size(n.Shape()) {
		return b.place(g, whole(nil).repeated(0, count), like(n))
	}
	return g
}
