package kernel

import (
	"github.com/activation/activation/internal/simd"
)

// The softmax, and what its derivatives are made of. p is the softmax of X.
var (
	// Softmax is p.
	Softmax = &RowOp{f32: softmax[float32], f64: softmax[float64], short: simd.ShortSoftmax, overlap: &softmaxOverlap}

	// SoftmaxGrad is p·(G − Σ p·G), with a G of 0 where X is −Inf.
	SoftmaxGrad = &RowOp{f32: softmaxGrad[float32], f64: softmaxGrad[float64]}

	// LogSoftmax is log p.
	LogSoftmax = &RowOp{f32: logSoftmax[float32], f64: logSoftmax[float64], short: simd.ShortLogSoftmax, overlap: &logSoftmaxOverlap}

	// LogSoftmaxGrad is G − p·Σ G.
	LogSoftmaxGrad = &RowOp{f32: logSoftmaxGrad[float32], f64: logSoftmaxGrad[float64]}

	// RowTotal is Σ G.
	RowTotal = &RowOp{f32: rowTotal[float32], f64: rowTotal[float64], reduces: true, ignoresX: true}

	// RowSpread is a row's factor, at all its elements.
	RowSpread = &RowOp{f32: rowSpread[float32], f64: rowSpread[float64], ignoresX: true}
)

func softmax[T Float](t *tile[T]) {
	t.exponentials()
	t.update(simd.UpdateInvert)
	t.body.g = t.body.dst
	t.fold(simd.FoldNormalize)
}

func softmaxGrad[T Float](t *tile[T]) {
	t.maxima()
	t.bothSums(simd.FoldExpDot)
	t.update(simd.UpdateDivide)
	t.fold(simd.FoldSoftmaxGrad)
}

func logSoftmax[T Float](t *tile[T]) {
	t.logDenominator()
	t.fold(simd.FoldLogShare)
}

func logSoftmaxGrad[T Float](t *tile[T]) {
	t.set(simd.SlotScale, 1)
	t.residual()
}

func rowTotal[T Float](t *tile[T]) {
	t.writeEach(t.weigh(simd.FoldTotal))
}

func rowSpread[T Float](t *tile[T]) {
	t.setFactors(simd.SlotScale, 1)
	t.fold(simd.FoldSpread)
}
