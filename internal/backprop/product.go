package backprop

import (
	"fmt"

	"gonum.org/v1/gonum/blas"
	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/activation/activation/internal/engine"
	"github.com/activation/activation/internal/kernel"
)

// A product is a batch of matrix products, each (m, k) by (k, n). An operand may be
// stored transposed. Every form of Mul is one, and so are its gradients.
type product struct {
	batch, m, k, n int
	transA, transB bool
}

// multiply runs on the BLAS that Gorgonia uses.
func (b *builder) multiply(p product, x, y *G.Node, result nodeType) *G.Node {
	return b.add(&fixedOp{
		name: fmt.Sprint("Product", p), wrt: []bool{true, true},
		run: onSlices(2,
			func(dst []float32, in [][]float32) { addProducts(p, G.WhichBLAS().Sgemm, dst, in[0], in[1]) },
			func(dst []float64, in [][]float64) { addProducts(p, G.WhichBLAS().Dgemm, dst, in[0], in[1]) }),
		rule: func(s site, input int) *G.Node { return p.gradient(s.builder, input, s.inputs[0], s.inputs[1], s.seed) },
	}, result, x, y)
}

// A gemm is the BLAS's general matrix product.
type gemm[T kernel.Float] func(ta, tb blas.Transpose, m, n, k int, alpha T, a []T, lda int, b []T, ldb int, beta T, c []T, ldc int)

func addProducts[T kernel.Float](p product, f gemm[T], dst, a, b []T) {
	ta, lda, tb, ldb := blas.NoTrans, p.k, blas.NoTrans, p.n
	if p.transA {
		ta, lda = blas.Trans, p.m
	}
	if p.transB {
		tb, ldb = blas.Trans, p.k
	}
	for i := 0; i < p.batch && p.k > 0; i++ {
		f(ta, tb, p.m, p.n, p.k, 1, a[i*p.m*p.k:], lda, b[i*p.k*p.n:], ldb, 1, dst[i*p.m*p.n:], p.n)
	}
}

// gradient returns that of the product's first or second input, given g, that of its result.
func (p product) gradient(b *builder, input int, x, y, g *G.Node) *G.Node {
	switch {
	case input == 0 && p.transA: // y·gᵀ
		return b.multiply(product{batch: p.batch, m: p.k, k: p.n, n: p.m, transA: p.transB, transB: true}, y, g, typeOf(x))
	case input == 0: // g·yᵀ
		return b.multiply(product{batch: p.batch, m: p.m, k: p.n, n: p.k, transB: !p.transB}, g, y, typeOf(x))
	case p.transB: // gᵀ·x
		return b.multiply(product{batch: p.batch, m: p.n, k: p.m, n: p.k, transA: true, transB: p.transA}, g, x, typeOf(y))
	default: // xᵀ·g
		return b.multiply(product{batch: p.batch, m: p.k, k: p.m, n: p.n, transA: !p.transA}, x, g, typeOf(y))
	}
}

// The values of Gorgonia's āBinaryOperator.
const (
	matrixByMatrix = iota
	matrixByVector
	vectorDot
	outerProduct
	batchedProduct
)

func productKind(op G.Op) uint64 { return field(op, "āBinaryOperator").Uint() }

// productOf returns the product that a stock op makes of two shapes.
func productOf(op G.Op, x, y tensor.Shape) product {
	p := product{batch: 1, transA: field(op, "transA").Bool(), transB: field(op, "transB").Bool()}
	switch productKind(op) {
	case vectorDot:
		p.m, p.k, p.n = 1, engine.Size(x), 1
	case outerProduct:
		p.m, p.k, p.n = engine.Size(x), 1, engine.Size(y)
	default:
		p.batch, p.m, p.k = engine.Size(x[:len(x)-2]), x[len(x)-2], x[len(x)-1]
		if p.transA {
			p.m, p.k = p.k, p.m
		}
		p.n = engine.Size(y) / max(p.batch*p.k, 1)
	}
	return p
}

func productRule(s site, input int) *G.Node {
	x, y := s.inputs[0], s.inputs[1]
	return productOf(s.op, x.Shape(), y.Shape()).gradient(s.builder, input, x, y, s.seed)
}

// tensordotRule moves the contracted axes to the end, which leaves a matrix product.
func tensordotRule(s site, input int) *G.Node {
	var matrices [2]*G.Node
	var orders [2][]int
	var rows [2]int
	inner := 1
	for _, axis := range intsField(s.op, "aAxes") {
		inner *= s.shape()[axis]
	}
	for i, name := range []string{"aAxes", "bAxes"} {
		in := s.inputs[i]
		rows[i], orders[i] = size(in)/max(inner, 1), lastly(len(in.Shape()), intsField(s.op, name))
		matrices[i] = s.permute(in, in.Shape(), orders[i], shaped(in, rows[i], inner))
	}
	p := product{batch: 1, m: rows[0], k: inner, n: rows[1], transB: true}
	g := p.gradient(s.builder, input, matrices[0], matrices[1], s.seed)
	return s.unpermute(g, s.inputs[input].Shape(), orders[input], typeOf(s.inputs[input]))
}
