package kernel

import "github.com/activation/activation/internal/simd"

// SoftmaxGradFromOutput is SoftmaxGrad for long rows without gaps, given the softmax itself for X. That spares
// it the exponentials. It starts again from the Logits in a row for which it would be less accurate.
var SoftmaxGradFromOutput = &RowOp{f32: softmaxGradFromOutput[float32], f64: softmaxGradFromOutput[float64]}

// SuitsGradFromOutput reports whether rows are long and without gaps. Moving others costs more than their exponentials.
func SuitsGradFromOutput[T Float](a Axis) bool {
	return a.Size() > 0 && plan[T](a).arrangement == inPlace
}

// softmaxGradFromOutput divides the mean of G by Σ p. That is not quite 1, and the difference would be
// all of the gradient where the model is sure.
func softmaxGradFromOutput[T Float](t *tile[T]) {
	lost, sizes, means, peaks := t.slot(simd.SlotLostGrad), t.slot(simd.SlotTermSizes), t.slot(simd.SlotWeight), t.slot(simd.SlotPeak)
	clear(lost)
	clear(sizes)
	clear(peaks)
	t.bothSums(simd.FoldDot)
	t.update(simd.UpdateDivide)
	t.fold(simd.FoldCentred)
	for lane, mean := range means[:t.count] {
		// A p that has underflowed is off by about the least number, which a large G would magnify.
		magnified := lost[lane] > 0 && lost[lane]-1+max(mean, -mean) > 2

		// The mean is off by the sum of each result times the relative error of its p. That fades
		// beside the sizes of the mean's terms, unless a few results stand out.
		swayed := peaks[lane] > sizes[lane]/2
		if magnified || swayed || !isFinite(mean) {
			t.gradFromLogits(lane)
		}
	}
}

func (t *tile[T]) gradFromLogits(lane int) {
	row := t.first + lane
	own := newTile(t.result, &RowArgs[T]{Axis: t.Axis, X: t.args.Logits, G: t.args.G}, false)
	defer own.release()
	own.moveTo(row, row+1)
	compute := func(own *tile[T]) {
		own.body.g = t.body.g[lane*t.Length:] // which is a copy if the result has taken its place
		softmaxGrad(own)
	}
	if t.args.LogitsMask != nil {
		own.runMasked(t.args.LogitsMask, compute)
		return
	}
	own.load(&buffers[T]{dst: t.result, x: t.args.Logits, g: t.args.G})
	compute(own)
}
