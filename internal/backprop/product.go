package backprop

import (
	"fmt"

	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/activation/activation/internal/engine"
	"github.com/activation/activation/internal/kernel"
)

// multiply runs on the BLAS that Gorgonia uses. Every form of Mul is such a product, and so are its gradients.
func multiply(p kernel.Product, x, y *value, result engine.Type) *value {
	rule := func(s engine.Site) []*value {
		x, y := s.Inputs[0], s.Inputs[1]
		return []*value{productGrad(p, 0, x, y, s.Upstream), productGrad(p, 1, x, y, s.Upstream)}
	}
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

// productGrad returns the gradient of a product's first or second input, given g, that of its result.
func productGrad(p kernel.Product, input int, x, y, g *value) *value {
	switch {
	case input == 0 && p.TransA: // y·gᵀ
		return multiply(kernel.Product{Batch: p.Batch, M: p.K, K: p.N, N: p.M, TransA: p.TransB, TransB: true}, y, g, x.Type)
	case input == 0: // g·yᵀ
		return multiply(kernel.Product{Batch: p.Batch, M: p.M, K: p.N, N: p.K, TransB: !p.TransB}, g, y, x.Type)
	case p.TransB: // gᵀ·x
		return multiply(kernel.Product{Batch: p.Batch, M: p.N, K: p.M, N: p.K, TransA: true, TransB: p.TransA}, g, x, y.Type)
	default: // xᵀ·g
		return multiply(kernel.Product{Batch: p.Batch, M: p.K, K: p.M, N: p.N, TransA: !p.TransA}, x, g, y.Type)
	}
}

// productOf returns the product that a stock op makes of two shapes.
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

func productRule(s site, input int) *value {
	x, y := s.Inputs[0], s.Inputs[1]
	return productGrad(productOf(decode[productFields](s.op), x.Shape, y.Shape), input, x, y, s.Upstream)
}

// tensordotRule moves the contracted axes to the end, which leaves a matrix product.
func tensordotRule(s site, input int) *value {
	var matrices [2]*value
	var orders [2][]int
	var rows [2]int
	op, inner := decode[tensordotFields](s.op), 1
	for _, axis := range op.AxesA {
		inner *= s.shape()[axis]
	}
	for i, axes := range [][]int{op.AxesA, op.AxesB} {
		in := s.Inputs[i]
		rows[i], orders[i] = in.Size()/max(inner, 1), lastly(len(in.Shape), axes)
		matrices[i] = permute(in, in.Shape, orders[i], in.WithShape(rows[i], inner))
	}
	p := kernel.Product{Batch: 1, M: rows[0], K: inner, N: rows[1], TransB: true}
	g := productGrad(p, input, matrices[0], matrices[1], s.Upstream)
	return unpermute(g, s.Inputs[input].Shape, orders[input], s.Inputs[input].Type)
}
