package kernel

import "github.com/activation/activation/internal/simd"

// The softmax, and the ops that its derivatives are built from. p is the softmax of X, G is the
// upstream gradient, and Σ sums over a row.
var (
	// Softmax is p.
	Softmax = &RowOp{f32: softmax[float32], f64: softmax[float64], short: simd.ShortSoftmax, overlap: &softmaxOverlap}

	// SoftmaxGrad is p·(G − Σ p·G). G counts as 0 where X is −Inf.
	SoftmaxGrad = &RowOp{f32: softmaxGrad[float32], f64: softmaxGrad[float64]}

	// LogSoftmax is log p.
	LogSoftmax = &RowOp{f32: logSoftmax[float32], f64: logSoftmax[float64], short: simd.ShortLogSoftmax, overlap: &logSoftmaxOverlap}

	// LogSoftmaxGrad is G − p·Σ G.
	LogSoftmaxGrad = &RowOp{f32: logSoftmaxGrad[float32], f64: logSoftmaxGrad[float64]}

	// RowTotal is Σ G.
	RowTotal = &RowOp{f32: rowTotal[float32], f64: rowTotal[float64], reduces: true, ignoresX: true}

	// RowSpread fills each row with its entry in Factors.
	RowSpread = &RowOp{f32: rowSpread[float32], f64: rowSpread[float64], ignoresX: true}
)

func softmax[T Float](t *tile[T]) {
	t.exponentials()
	t.update(simd.UpdateInvert)
	t.data.g = t.data.dst
	t.fold(simd.FoldNormalize)
}

func softmaxGrad[T Float](t *tile[T]) {
	t.maxima()
	t.sumAndWeight(simd.FoldExpDot)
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
	t.writeEach(t.sumIntoWeight(simd.FoldTotal))
}

func rowSpread[T Float](t *tile[T]) {
	t.setFactors(simd.SlotScale, 1)
	t.fold(simd.FoldSpread)
}
