package backprop

import (
	"fmt"

	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/activation/activation/internal/engine"
	"github.com/activation/activation/internal/kernel"
)

// multiply runs on the BLAS that Gorgonia uses. Every form of Mul is such a product, and so are its gradients.
func (b *builder) multiply(p kernel.Product, x, y *G.Node, result nodeType) *G.Node {
	return b.add(&fixedOp{
		name: fmt.Sprint("Product", p), wrt: []bool{true, true},
		run:  onSlices(2, multiplying[float32](p), multiplying[float64](p)),
		rule: func(s site, input int) *G.Node { return s.productGrad(p, input, s.inputs[0], s.inputs[1], s.seed) },
	}, result, x, y)
}

func multiplying[T kernel.Float](p kernel.Product) sliceFunc[T] {
	return func(dst []T, in [][]T) {
		clear(dst)
		kernel.AddProduct(G.WhichBLAS(), p, dst, in[0], in[1])
	}
}

// productGrad returns the gradient of a product's first or second input, given g, that of its result.
func (b *builder) productGrad(p kernel.Product, input int, x, y, g *G.Node) *G.Node {
	switch {
	case input == 0 && p.TransA: // y·gᵀ
		return b.multiply(kernel.Product{Batch: p.Batch, M: p.K, K: p.N, N: p.M, TransA: p.TransB, TransB: true}, y, g, typeOf(x))
	case input == 0: // g·yᵀ
		return b.multiply(kernel.Product{Batch: p.Batch, M: p.M, K: p.N, N: p.K, TransB: !p.TransB}, g, y, typeOf(x))
	case p.TransB: // gᵀ·x
		return b.multiply(kernel.Product{Batch: p.Batch, M: p.N, K: p.M, N: p.K, TransA: true, TransB: p.TransA}, g, x, typeOf(y))
	default: // xᵀ·g
		return b.multiply(kernel.Product{Batch: p.Batch, M: p.K, K: p.M, N: p.N, TransA: !p.TransA}, x, g, typeOf(y))
	}
}

// productOf returns the product that a stock op makes of two shapes.
func productOf(op productFields, x, y tensor.Shape) kernel.Product {
	p := kernel.Product{Batch: 1, TransA: op.TransA, TransB: op.TransB}
	switch op.Kind {
	case vectorDot:
		p.M, p.K, p.N = 1, engine.Size(x), 1
	case outerProduct:
		p.M, p.K, p.N = engine.Size(x), 1, engine.Size(y)
	case matrixByMatrix, matrixByVector, batchedProduct:
		p.Batch, p.M, p.K = engine.Size(x[:len(x)-2]), x[len(x)-2], x[len(x)-1]
		if p.TransA {
			p.M, p.K = p.K, p.M
		}
		p.N = engine.Size(y) / max(p.Batch*p.K, 1)
	}
	return p
}

func productRule(s site, input int) *G.Node {
	x, y := s.inputs[0], s.inputs[1]
	return s.productGrad(productOf(decode[productFields](s.op), x.Shape(), y.Shape()), input, x, y, s.seed)
}

// tensordotRule moves the contracted axes to the end, which leaves a matrix product.
func tensordotRule(s site, input int) *G.Node {
	var matrices [2]*G.Node
	var orders [2][]int
	var rows [2]int
	op, inner := decode[tensordotFields](s.op), 1
	for _, axis := range op.AxesA {
		inner *= s.shape()[axis]
	}
	for i, axes := range [][]int{op.AxesA, op.AxesB} {
		in := s.inputs[i]
		rows[i], orders[i] = size(in)/max(inner, 1), lastly(len(in.Shape()), axes)
		matrices[i] = s.permute(in, in.Shape(), orders[i], shaped(in, rows[i], inner))
	}
	p := kernel.Product{Batch: 1, M: rows[0], K: inner, N: rows[1], TransB: true}
	g := s.productGrad(p, input, matrices[0], matrices[1], s.seed)
	return s.unpermute(g, s.inputs[input].Shape(), orders[input], typeOf(s.inputs[input]))
}
