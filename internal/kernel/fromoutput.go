package kernel

import "github.com/activation/activation/internal/simd"

// SoftmaxGradFromOutput is [SoftmaxGrad] for long contiguous rows. It takes the softmax's output p as X,
// which saves computing the exponentials again. For a row in which the rounding errors of p would
// show, it falls back to SoftmaxGrad on the Logits.
var SoftmaxGradFromOutput = &RowOp{f32: softmaxGradFromOutput[float32], f64: softmaxGradFromOutput[float64]}

// SuitsGradFromOutput reports whether the rows are long and contiguous. Other rows must be copied into
// tiles, which costs more than their exponentials do.
func SuitsGradFromOutput[T Float](a Axis) bool {
	return a.Size() > 0 && plan[T](a).arrangement == directAlong
}

// softmaxGradFromOutput computes p·(g − mean), where mean is Σ p·g / Σ p. The rounded p do not add up to
// exactly 1. Without the division, that error would swamp the gradient of a row in which one p is near 1.
func softmaxGradFromOutput[T Float](t *tile[T]) {
	lost, sizes, means, peaks := t.slot(simd.SlotLostGrad), t.slot(simd.SlotTermSizes), t.slot(simd.SlotWeight), t.slot(simd.SlotPeak)
	clear(lost)
	clear(sizes)
	clear(peaks)
	t.sumAndWeight(simd.FoldDot)
	t.update(simd.UpdateDivide)
	t.fold(simd.FoldCentred)
	// The folds have also left three numbers for each row, which tell whether its result is accurate:
	//   - lost is the largest 1 + |g| among the elements whose p is subnormal or 0, or 0 if there are none.
	//   - sizes is Σ |p·g|, the scale against which the error of the mean is measured.
	//   - peaks is the largest |result|.
	for lane, mean := range means[:t.count] {
		// A p that has underflowed has an absolute error of about the smallest subnormal number. The
		// result multiplies that error by |g − mean|, which is at most lost − 1 + |mean|. A factor of
		// up to 2 is tolerable.
		underflowShows := lost[lane] > 0 && lost[lane]-1+max(mean, -mean) > 2

		// The error of the mean is the sum of each result times the relative error of its p. Many small
		// errors average out, but the error of one result that is over half of sizes does not.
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
