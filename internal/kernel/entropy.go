package kernel

import "github.com/activation/activation/internal/simd"

// The cross-entropy and its derivatives. p is the softmax of X, G is the target probabilities, and f is
// the row's entry in Factors, which is the upstream gradient. In the ops that take Classes, a row with
// a negative class is padding, and its result is 0.
var (
	// Entropy is −Σ G·log p.
	Entropy = &RowOp{f32: entropy[float32], f64: entropy[float64], reduces: true}

	// EntropyGrad is f·(p·Σ G − G), the gradient for X.
	EntropyGrad = &RowOp{f32: entropyGrad[float32], f64: entropyGrad[float64]}

	// EntropyTargetGrad is −f·log p, the gradient for G.
	EntropyTargetGrad = &RowOp{f32: entropyTargetGrad[float32], f64: entropyTargetGrad[float64]}

	// ClassEntropy is −log p at the class.
	ClassEntropy = &RowOp{f32: classEntropy[float32], f64: classEntropy[float64], reduces: true}

	// ClassEntropyGrad is f·(p − 1) at the class, and f·p elsewhere.
	ClassEntropyGrad = &RowOp{f32: classEntropyGrad[float32], f64: classEntropyGrad[float64]}

	// DropPadding copies X, with zeros in the rows that are padding.
	DropPadding = &RowOp{f32: dropPadding[float32], f64: dropPadding[float64]}

	// ClearUnusedRows copies X, with zeros in each row whose G is all 0 and whose softmax is NaN. Such
	// a row adds nothing to the loss, so its NaN must not reach the higher derivatives.
	ClearUnusedRows = &RowOp{f32: clearUnusedRows[float32], f64: clearUnusedRows[float64]}
)

func entropy[T Float](t *tile[T]) { t.writeEach(t.entropy()) }

func entropyGrad[T Float](t *tile[T]) {
	t.setFactors(simd.SlotScale, -1)
	t.entropyGrad()
}

func entropyTargetGrad[T Float](t *tile[T]) {
	t.setFactors(simd.SlotScale, -1)
	t.logDenominator()
	t.fold(simd.FoldScaledLogShare)
}

func classEntropy[T Float](t *tile[T]) {
	t.logDenominator()
	rowPitch, pitch := t.pitches()
	maxima, losses, x := t.slot(simd.SlotMax), t.slot(simd.SlotLog), t.data.x
	for lane, class := range t.readClasses() {
		if class < 0 {
			losses[lane] = 0
		} else {
			losses[lane] += maxima[lane] - x[lane*rowPitch+class*pitch]
		}
	}
	t.writeEach(losses)
}

func classEntropyGrad[T Float](t *tile[T]) {
	t.setFactors(simd.SlotScale, 1)
	t.classEntropyGrad(t.readClasses())
}

func dropPadding[T Float](t *tile[T]) {
	copy(t.data.dst, t.data.x)
	t.clearPadding(t.data.dst, t.readClasses())
}

func clearUnusedRows[T Float](t *tile[T]) {
	t.logDenominator()
	copy(t.data.dst, t.data.x)
	t.eachNonFinite(simd.SlotLog, t.clearIfUnused)
}

// entropy returns the cross-entropy of each lane, for the target in g.
func (t *tile[T]) entropy() []T {
	t.logDenominator()
	return t.sumIntoWeight(simd.FoldEntropy)
}

// entropyGrad writes the gradient for the target in g. The slot Scale must hold each row's upstream
// gradient, negated. A row whose target is all 0 gets zeros, even if its logits or Scale are not finite.
func (t *tile[T]) entropyGrad() {
	t.residual()
	t.eachNonFinite(simd.SlotWeight, t.clearIfUnused)
	t.eachNonFinite(simd.SlotScale, t.clearIfUnused)
}

// clearIfUnused clears the result of a row whose target is all 0.
func (t *tile[T]) clearIfUnused(lane int) {
	if t.row(t.data.g, lane).isZero() {
		t.row(t.data.dst, lane).clear()
	}
}

// classEntropyGrad writes the gradient for the given classes. The slot Scale must hold each row's
// upstream gradient. At the class, it computes p − 1 as minus the sum of the other probabilities,
// because the subtraction would cancel when p is near 1.
func (t *tile[T]) classEntropyGrad(classes []int) {
	t.exponentials()
	rowPitch, pitch := t.pitches()
	dst := t.data.dst
	for lane, class := range classes {
		if class >= 0 {
			dst[lane*rowPitch+class*pitch] = 0
		}
	}
	// Sum the other classes' exponentials. The update leaves the gradient at the class in the slot Log.
	t.data.g = dst
	t.setPair(simd.SlotWeight, 0)
	t.fold(simd.FoldTotal)
	t.update(simd.UpdateShareOut)
	t.fold(simd.FoldShare)
	atClass := t.slot(simd.SlotLog)
	for lane, class := range classes {
		if class >= 0 {
			dst[lane*rowPitch+class*pitch] = atClass[lane]
		} else if class == padding {
			t.row(dst, lane).clear()
		}
	}
}
