package kernel

import (
	"bytes"

	"github.com/activation/activation/internal/simd"
)

// The softmax, and what its derivatives are made of. p is the softmax of X.
var (
	// Softmax is p.
	Softmax = &RowOp{f32: softmax[float32], f64: softmax[float64]}

	// SoftmaxGrad is p·(G − Σ p·G), with a G of 0 where X is −Inf.
	SoftmaxGrad = &RowOp{f32: softmaxGrad[float32], f64: softmaxGrad[float64]}

	// SoftmaxBack is SoftmaxGrad, with p for X. It reads the Logits only for a row whose p does not tell enough.
	SoftmaxBack = &RowOp{f32: softmaxBack[float32], f64: softmaxBack[float64], writesLast: true}

	// LogSoftmax is log p.
	LogSoftmax = &RowOp{f32: logSoftmax[float32], f64: logSoftmax[float64]}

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
	t.fold(simd.FoldShare)
}

func softmaxGrad[T Float](t *tile[T]) {
	t.maxima()
	t.bothSums(simd.FoldExpDot)
	t.update(simd.UpdateDivide)
	t.fold(simd.FoldSoftmaxGrad)
}

// softmaxBack divides the mean of G by Σ p. That is not quite 1, and the difference would be
// all of the gradient where the model is sure.
func softmaxBack[T Float](t *tile[T]) {
	t.set(simd.SlotMax, 0)
	t.bothSums(simd.FoldDot)
	t.update(simd.UpdateDivide)

	// A p that has underflowed is off by about the least number, which a large G would magnify.
	const largest = 2
	var redone map[int][]T
	lost, means := t.slot(simd.SlotMax), t.slot(simd.SlotWeight)
	t.eachSeries(func(s series) {
		for i, mean := range means[s.lane:][:s.count] {
			if lane := s.lane + i; !isFinite(mean) || lost[lane] > 0 && lost[lane]-1+max(mean, -mean) > largest {
				if redone == nil {
					redone = map[int][]T{}
				}
				redone[lane] = t.gradFromLogits(s.row+i*s.apart, lane)
			}
		}
	})
	t.fold(simd.FoldCentred)
	for lane, grad := range redone {
		t.line(t.body.dst, lane).set(grad)
	}
}

// gradFromLogits returns the SoftmaxGrad of one row, and nil for one that is masked throughout.
func (t *tile[T]) gradFromLogits(row, lane int) []T {
	if t.line(t.body.x, lane).isZero() {
		return nil
	}
	x, g, keep := make([]T, t.Length), t.line(t.body.g, lane).copy(), bytes.Repeat([]byte{1}, t.Length)
	for i := range x {
		at := (row/t.Inner*t.Length+i)*t.Inner + row%t.Inner
		x[i] = t.args.Logits[at]
		if m := t.args.LogitsMask; m != nil {
			writeMask(keep[i:i+1], m.keep, m.axes, at)
		}
	}
	shape := []int{t.Length}
	RunMasked(SoftmaxGrad, NewMask(keep, shape, shape), x, &RowArgs[T]{Axis: AxisOf(shape, 0), X: x, G: g, Serial: true})
	return x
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
