package kernel

import (
	"math"

	"github.com/activation/activation/internal/simd"
)

// This file runs folds on a tile, and has the sequences of them that several ops share.

// slot returns one number of each lane's state.
func (t *tile[T]) slot(s simd.Slot) []T {
	return t.state[int(s)*simd.SlotBytes/simd.SizeOf[T]():][:t.lanes]
}

// set gives a slot one value in every lane.
func (t *tile[T]) set(s simd.Slot, v float64) { Fill(t.slot(s), T(v)) }

// setFactors gives a slot each row's factor, times a sign.
func (t *tile[T]) setFactors(s simd.Slot, sign T) {
	lanes, values := t.slot(s), t.args.Factors
	t.eachSeries(func(s series) {
		for i := 0; i < s.count; i++ {
			lanes[s.lane+i] = sign * values[s.row+i*s.apart]
		}
	})
}

// foldBytes is what one call of a fold takes of a long row, and the last less than twice that.
// Assembly cannot be preempted, and the sums of rounding errors are only tidied between calls.
const foldBytes = simd.MaxAlong / 2 * 4

// fold runs f over every element.
func (t *tile[T]) fold(f *simd.Fold) {
	at := func(element, lane int) simd.Rows[T] {
		in := simd.Rows[T]{Dst: &t.body.dst[element], X: &t.body.x[element], G: &t.body.g[element], State: &t.state[lane], Ahead: t.ahead}
		if t.next != nil {
			in.Next = &t.next[element]
		}
		return in
	}
	in, most := at(0, 0), foldBytes/simd.SizeOf[T]()
	switch {
	case !t.long():
		simd.Across(f, &in, t.lanes, t.Length)
	case t.Length < 2*most:
		simd.Along(f, &in, t.count, t.Length)
	default:
		for lane := 0; lane < t.count; lane++ {
			for done, n := 0, most; done < t.Length; done += n {
				if t.Length-done < 2*most {
					n = t.Length - done
				}
				in = at(lane*t.Length+done, lane)
				simd.Along(f, &in, 1, n)
			}
		}
	}
}

func (t *tile[T]) update(u *simd.Update) { simd.RunUpdate(u, &t.state[0], t.lanes) }

func (t *tile[T]) setPair(s simd.Slot, v float64) {
	t.set(s, v)
	t.set(s+1, 0)
}

func (t *tile[T]) maxima() {
	t.set(simd.SlotMax, math.Inf(-1))
	t.fold(simd.FoldMax)
}

func (t *tile[T]) exponentials() {
	t.maxima()
	t.update(simd.UpdateBegin)
	t.fold(simd.FoldExp)
}

// bothSums runs a fold that adds to Sum and to Weight.
func (t *tile[T]) bothSums(f *simd.Fold) {
	t.setPair(simd.SlotSum, simd.Lift[T]())
	t.setPair(simd.SlotWeight, 0)
	t.fold(f)
}

// residual leaves (g − p·Σ g)·Scale.
func (t *tile[T]) residual() {
	t.maxima()
	t.bothSums(simd.FoldExpTotal)
	t.update(simd.UpdateDivide)
	t.fold(simd.FoldResidual)
}

func (t *tile[T]) logDenominator() {
	t.maxima()
	t.update(simd.UpdateBeginRest)
	t.fold(simd.FoldRest)
	t.update(simd.UpdateLog)
}

// weigh runs a fold that sums into Weight, and leaves the whole sum in its first slot.
func (t *tile[T]) weigh(f *simd.Fold) []T {
	t.setPair(simd.SlotWeight, 0)
	t.fold(f)
	sums, low := t.slot(simd.SlotWeight), t.slot(simd.SlotWeightLow)
	for i, sum := range sums {
		if isFinite(sum) { // or else its low part means nothing
			sums[i] = sum + low[i]
		}
	}
	return sums
}

func isFinite[T Float](v T) bool { return v*0 == 0 }

// writeEach writes a value of each lane to its row's place in the result.
func (t *tile[T]) writeEach(lanes []T) {
	dst := t.result
	t.eachSeries(func(s series) {
		for i, v := range lanes[s.lane:][:s.count] {
			dst[s.row+i*s.apart] = v
		}
	})
}

// eachSpoilt visits the lanes in which a slot is not finite. Those are few.
func (t *tile[T]) eachSpoilt(slot simd.Slot, visit func(lane int)) {
	lanes := t.slot(slot)
	t.eachSeries(func(s series) {
		for i, v := range lanes[s.lane:][:s.count] {
			if !isFinite(v) {
				visit(s.lane + i)
			}
		}
	})
}
