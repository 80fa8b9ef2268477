package kernel

import "github.com/activation/activation/internal/simd"

// SoftmaxGradFromOutput is [SoftmaxGrad] for long contiguous rows. It takes the softmax's output p as X,
// which saves computing the exponentials again. For a row in which the rounding errors of p would
// show, it falls back to SoftmaxGrad on the Logits.
var SoftmaxGradFromOutput = &RowOp{f32: softmaxGradFromOutput[float32], f64: softmaxGradFromOutput[float64]}

// SuitsGradFromOutput reports whether the rows are long and contiguous. Other rows must be copied into
// staging buffers. That copying costs more than the exponentials, so there is little to save.
func SuitsGradFromOutput[T Float](a Axis) bool {
	return a.Size() > 0 && plan[T](a).arrangement == directAlong
}

// softmaxGradFromOutput computes p·(g − mean), where mean is Σ p·g / Σ p. The rounded p do not add up to
// exactly 1. Without the division, that error would swamp the gradient of a row in which one p is near 1.
func softmaxGradFromOutput[T Float](t *tile[T]) {
	// Besides the result, the folds leave three numbers for each row, which tell whether it is accurate:
	//   - lost is the largest 1 + |g| among the elements whose p has underflowed to a subnormal number or 0.
	//     It is 0 if there are no such elements.
	//   - sizes is Σ |p·g|, the scale against which the error of the mean is measured.
	//   - peaks is the largest |result|.
	lost, sizes, means, peaks := t.slot(simd.SlotLostGrad), t.slot(simd.SlotTermSizes), t.slot(simd.SlotWeight), t.slot(simd.SlotPeak)
	clear(lost)
	clear(sizes)
	clear(peaks)
	t.sumAndWeight(simd.FoldDot)
	t.update(simd.UpdateDivide)
	t.fold(simd.FoldCentred)
	for lane, mean := range means[:t.count] {
		// A p that has underflowed has an absolute error of about the smallest subnormal number. The
		// result multiplies that error by |g − mean|, which is at most lost − 1 + |mean|. A factor of
		// up to 2 is tolerable.
		underflowShows := lost[lane] > 0 && lost[lane]-1+max(mean, -mean) > 2

		// If each p has a relative error ε, the mean is off by Σ ε·p·(g − mean), which is Σ ε·result.
		// The ε have random signs, so they mostly cancel among many results of similar size. Nothing
		// cancels the term of a result that dominates the row, which is taken to mean over half of Σ |p·g|.
		oneDominates := peaks[lane] > sizes[lane]/2

		// The mean is not finite if the row has a NaN, or a g that is infinite or overflows the sum.
		if underflowShows || oneDominates || !isFinite(mean) {
			t.gradFromLogits(lane)
		}
	}
}

// gradFromLogits recomputes one lane's row of the result from the logits, in a tile of its own.
func (t *tile[T]) gradFromLogits(lane int) {
	row := t.first + lane
	own := newTile(t.result, &RowArgs[T]{Axis: t.Axis, X: t.args.Logits, G: t.args.G}, false)
	defer own.release()
	own.moveTo(row, row+1)
	compute := func(own *tile[T]) {
		own.data.g = t.data.g[lane*t.Length:] // If the result aliases G, only t's copy of G is intact.
		softmaxGrad(own)
	}
	if t.args.LogitsMask != nil {
		own.runMasked(t.args.LogitsMask, compute)
		return
	}
	own.load(&buffers[T]{dst: t.result, x: t.args.Logits, g: t.args.G})
	compute(own)
}
