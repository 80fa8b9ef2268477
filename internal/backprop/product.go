package backprop

import (
	"fmt"
	"slices"

	"gonum.org/v1/gonum/blas"
	G "gorgonia.org/gorgonia"

	"github.com/activation/activation/internal/engine"
)

// A product is a batch of matrix products, each (m, k) by (k, n). An operand may be
// stored transposed. Every form of Mul is one, and so are its gradients.
type product struct {
	batch, m, k, n int
	transA, transB bool
}

// multiply runs on the BLAS that Gorgonia uses.
func (b *builder) multiply(p product, x, y *G.Node, result layout) *G.Node {
	return b.add(&step{
		name: fmt.Sprint("Product", p), wrt: []bool{true, true},
		run: onSlices(2,
			func(dst []float32, in [][]float32) { gemm(p, G.WhichBLAS().Sgemm, dst, in[0], in[1]) },
			func(dst []float64, in [][]float64) { gemm(p, G.WhichBLAS().Dgemm, dst, in[0], in[1]) }),
		derive: func(b *builder, in G.Nodes, _, seed *G.Node) G.Nodes {
			return G.Nodes{p.gradient(b, 0, in[0], in[1], seed), p.gradient(b, 1, in[0], in[1], seed)}
		},
	}, result, x, y)
}

func gemm[T float32 | float64](p product, f func(ta, tb blas.Transpose, m, n, k int, alpha T, a []T, lda int, b []T, ldb int, beta T, c []T, ldc int), dst, a, b []T) {
	ta, lda, tb, ldb := blas.NoTrans, p.k, blas.NoTrans, p.n
	if p.transA {
		ta, lda = blas.Trans, p.m
	}
	if p.transB {
		tb, ldb = blas.Trans, p.k
	}
	for i := 0; i < p.batch && p.k > 0; i++ {
		f(ta, tb, p.m, p.n, p.k, 1, a[i*p.m*p.k:], lda, b[i*p.k*p.n:], ldb, 0, dst[i*p.m*p.n:], p.n)
	}
}

// gradient returns that of the product's first or second operand.
func (p product) gradient(b *builder, operand int, x, y, g *G.Node) *G.Node {
	switch {
	case operand == 0 && p.transA:
		return b.multiply(product{p.batch, p.k, p.n, p.m, p.transB, true}, y, g, like(x))
	case operand == 0:
		return b.multiply(product{p.batch, p.m, p.n, p.k, false, !p.transB}, g, y, like(x))
	case p.transB:
		return b.multiply(product{p.batch, p.n, p.m, p.k, true, p.transA}, g, x, like(y))
	default:
		return b.multiply(product{p.batch, p.k, p.m, p.n, !p.transA, false}, x, g, like(y))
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

func productRule(s site, i int) *G.Node {
	x, y := s.inputs[0].Shape(), s.inputs[1].Shape()
	p := product{batch: 1, transA: field(s.op, "transA").Bool(), transB: field(s.op, "transB").Bool()}
	switch productKind(s.op) {
	case vectorDot:
		p.m, p.k, p.n = 1, engine.Size(x), 1
	case outerProduct:
		p.m, p.k, p.n = engine.Size(x), 1, engine.Size(y)
	default:
		if p.batch, p.m, p.k = engine.Size(x[:len(x)-2]), x[len(x)-2], x[len(x)-1]; p.transA {
			p.m, p.k = p.k, p.m
		}
		p.n = engine.Size(y) / max(p.batch*p.k, 1)
	}
	if engine.Size(y) != p.batch*p.k*p.n || engine.Size(s.output.Shape()) != p.batch*p.m*p.n {
		return s.refuse("its shapes do not make a product")
	}
	return p.gradient(s.builder, i, s.inputs[0], s.inputs[1], s.seed)
}

// tensordotRule moves the contracted axes together, which leaves a matrix product.
func tensordotRule(s site, i int) *G.Node {
	var matrices [2]*G.Node
	var patterns [2]pattern
	var inner, outer [2]int
	for j, name := range []string{"aAxes", "bAxes"} {
		shape, axes := s.inputs[j].Shape(), ints(field(s.op, name))
		inner[j] = engine.Size(whole(shape).permuted(axes...).lengths)
		outer[j] = engine.Size(shape) / max(inner[j], 1)
		patterns[j] = whole(shape).permuted(append(otherAxes(len(shape), axes), axes...)...)
		matrices[j] = s.pick(s.inputs[j], patterns[j], shaped(s.inputs[j], outer[j], inner[j]))
	}
	p := product{1, outer[0], inner[0], outer[1], false, true}
	return s.place(p.gradient(s.builder, i, matrices[0], matrices[1], s.seed), patterns[i], like(s.inputs[i]))
}

func otherAxes(rank int, axes []int) (others []int) {
	for axis := 0; axis < rank; axis++ {
		if !slices.Contains(axes, axis) {
			others = append(others, axis)
		}
	}
	return others
}
