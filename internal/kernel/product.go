package kernel

import (
	"gonum.org/v1/gonum/blas"

	"github.com/activation/activation/internal/simd"
)

// A BLAS is an implementation of the BLAS routines for both dtypes.
type BLAS interface {
	blas.Float32
	blas.Float64
}

// A Queue is a BLAS that queues its calls, and runs them only when DoWork is called.
type Queue interface{ DoWork() }

// A Product is a batch of matrix products, each (M, K) by (K, N). An operand may be stored transposed.
type Product struct {
	Batch, M, K, N int
	TransA, TransB bool
}

// AddProduct adds the products of a and b to dst.
func AddProduct[T Float](with BLAS, p Product, dst, a, b []T) {
	for i := 0; i < p.Batch && p.M*p.K*p.N > 0; i++ {
		gemm(with, p, dst[i*p.M*p.N:], p.N, a[i*p.M*p.K:], b[i*p.K*p.N:])
	}
}

type (
	gemvFunc[T Float] func(with BLAS, ta blas.Transpose, m, n int, alpha T, a []T, lda int, x []T, incX int, beta T, y []T, incY int)
	gemmFunc[T Float] func(with BLAS, ta, tb blas.Transpose, m, n, k int, alpha T, a []T, lda int, b []T, ldb int, beta T, c []T, ldc int)
)

// gemm adds one matrix product to dst, whose rows start pitch elements apart.
func gemm[T Float](with BLAS, p Product, dst []T, pitch int, a, b []T) {
	ta, lda, tb, ldb := blas.NoTrans, p.K, blas.NoTrans, p.N
	if p.TransA {
		ta, lda = blas.Trans, p.M
	}
	if p.TransB {
		tb, ldb = blas.Trans, p.K
	}
	if p.M == 1 && !p.TransB { // For a single row gemv is faster, because Gonum's gemm would cut it into small blocks.
		simd.ForDtype[gemvFunc[T]](gemvFunc[float32](BLAS.Sgemv), gemvFunc[float64](BLAS.Dgemv))(with, blas.Trans, p.K, p.N, 1, b, ldb, a, 1, 1, dst, 1)
	} else {
		simd.ForDtype[gemmFunc[T]](gemmFunc[float32](BLAS.Sgemm), gemmFunc[float64](BLAS.Dgemm))(with, ta, tb, p.M, p.N, p.K, 1, a, lda, b, ldb, 1, dst, pitch)
	}
	if queue, ok := with.(Queue); ok {
		queue.DoWork()
	}
}

// AddConvolution adds the convolution of the images with the filters to dst, which has a plane for
// each image and filter. The filters are divided into sets, and image i uses set i mod sets. That is
// how a grouped convolution runs, with each group of channels as an image.
//
// It unfolds the windows into the rows of a matrix, about 2²⁰ elements at a time to bound the memory,
// and multiplies the filters by its transpose. If the windows were columns, Gonum's BLAS would skip a
// weight of 0, and so lose the NaN that 0 times an infinity should give.
func AddConvolution[T Float](with BLAS, w Windows, sets int, dst, images, filters []T) {
	places, taps := w.Places(), w.Taps()
	count, most := len(filters)/sets/taps, min(places, max(1<<20/taps, 1))
	rows := make([]T, most*taps)
	for i := 0; i < w.Images; i++ {
		for first := 0; first < places; first += most {
			p := Product{M: count, K: taps, N: min(most, places-first), TransB: true}
			unfoldPlaces(w, rows[:p.N*taps], images[i*w.imageLen():], first, false)
			gemm(with, p, dst[i*count*places+first:], places, filters[i%sets*count*taps:], rows)
		}
	}
}
