package backprop

import (
	"fmt"

	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/activation/activation/internal/engine"
	"github.com/activation/activation/internal/kernel"
)

// multiply returns the matrix product p of x and y, computed by the BLAS that Gorgonia is set to use.
// Every kind of stock Mul is such a product, and so are its gradients.
func multiply(p kernel.Product, x, y *value, result engine.Type) *value {
	rule := func(s engine.Site) []*value { return productGrads(p, s.Inputs[0], s.Inputs[1], s.Upstream) }
	return engine.Custom{
		Name: fmt.Sprint("Product", p), Result: result, Rule: rule, Differentiable: both,
		Kernel: engine.OnFloats(2, multiplying[float32](p), multiplying[float64](p)),
	}.Of(x, y)
}

func multiplying[T kernel.Float](p kernel.Product) engine.SliceFunc[T] {
	return func(dst []T, in [][]T) {
		clear(dst)
		kernel.AddProduct(G.WhichBLAS(), p, dst, in[0], in[1])
	}
}

// productGrads returns the gradients of a product's two inputs, given the upstream gradient g.
func productGrads(p kernel.Product, x, y, g *value) []*value {
	var dx, dy *value
	if p.TransA { // y·gᵀ
		dx = multiply(kernel.Product{Batch: p.Batch, M: p.K, K: p.N, N: p.M, TransA: p.TransB, TransB: true}, y, g, x.Type)
	} else { // g·yᵀ
		dx = multiply(kernel.Product{Batch: p.Batch, M: p.M, K: p.N, N: p.K, TransB: !p.TransB}, g, y, x.Type)
	}
	if p.TransB { // gᵀ·x
		dy = multiply(kernel.Product{Batch: p.Batch, M: p.N, K: p.M, N: p.K, TransA: true, TransB: p.TransA}, g, x, y.Type)
	} else { // xᵀ·g
		dy = multiply(kernel.Product{Batch: p.Batch, M: p.K, K: p.M, N: p.N, TransA: !p.TransA}, x, g, y.Type)
	}
	return []*value{dx, dy}
}

// productOf returns the matrix product that a stock op computes on inputs of the shapes x and y.
func productOf(op productFields, x, y tensor.Shape) kernel.Product {
	p := kernel.Product{Batch: 1, TransA: op.TransA, TransB: op.TransB}
	switch op.Kind {
	case vectorDot:
		p.M, p.K, p.N = 1, kernel.Size(x), 1
	case outerProduct:
		p.M, p.K, p.N = kernel.Size(x), 1, kernel.Size(y)
	case matrixByMatrix, matrixByVector, batchedProduct:
		p.Batch, p.M, p.K = kernel.Size(x[:len(x)-2]), x[len(x)-2], x[len(x)-1]
		if p.TransA {
			p.M, p.K = p.K, p.M
		}
		p.N = kernel.Size(y) / max(p.Batch*p.K, 1)
	}
	return p
}

func productRule(s engine.Site) []*value {
	x, y := s.Inputs[0], s.Inputs[1]
	return productGrads(productOf(decode[productFields](s.Stock), x.Shape, y.Shape), x, y, s.Upstream)
}

// tensordotRule moves the contracted axes of both inputs to the end. That turns Tensordot into a matrix
// product, whose gradients are then permuted back.
func tensordotRule(s engine.Site) []*value {
	var matrices [2]*value
	var orders [2][]int
	var rows [2]int
	op, inner := decode[tensordotFields](s.Stock), 1
	for _, axis := range op.AxesA {
		inner *= inputShape(s)[axis]
	}
	for i, axes := range [][]int{op.AxesA, op.AxesB} {
		in := s.Inputs[i]
		rows[i], orders[i] = in.Size()/max(inner, 1), axesLast(len(in.Shape), axes)
		matrices[i] = permute(in, in.Shape, orders[i], in.WithShape(rows[i], inner))
	}
	p := kernel.Product{Batch: 1, M: rows[0], K: inner, N: rows[1], TransB: true}
	grads := productGrads(p, matrices[0], matrices[1], s.Upstream)
	for i, in := range s.Inputs {
		grads[i] = unpermute(grads[i], in.Shape, orders[i], in.Type)
	}
	return grads
}
