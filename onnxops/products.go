package onnxops

import (
	"math"
	"slices"

	"github.com/pkg/errors"
	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/activation/activation/internal/kernel"
	"github.com/activation/activation/internal/operand"
)

// This file has the matrix products, which run on the BLAS that Gorgonia is set to use.

// matMul computes MatMul, by NumPy's rules. The last two axes are the matrices, and any earlier
// axes are a batch, which is broadcast. A vector counts as a row on the left and as a column on the
// right, and that added axis is not in the result.
func matMul[T kernel.Float](c call) (*tensor.Dense, error) {
	a, b := c.inputs[0].Shape(), c.inputs[1].Shape()
	if len(a) == 0 || len(b) == 0 {
		return nil, errors.Errorf("A has shape %v and B %v, want no scalars", a, b)
	}
	var last []int // the axes of the result that follow the batch
	if len(a) == 1 {
		a = tensor.Shape{1, a[0]}
	} else {
		last = append(last, a[len(a)-2])
	}
	if len(b) == 1 {
		b = tensor.Shape{b[0], 1}
	} else {
		last = append(last, b[len(b)-1])
	}
	p := kernel.Product{Batch: 1, M: a[len(a)-2], K: a[len(a)-1], N: b[len(b)-1]}
	batch, err := commonShape(a[:len(a)-2], b[:len(b)-2])
	if err != nil || b[len(b)-2] != p.K {
		return nil, errors.Errorf("A has shape %v and B %v, which cannot be multiplied", c.inputs[0].Shape(), c.inputs[1].Shape())
	}
	shape := append(slices.Clone(batch), last...)
	if err := checkSize(shape); err != nil {
		return nil, err
	}
	// If B is a single matrix, all the rows of A's batch make one large product with it.
	if len(b) == 2 {
		p.M, batch = kernel.Size(a[:len(a)-1]), nil
	}

	y := tensor.NewDense(c.inputs[0].Dtype(), shape)
	left, right := elements[T](c.inputs[0]), elements[T](c.inputs[1])
	restoreNaN := losesNaN(c, left)
	for i := 0; i < kernel.Size(batch) && kernel.Size(shape) > 0; i++ {
		multiply(p, operand.Memory[T](y)[i*p.M*p.N:], left[matrixAt(a, batch, i):], right[matrixAt(b, batch, i):], restoreNaN)
	}
	return y, nil
}

// matrixAt returns the offset of one matrix in a row-major tensor of the given shape. The tensor's
// leading axes are broadcast to the shape batch, and i is a flat index into that shape.
func matrixAt(shape, batch []int, i int) (at int) {
	for own, axis := len(shape)-3, len(batch)-1; own >= 0 && axis >= 0; own, axis = own-1, axis-1 {
		at += i % batch[axis] % shape[own] * kernel.Size(shape[own+1:])
		i /= batch[axis]
	}
	return at
}

// gemm computes Gemm, which is alpha·A·B + beta·C, where A and B may be transposed.
func gemm[T kernel.Float](c call) (*tensor.Dense, error) {
	a, b, bias := c.inputs[0].Shape(), c.inputs[1].Shape(), c.inputs[2]
	p := kernel.Product{Batch: 1, TransA: c.integer("transA") != 0, TransB: c.integer("transB") != 0}
	ta, tb := bit(p.TransA), bit(p.TransB)
	if len(a) != 2 || len(b) != 2 || a[1-ta] != b[tb] {
		return nil, errors.Errorf("A has shape %v and B %v, want matrices that can be multiplied", a, b)
	}
	p.M, p.K, p.N = a[ta], a[1-ta], b[1-tb]
	shape := tensor.Shape{p.M, p.N}
	if err := checkSize(shape); err != nil {
		return nil, err
	}
	if bias != nil && !broadcastsTo(bias.Shape(), shape) {
		return nil, errors.Errorf("C has shape %v, which does not broadcast to %v", bias.Shape(), shape)
	}

	y := tensor.NewDense(c.inputs[0].Dtype(), shape)
	left := elements[T](c.inputs[0])
	multiply(p, operand.Memory[T](y), left, elements[T](c.inputs[1]), losesNaN(c, left))
	alpha, beta := T(c.get("alpha")), T(c.get("beta"))
	// ONNX Runtime does not read C if beta is 0, so an infinity in C must not make a NaN.
	if bias == nil || beta == 0 {
		bias = tensorOf(y.Dtype(), []T{0})
	}
	forEachChunk(operand.Memory[T](y), operand.ViewOf(y), operand.ViewOf(bias).BroadcastTo(shape), func(dst, product, bias []T) {
		for i := range dst {
			dst[i] = alpha*product[i] + beta*bias[i]
		}
	})
	return y, nil
}

// losesNaN reports whether the BLAS may miss a NaN in the product of a call's A and B. Gonum's BLAS
// skips each element of A that is 0. If the matching element of B is an infinity or NaN, their
// product should have been NaN.
//
// If B is a weight, whether it is finite is cached, so A need not be scanned for zeros.
func losesNaN[T kernel.Float](c call, a []T) bool {
	return (c.isFixed(1) || slices.Contains(a, 0)) && !c.finite(1)
}

// multiply adds the product a·b to y. With restoreNaN, it then writes a NaN wherever a 0 of a met
// an infinity or a NaN of b; see losesNaN.
func multiply[T kernel.Float](p kernel.Product, y, a, b []T, restoreNaN bool) {
	kernel.AddProduct(G.WhichBLAS(), p, y, a, b)
	if !restoreNaN {
		return
	}
	at := func(transposed bool, row, column, rows, columns int) int {
		if transposed {
			return column*rows + row
		}
		return row*columns + column
	}
	for k := 0; k < p.K; k++ {
		for j := 0; j < p.N; j++ {
			for i := 0; i < p.M && isNonFinite(b[at(p.TransB, k, j, p.K, p.N)]); i++ {
				if a[at(p.TransA, i, k, p.M, p.K)] == 0 {
					y[i*p.N+j] = T(math.NaN())
				}
			}
		}
	}
}

// addLinear adds x·wᵀ to y. Each row of x and of w has the given number of features. With the
// second matrix transposed, Gonum does not skip zeros, so no NaN is lost.
func addLinear[T kernel.Float](y, x, w []T, features int) {
	if features > 0 {
		kernel.AddProduct(G.WhichBLAS(), kernel.Product{Batch: 1, M: len(x) / features, K: features, N: len(w) / features, TransB: true}, y, x, w)
	}
}

// addToRows adds row to each row of y. An empty row adds nothing.
func addToRows[T kernel.Float](y, row []T) {
	for at := 0; at < len(y) && len(row) > 0; at += len(row) {
		calculate(opAdd, y[at:][:len(row)], y[at:], row)
	}
}
