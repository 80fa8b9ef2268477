package kernel

import "github.com/activation/activation/internal/simd"

// The cross-entropy and its derivatives. p is the softmax of X, G is a target, and f is a row's
// factor. A row of a negative class is padding, and its result is 0.
var (
	// Entropy is −Σ G·log p.
	Entropy = &RowOp{f32: entropy[float32], f64: entropy[float64], reduces: true}

	// EntropyGrad is f·(p·Σ G − G).
	EntropyGrad = &RowOp{f32: entropyGrad[float32], f64: entropyGrad[float64]}

	// EntropyTargetGrad is −f·log p.
	EntropyTargetGrad = &RowOp{f32: entropyTargetGrad[float32], f64: entropyTargetGrad[float64]}

	// ClassEntropy is −log p at the class.
	ClassEntropy = &RowOp{f32: classEntropy[float32], f64: classEntropy[float64], reduces: true}

	// ClassEntropyGrad is f·(p − 1 at the class).
	ClassEntropyGrad = &RowOp{f32: classEntropyGrad[float32], f64: classEntropyGrad[float64]}

	// DropPadding is X.
	DropPadding = &RowOp{f32: dropPadding[float32], f64: dropPadding[float64]}

	// ClearUnusedRows is X, but 0 in a row that has no softmax, and whose G is all 0.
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
	maxima, losses, x := t.slot(simd.SlotMax), t.slot(simd.SlotLog), t.body.x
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
	copy(t.body.dst, t.body.x)
	t.clearPadding(t.body.dst, t.readClasses())
}

func clearUnusedRows[T Float](t *tile[T]) {
	t.logDenominator()
	copy(t.body.dst, t.body.x)
	t.eachSpoilt(simd.SlotLog, t.clearIfUnused)
}

// entropy returns that of each lane, for the target in g.
func (t *tile[T]) entropy() []T {
	t.logDenominator()
	return t.weigh(simd.FoldEntropy)
}

// entropyGrad takes the negated gradient of each row in Scale.
func (t *tile[T]) entropyGrad() {
	t.residual()
	t.eachSpoilt(simd.SlotWeight, t.clearIfUnused)
	t.eachSpoilt(simd.SlotScale, t.clearIfUnused)
}

// clearIfUnused clears the result of a row whose target is all 0.
func (t *tile[T]) clearIfUnused(lane int) {
	if t.line(t.body.g, lane).isZero() {
		t.line(t.body.dst, lane).clear()
	}
}

// classEntropyGrad takes the gradient of each row in Scale. It writes p − 1 as minus the
// other classes' share, which keeps its digits when the model is sure.
func (t *tile[T]) classEntropyGrad(classes []int) {
	t.exponentials()
	rowPitch, pitch := t.pitches()
	dst := t.body.dst
	for lane, class := range classes {
		if class >= 0 {
			dst[lane*rowPitch+class*pitch] = 0
		}
	}
	t.body.g = dst
	t.setPair(simd.SlotWeight, 0)
	t.fold(simd.FoldTotal)
	t.update(simd.UpdateShareOut)
	t.fold(simd.FoldShare)
	atClass := t.slot(simd.SlotLog)
	for lane, class := range classes {
		if class >= 0 {
			dst[lane*rowPitch+class*pitch] = atClass[lane]
		} else if class == padding {
			t.line(dst, lane).clear()
		}
	}
}
