package kernel

import "github.com/activation/activation/internal/simd"

// This file has the cross-entropy of a tile's rows.

// Classes are one integer for each row, in one of the slices.
type Classes struct {
	Bytes  []uint8
	Narrow []int32
	Wide   []int64
}

// At returns the class of a row.
func (c *Classes) At(row int) int64 {
	switch {
	case c.Wide != nil:
		return c.Wide[row]
	case c.Narrow != nil:
		return int64(c.Narrow[row])
	default:
		return int64(c.Bytes[row])
	}
}

// Largest returns the largest class, and 0 if none is larger.
func (c *Classes) Largest() int64 { return max(largest(c.Bytes), largest(c.Narrow), largest(c.Wide)) }

func largest[I uint8 | int32 | int64](all []I) int64 {
	var top I
	for _, v := range all {
		top = max(top, v)
	}
	return int64(top)
}

// What a lane has in place of a class.
const (
	padding = -1
	noRow   = -2
)

// readClasses returns the class of each lane.
func (t *tile[T]) readClasses(c *Classes) []int {
	classes := t.classes[:t.count]
	if t.arrangement == transposedAcross && t.Inner > 1 { // there are lanes between the series
		classes = t.classes[:t.lanes]
		for lane := range classes {
			classes[lane] = noRow
		}
	}
	t.eachSeries(func(s series) {
		into := classes[s.lane:][:s.count]
		switch {
		case c.Wide != nil:
			readSeries(into, c.Wide[s.row:], s.apart)
		case c.Narrow != nil:
			readSeries(into, c.Narrow[s.row:], s.apart)
		default:
			readSeries(into, c.Bytes[s.row:], s.apart)
		}
	})
	return classes
}

func readSeries[I uint8 | int32 | int64](into []int, from []I, apart int) {
	for i := range into {
		into[i] = int(max(int64(from[i*apart]), padding))
	}
}

func (t *tile[T]) clearPadding(buffer []T, classes []int) {
	for lane, class := range classes {
		if class == padding {
			t.line(buffer, lane).clear()
		}
	}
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

func (t *tile[T]) classEntropy(dst []T, all *Classes) {
	t.logDenominator()
	rowPitch, pitch := t.pitches()
	maxima, losses, x := t.slot(simd.SlotMax), t.slot(simd.SlotLog), t.body.x
	for lane, class := range t.readClasses(all) {
		if class < 0 {
			losses[lane] = 0
		} else {
			losses[lane] += maxima[lane] - x[lane*rowPitch+class*pitch]
		}
	}
	t.writeEach(dst, losses)
}

// classEntropyGrad takes the gradient of each row in Weight. It writes p − 1 as minus the
// other classes' share, which keeps its digits when the model is sure.
func (t *tile[T]) classEntropyGrad(classes []int) {
	t.rest(simd.FoldExpRest)
	t.set(simd.SlotWeightLow, 0)
	t.update(simd.UpdateDivide)

	rowPitch, pitch := t.pitches()
	dst, unlift := t.body.dst, 1/simd.Lift[T]()
	ties, sum, sumLow := t.slot(simd.SlotTies), t.slot(simd.SlotSum), t.slot(simd.SlotSumLow)
	weight, weightLow, atClass := t.slot(simd.SlotWeight), t.slot(simd.SlotWeightLow), t.slot(simd.SlotLog)
	for lane, class := range classes {
		if class >= 0 {
			own := float64(dst[lane*rowPitch+class*pitch])
			others := float64(ties[lane]) - own*unlift + (float64(sum[lane])+float64(sumLow[lane]))*unlift
			atClass[lane] = -T(others) * (weight[lane] + weightLow[lane])
		}
	}
	t.fold(simd.FoldShare)
	for lane, class := range classes {
		if class >= 0 {
			dst[lane*rowPitch+class*pitch] = atClass[lane]
		} else if class == padding {
			t.line(dst, lane).clear()
		}
	}
}
